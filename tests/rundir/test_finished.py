"""A result stays with the weights, the config and the inputs that made it."""

import json
import shutil
import signal

import pytest

import farreach
from farreach.config.load import load_experiment
from farreach.core.staging import Stage
from farreach.reporting.comparing import compare
from farreach.rundir import checkpoints
from farreach.sweep.cells import grid_cells
from farreach.trained.evaluator import Evaluator
from tests.command_line import command
from tests.tiny import MAZE, REACH, words

pytestmark = pytest.mark.slow

READERS = (
    farreach.load,
    farreach.evaluate,
    farreach.report,
    lambda run: farreach.export(run, run / "policy.onnx"),
)


@pytest.fixture
def run(finished_run, tmp_path):
    return shutil.copytree(finished_run, tmp_path / "runs/run")


def distance(run):
    return float(farreach.load(run).distance([1, 1], [5, 1]))


def damage(path):
    path.write_bytes(path.read_bytes()[:-1])


def edit(path, before, after):
    assert before in path.read_text()
    path.write_text(path.read_text().replace(before, after))


def test_a_run_trained_further_twice_keeps_all_three_policies_beside_their_results(run, no_report):
    seen = {}
    for updates, place in ((40, "earlier/40"), (60, "earlier/60"), (80, ".")):
        resumed = farreach.resume(run, {"budget.updates": updates})
        seen[run / place] = (resumed.evaluation, distance(run))
    assert len({policy for _, policy in seen.values()}) == 3
    for place, (result, policy) in seen.items():
        assert (farreach.Run(place).evaluation, distance(place)) == (result, policy)
        assert json.loads(json.dumps(farreach.evaluate(place))) == result
    assert (run / "earlier/40/report.html").stat().st_size > 1000


def test_no_shelved_result_is_replaced(run, no_report):
    results = []
    for seed in (1, 2):
        results.append(farreach.Run(run).evaluation)
        damage(checkpoints.path_of(run, 40))
        farreach.resume(run, {"evaluation.seed": seed})
    assert results[0] != results[1]
    assert [farreach.Run(run / "earlier" / name).evaluation for name in ("40", "40-2")] == results


