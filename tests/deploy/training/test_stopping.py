import numpy as np
import pytest

import farreach
from farreach import InputError
from farreach.config.load import load_experiment
from farreach.deploy.training.coordinator import Coordinator
from farreach.deploy.training.scoring.evaluating import EvaluatorRole
from farreach.learners.base.learner import Learner
from farreach.reporting.run_page import report_page
from farreach.rundir import checkpoints, finished
from farreach.sweep.cells import Folder
from farreach.trained.evaluator import Evaluator
from tests.deploy.training.test_resume import stop_at
from tests.tiny import MAZE

pytestmark = pytest.mark.usefixtures("no_report")
UNTIL = MAZE | {"budget.until_success": 0.9, "evaluation.interim": 3}


def score_as(monkeypatch, *scores):
    """Each interim evaluation in turn gets these bins, as (split, success)."""
    evaluate, left = EvaluatorRole.evaluate, list(scores)

    def scored(self, weights, final, *more):
        measures = evaluate(self, weights, final, *more)
        if not final and left:
            bin = measures["bins"][0]
            measures["bins"] = [bin | {"split": at, "success": rate} for at, rate in left.pop(0)]
        return measures

    monkeypatch.setattr(EvaluatorRole, "evaluate", scored)


@pytest.mark.slow
def test_a_run_ends_at_the_weights_that_pass_and_is_finished_for_every_reader(
    tmp_path, monkeypatch
):
    score_as(monkeypatch, [("train", 1), ("train", 0.8)], [("train", 0.9), ("unseen", 0)])
    stop_at(monkeypatch, 20, "point-maze", UNTIL, tmp_path / "run")  # between verdict and result
    run = farreach.resume(tmp_path / "run")
    result = run.evaluation
    assert result["stopped"] == {"key": "budget.until_success", "value": 0.9, "updates": 20}
    assert result["updates"] == finished.weights(run).learner.updates == 20

    records, experiment = run.metrics, load_experiment("point-maze", UNTIL)
    assert (farreach.resume(run).evaluation, run.metrics) == (result, records)
    cell = Folder(tmp_path).place(experiment, "")
    assert (cell.path, cell.finished) == (run.path, True)
    with pytest.raises(InputError, match=r"no effect.*raise budget.until_success"):
        farreach.resume(run, {"budget.updates": 80})
    monkeypatch.setattr(f"{report_page.__module__}._scored", lambda *_: {})
    monkeypatch.setattr(f"{report_page.__module__}.training_sections", lambda *_: [])
    page = report_page(run, experiment, {}, result)
    assert not page.notices
    assert "ended by budget.until_success=0.9" in page.html()

    further = farreach.resume(run, {"budget.until_success": None}).evaluation
    assert (further["updates"], "stopped" in further) == (40, False)
    assert farreach.Run(run.path / "earlier/20").evaluation == result


@pytest.mark.slow
def test_the_pairs_that_end_a_run_are_not_those_that_score_it(finished_run):
    def starts(keys, final):
        keys = keys | {"evaluation.interim_episodes": 4}
        evaluator = Evaluator(load_experiment("point-maze", keys))
        evaluator.evaluate(finished.weights(finished_run).learner.policy_weights, final)
        (trial,) = evaluator._trials.values()
        return np.concatenate([pairs.start for pairs in trial.groups])

    scored = starts(UNTIL, final=True)
    assert np.array_equal(scored, starts(MAZE, final=False))
    assert not np.isin(starts(UNTIL, final=False), scored).any()


@pytest.mark.slow
def test_time_cools_the_rates_and_ends_the_run(finished_run, tmp_path, monkeypatch):
    tick, train, shares = Coordinator._tick, Learner.train, {}

    def by_a_slow_clock(self):
        self._tally.seconds = 100.0 * self._status.updates
        tick(self)

    def watched(self, until, replay):
        shares[self.updates] = float(self.method.optimiser.share)
        return train(self, until, replay)

    monkeypatch.setattr(Coordinator, "_tick", by_a_slow_clock)
    monkeypatch.setattr(Learner, "train", watched)
    keys = MAZE | {"budget.minutes": 2300 / 60, "checkpoints.keep": 9, "checkpoints.seconds": 1e-9}
    run = farreach.train("point-maze", keys, out=tmp_path)
    assert (run.evaluation["updates"], run.evaluation["stopped"]["key"]) == (35, "budget.minutes")
    assert [shares[at] for at in (15, 20, 25)] == pytest.approx([1, 300 / 460, 0])

    def weights(path, updates):
        return checkpoints.at(path, updates).learner.tensors["policy.quasimetric.encoder.0.weight"]

    assert np.array_equal(weights(run.path, 20), weights(finished_run.path, 20))
    assert not np.array_equal(weights(run.path, 20), weights(run.path, 25))
    assert np.array_equal(weights(run.path, 25), weights(run.path, 35))
    assert farreach.resume(run).evaluation["updates"] == 35
    assert farreach.resume(run, {"budget.minutes": 100}).evaluation["updates"] == 40


@pytest.mark.parametrize(
    ("preset", "keys", "said"),
    [
        ("point-maze", {"evaluation.interim": 0}, "raise evaluation.interim"),
        ("dataset", {}, "needs an environment"),
    ],
)
def test_a_target_that_nothing_would_measure_is_refused(preset, keys, said):
    with pytest.raises(InputError, match=said):
        load_experiment(preset, keys | {"budget.until_success": 0.9})
