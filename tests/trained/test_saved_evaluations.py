import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import farreach
from farreach.config.load import load_experiment
from farreach.deploy.training.plan import make_plan
from farreach.trained.evaluator import Trial
from tests.command_line import command
from tests.scripted_policies import HALL
from tests.tiny import MAZE


@pytest.fixture
def run(finished_run, tmp_path):
    return farreach.Run(shutil.copytree(finished_run.path, tmp_path / "run"))


@pytest.mark.slow
def test_a_saved_evaluation_has_each_episode_and_makes_a_report_without_its_files(run, tmp_path):
    (maze := tmp_path / "hall.txt").write_text(HALL)
    own, words = run.evaluation, [f"task.maze={maze}", "evaluation.bins=[2,5,9]", "--json"]
    status, printed, _ = command("eval", run.path, *words, "--save", "hall")
    assert status == 0
    maze.unlink()
    saved, episodes = json.loads(printed), run.episode_frame("hall")
    by_bin = episodes.groupby("distance_high").success.agg(["size", "sum"])
    expected = [[bin["high"], bin["episodes"], bin["successes"]] for bin in saved["bins"]]
    assert by_bin.reset_index().to_numpy().tolist() == expected
    assert by_bin.index.tolist() == [2, 5, 9]
    across = episodes[["goal_0", "goal_1"]].to_numpy() - episodes[["start_0", "start_1"]].to_numpy()
    assert np.hypot(*across.T) == pytest.approx(episodes.distance.to_numpy(), abs=0.05)
    assert (episodes.success == (episodes.error <= 0.4)).all()
    (overall,) = run.evaluation_frame("hall").query("metric == 'overall_success'").value
    assert overall == episodes.success.mean()

    page = farreach.report(run, evaluation="hall")
    assert page.name == "report-hall.html"
    assert "Success at 5-9 m" in page.read_text()
    assert run.evaluation == own
    for name, message in (("hall", "exists"), ("../x", "An evaluation's name")):
        with pytest.raises(farreach.InputError, match=message):
            farreach.evaluate(run, save=name)
    with pytest.raises(farreach.InputError, match=r"no evaluation 'far' \(it has hall\)"):
        farreach.report(run, evaluation="far")


@pytest.mark.slow
def test_it_stays_with_its_weights_when_the_run_is_trained_further(run, no_report):
    farreach.evaluate(run, {"evaluation.bins": [3]}, save="near")
    before = run.episode_frame("near")
    assert farreach.sweep_frame(run, evaluation="near").distance_high.max() == 3
    farreach.resume(run, {"budget.updates": 45})
    earlier = farreach.Run(run.path / "earlier/40")
    assert earlier.episode_frame("near").equals(before)
    shutil.move(earlier.path / "evaluations/near", run.path / "evaluations/near")
    with pytest.raises(farreach.InputError, match="not of the run's final weights"):
        run.evaluation_frame("near")


def test_the_metrics_frame_has_a_row_for_each_logged_value(finished_run):
    frame, records = finished_run.metrics_frame(), finished_run.metrics
    logged = [(at["seconds"], at["losses"]["model"]) for at in records if at["kind"] == "train"]
    rows = frame[frame.metric == "loss/model"]
    assert list(zip(rows.seconds, rows.value, strict=True)) == logged != []
    last = frame.query("metric == 'success' and updates == 40")
    assert last.value.tolist() == [bin["success"] for bin in finished_run.evaluation["bins"]]


@pytest.mark.parametrize(
    ("bins", "message"),
    [
        ([4, 2], "rising edges"),
        ("even", "round, task or"),
        ([0, 2], "Begin above"),
        ([0.1, 2], "no pairs over 0 and at most 0.1 m"),
        ([2, 500, 900], "no pairs over 500"),
    ],
)
def test_bins_that_cannot_be_filled_are_refused_before_training(bins, message):
    with pytest.raises(farreach.InputError, match=message):
        make_plan(load_experiment("point-maze", MAZE | {"evaluation.bins": bins}))


def test_bins_of_a_tasks_own_goals_are_rounded_or_set_without_changing_a_pair():
    task = load_experiment("reach-state").build_task()
    task.scoring = replace(task.scoring, edges=(0.04, 0.113, 0.185, 0.258))
    own, rounded, chosen = (Trial(task, 5, 0, bins) for bins in ("task", "round", (0.1,)))
    assert own.edges == task.scoring.edges
    assert rounded.edges == (0.04, 0.1, 0.2, 0.3)
    assert chosen.edges == (0.04, 0.1, 0.258)
    for other in (rounded, chosen):
        assert np.array_equal(other.groups[0].goal, own.groups[0].goal)
