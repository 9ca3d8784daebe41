import json
import shutil
import sys

import pytest

import farreach
from farreach.deploy.monitoring.loggers.logger import LoggedRun, Point
from farreach.deploy.monitoring.loggers.tensorboard import TensorBoardLogger
from tests.tiny import MAZE

events = pytest.importorskip(
    "tensorboard.backend.event_processing.plugin_event_accumulator",
    reason="pip install tensorboard",
)


def watch(folder):
    """The Python loader of a running TensorBoard."""
    return events.EventAccumulator(str(folder), size_guidance={events.TENSORS: 0})


def curves(folder, reader=None):
    reader = (reader or watch(folder)).Reload()
    return {
        tag: [(point.step, point.tensor_proto.float_val[0]) for point in reader.Tensors(tag)]
        for tag in reader.Tags()["tensors"]
    }


def record(kind, updates, **more):
    return {"kind": kind, "updates": updates, "env_steps": 2 * updates, "seconds": 1.0} | more


def train(updates, loss):
    return record("train", updates, losses={"critic": loss})


@pytest.mark.slow
def test_a_resumed_run_has_whole_curves_even_if_it_began_without_them(
    finished_run, tmp_path, no_report
):
    assert not (finished_run.path / "tensorboard").exists()
    path = shutil.copytree(finished_run.path, tmp_path / "run")
    farreach.resume(path, {"metrics.tensorboard": True})
    assert curves(path / "tensorboard")["loss/step"][-1][0] == 40
    run = farreach.resume(path, {"metrics.tensorboard": True, "budget.updates": 50})
    shown = curves(path / "tensorboard")
    trained = [each for each in run.metrics if "step" in each.get("losses", ())]
    assert trained[-1]["updates"] == 50
    assert shown["loss/step"] == [
        (each["updates"], pytest.approx(each["losses"]["step"])) for each in trained
    ]
    for bin in run.evaluation["bins"]:
        curve = shown[f"success/train/{bin['low']:g}-{bin['high']:g}"]
        assert curve[-1] == (50, pytest.approx(bin["success"]))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "tensorboard").mkdir()
    return tmp_path / "tensorboard"


def opened(folder, earlier):
    lines = (json.dumps({"format": 1} | each) + "\n" for each in earlier)
    folder.with_name("metrics.jsonl").write_text("".join(lines))
    return TensorBoardLogger(LoggedRun("id", "name", folder.parent, {}))


def add(logger, record):
    logger.log(Point(logger.held, record))


def test_what_a_crash_undid_leaves_the_curves_and_other_files_stay(folder):
    (folder / "notes.txt").write_text("mine")
    late = record("evaluation", 10, eta=0.5, reach=None)
    logger = opened(folder, [train(10, 1), train(20, 2), late, train(30, 3)])
    add(logger, record("resume", 20))
    assert curves(folder)["loss/critic"] == [(10, 1), (20, 2)]
    for each in (train(25, 4), record("evaluation", 25, eta=1), train(35, 5), train(20, 6)):
        add(logger, each)  # the last is from a learner that was replaced
    logger.close("finished")
    shown = curves(folder)
    assert (shown["loss/critic"], shown["evaluation/eta"]) == ([(10, 1), (20, 6)], [(10, 0.5)])
    assert "evaluation/reach" not in shown
    assert len(list(folder.iterdir())) == 2


def test_a_tensorboard_that_is_open_follows_a_rollback_and_a_resume(folder):
    logger, reader = opened(folder, [train(10, 1), train(20, 2)]), watch(folder)
    assert curves(folder, reader)["loss/critic"] == [(10, 1), (20, 2)]
    add(logger, train(15, 3))
    assert curves(folder, reader)["loss/critic"] == [(10, 1), (15, 3)]
    successor = opened(folder, [train(10, 1)])
    add(successor, train(12, 4))
    add(logger, train(99, 9))  # from a driver that has lost the run
    for each in (logger, successor):
        each.close("finished")
    assert curves(folder)["loss/critic"] == [(10, 1), (12, 4)]
    assert curves(folder, reader)["loss/critic"] == [(10, 1), (12, 4)]


@pytest.mark.slow
def test_without_the_extra_a_run_is_refused_before_it_begins(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    with pytest.raises(farreach.InputError, match="pip install tensorboard"):
        farreach.train("point-maze", MAZE | {"metrics.tensorboard": True}, out=tmp_path / "run")
    assert not (tmp_path / "run" / "run.json").exists()