def test_a_driver_that_dies_while_it_shelves_loses_and_doubles_nothing(run, monkeypatch, no_report):
    before = distance(run)
    with monkeypatch.context() as patch:
        patch.setattr(Stage, "remove", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            farreach.resume(run, {"budget.updates": 45})
    farreach.resume(run, {"budget.updates": 45})
    assert [distance(place) for place in (run / "earlier").iterdir()] == [before]


@pytest.mark.parametrize("fault", ["damaged", "deleted", "replaced"])
def test_readers_refuse_other_weights_and_resume_trains_the_gap(run, tmp_path, fault, no_report):
    final = checkpoints.path_of(run, 40)
    if fault == "replaced":
        other = farreach.train("point-maze", MAZE | {"seed": 1}, out=tmp_path / "other")
        shutil.copy(checkpoints.path_of(other.path, 40), final)
    else:
        damage(final) if fault == "damaged" else final.unlink()
    for read in READERS:
        with pytest.raises(
            farreach.InputError, match=r"weights behind the result.*farreach resume"
        ):
            read(run)
    resumed = farreach.resume(run)
    assert [each["updates"] for each in resumed.metrics if each["kind"] == "resume"] == [20]
    assert json.loads(json.dumps(farreach.evaluate(run))) == resumed.evaluation


@pytest.mark.parametrize("finished", [True, False])
def test_a_run_whose_checkpoints_are_gone_starts_again_only_with_salvage(run, finished, no_report):
    shutil.rmtree(run / "checkpoints")
    if not finished:
        (run / "evaluation.json").unlink()
    status, _, said = command("resume", run)
    assert (status, f"farreach resume {run} --salvage" in said) == (2, True)
    status, _, said = command("resume", run, "--salvage")
    assert (status, "trained from the start" in said) == (0, True)
    assert farreach.evaluate(run)["updates"] == 40


@pytest.mark.parametrize(
    ("key", "remedy"),
    [
        ("evaluation.episodes=9", "`farreach eval DIR evaluation.episodes=9`"),
        ("budget.updates=30", "raise budget.updates"),
    ],
)
def test_a_key_that_a_finished_run_would_ignore_is_refused(run, key, remedy):
    status, _, said = command("resume", run, key)
    assert (status, remedy in said) == (2, True)
    assert command("resume", run, "actors.count=3")[0] == 0


@pytest.mark.parametrize(
    ("file", "before", "after", "key"),
    [
        ("inputs/hook.txt", "#####.#", "#.###.#", "task.maze"),
        ("config.yaml", "train_radius: 4.0", "train_radius: 2.0", "task.train_radius"),
        ("config.yaml", "  episodes: 4\n", "  episodes: 5\n", "evaluation.episodes"),
    ],
)
def test_every_reader_refuses_an_edited_run(run, finished_run, file, before, after, key):
    edit(run / file, before, after)
    for read in (farreach.evaluate, farreach.report, lambda run: compare([run, finished_run.path])):
        with pytest.raises(farreach.InputError, match=f"another {key}:"):
            read(run)
    with pytest.raises(farreach.InputError, match=key):
        farreach.resume(run)
    assert grid_cells(str(run / "config.yaml"), [], run.parent)[0].path != run


def test_a_page_made_during_training_is_never_the_finished_runs(tmp_path, monkeypatch):
    evaluate, out, pages = Evaluator.evaluate, tmp_path / "run", []

    def interrupted(self, weights, final, *more):
        if final:
            monkeypatch.undo()
            pages.append(farreach.report(out).read_text())
            signal.raise_signal(signal.SIGTERM)
        return evaluate(self, weights, final, *more)

    monkeypatch.setattr(Evaluator, "evaluate", interrupted)
    with pytest.raises(farreach.Interrupted):
        farreach.train("point-maze", MAZE, out=out)
    run = farreach.Run(out)
    assert (run.evaluation["updates"], run.report_path.exists()) == (40, False)
    assert "has not finished" in pages[0]
    run.report_path.write_text(pages[0])  # as 0.1.0 left it
    assert not grid_cells("point-maze", words(MAZE), tmp_path)[0].finished
    assert "has not finished" not in farreach.resume(run).report_path.read_text()


@pytest.mark.parametrize("finished", [True, False])
def test_an_evaluation_gives_the_radius_that_the_run_was_trained_within(run, finished):
    if not finished:
        (run / "evaluation.json").unlink()
    assert farreach.evaluate(run, {"task.train_radius": 1})["train_radius"] == 4


def test_an_evaluation_cannot_call_a_training_domain_unseen(tmp_path, monkeypatch, no_report):
    monkeypatch.setattr(Evaluator, "evaluate", lambda *_, **__: {"episodes": 0})
    labels = load_experiment("reach").build_task().scoring.domains
    first, second = [label.name for label in labels if label.split == "unseen"][:2]
    keys = {"task.train_domains": [first], "method": "skew-fit", "budget.updates": 2}
    keys |= {key: at for key, at in REACH.items() if key not in keys and "aligned" not in key}
    run = farreach.train("reach", keys, out=tmp_path)
    (run.path / "evaluation.json").unlink()
    with pytest.raises(farreach.InputError, match=f"trained in {first}, .* would be {second}"):
        farreach.evaluate(run, {"task.train_domains": [second]})


def test_a_run_that_was_trained_further_is_told_from_a_fresh_one(run, tmp_path, no_report):
    longer = MAZE | {"budget.updates": 45}
    fresh = farreach.train("point-maze", longer | {"seed": 1}, out=tmp_path / "fresh").path
    farreach.resume(run, {"budget.updates": 45})
    extended, _ = compare([run, fresh])[1]
    assert extended.differences == {"budget.updates before": "40 until update 40"}
    assert "budget.updates was 40 until update 40" in farreach.report(run).read_text()
    assert grid_cells("point-maze", words(longer), run.parent)[0].path != run
