import json

import pytest

from farreach.deploy.training.driver import drive
from farreach.studies.reproduction import Reproduction

TINY = {
    "budget.updates": 4,
    "budget.warmup_steps": 500,
    "actors.simulations": 10,
    "learners.block": 2,
    "learners.device": "cpu",
    "replay.capacity": 5000,
    "task.time_limit": 5,
    "evaluation.episodes": 4,
    "evaluation.critic_batch": 64,
}
pytestmark = pytest.mark.usefixtures("no_report")


def reproduced(monkeypatch, out, study, variant):
    """Its rows and its page, from one tiny run."""
    monkeypatch.setattr("farreach.studies.reproduction.plot_files", lambda _: {})
    work = Reproduction(study, out, True, TINY)
    (cell,) = work.cells([variant], None)
    drive(cell.experiment, cell.path, False)
    work.write()
    rows = json.loads((out / "results.json").read_text())["rows"]
    own = {(row["metric"], row["at"]): row for row in rows if row["name"] == variant}
    return own, (out / "report.html").read_text()


@pytest.mark.slow
def test_horizon_sets_the_papers_values_beside_ours_and_plots_eta(monkeypatch, tmp_path):
    rows, page = reproduced(monkeypatch, tmp_path, "horizon", "cmd1")
    # Five steps reach nothing that is 40 away.
    assert (rows["success", 50]["value"], rows["success", 50]["reference"]) == (0, 0.49)
    assert rows["distance_scale", 10]["value"] == 1
    assert 'alt="eta against planning invariance"' in page
    assert "budget.updates=4" in page


@pytest.mark.slow
def test_objects_has_a_film_and_the_share_of_the_error_that_is_left(monkeypatch, tmp_path):
    monkeypatch.delitem(TINY, "task.time_limit")
    rows, page = reproduced(monkeypatch, tmp_path, "objects", "push")
    error, idle, share = (
        rows[key, None]["value"] for key in ("error", "idle_error", "error_share")
    )
    assert share == pytest.approx(error / idle, rel=0.01)
    assert 'src="data:image/gif' in page


def test_a_variant_whose_package_is_missing_is_named_and_stops_no_other(monkeypatch, tmp_path):
    monkeypatch.setattr("farreach.studies.reproduction.find_spec", lambda name: None)
    assert (
        "(needs panda_gym): panda-push, seed 0"
        in Reproduction("objects", tmp_path, False, {}).write()
    )


@pytest.mark.slow
def test_bellman_follows_the_error_through_training(monkeypatch, tmp_path):
    rows, page = reproduced(monkeypatch, tmp_path, "bellman", "crl-l2")
    assert [at for metric, at in rows if metric == "bellman_error"] == [2, 4]
    assert [at for metric, at in rows if metric == "success"] == [100, 112]
    exact, halved = (rows[f"{kind}_bellman_error", None]["value"] for kind in ("exact", "halved"))
    assert 0 < halved < exact
    assert 'alt="Bellman error through training"' in page
