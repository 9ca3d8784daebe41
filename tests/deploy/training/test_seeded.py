"""A data set that seeds an online run."""

import numpy as np
import pytest

import farreach
from farreach import InputError
from farreach.config.load import load_experiment
from farreach.deploy.training.plan import make_plan
from tests.datasets import walks
from tests.deploy.training.test_resume import assert_identical, stop_at
from tests.tiny import MAZE


@pytest.fixture
def keys(tmp_path):
    np.savez(tmp_path / "a.npz", **walks())
    (tmp_path / "floor.txt").write_text(".....\n" * 5)
    files = {"task.maze": str(tmp_path / "floor.txt"), "task.dataset": str(tmp_path / "a.npz")}
    return MAZE | files | {"task.online": True, "replay.capacity": 900}


def tickets(run):
    return sorted(int(record.name.partition("-")[0]) for record in run.glob("log/*.npz"))


@pytest.mark.slow
def test_the_data_is_the_warm_up_leaves_the_ring_first_and_is_read_again_if_lost(
    keys, tmp_path, monkeypatch, no_report
):
    whole = farreach.train("point-maze", keys, out=tmp_path / "whole")
    assert whole.evaluation["env_steps"] == 35 * 16  # what the last block needs, and no warm-up
    held = tickets(whole.path)
    assert 0 < held[0] < 40 <= held[-1]
    out = tmp_path / "stopped"
    stop_at(monkeypatch, 30, "point-maze", keys, out)
    assert 0 < tickets(out)[0] < 39
    next(out.glob("log/0000000039-*")).unlink()
    with pytest.raises(InputError, match=r"another task\.online"):
        farreach.resume(out, {"task.online": False})
    assert_identical(whole, farreach.resume(out))
    assert tickets(out) == held


def test_it_explores_and_needs_data_an_environment_and_room(keys):
    plan = make_plan(load_experiment("point-maze", keys))
    assert (plan.experiment.config.agent.support_weight, plan.shard_rows) == (0, 450)
    with pytest.raises(InputError, match=r"Set replay\.capacity=480,"):
        make_plan(load_experiment("point-maze", keys | {"replay.capacity": 479}))
    with pytest.raises(InputError, match="needs an environment"):
        make_plan(
            load_experiment("dataset", {at: keys[at] for at in ("task.dataset", "task.online")})
        )
    with pytest.raises(InputError, match=r"task\.dataset, which is not set"):
        load_experiment("point-maze", {"task.online": True})
