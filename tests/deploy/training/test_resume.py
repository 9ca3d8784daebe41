import errno
import os
import shutil
import signal
from dataclasses import replace

import numpy as np
import pytest
import torch

import farreach
from farreach.learners.base.learner import Learner
from farreach.learners.cqm.method import CQM
from farreach.replay.client import ReplayClient
from farreach.rundir import checkpoints
from tests.tiny import MAZE, REACH


def at_update(monkeypatch, update, act):
    """Call `act` once, after the block that reaches this update."""
    train, done = Learner.train, []

    def watched(self, until, replay):
        progress = train(self, until, replay)
        if self.updates >= update and not done:
            done.append(update)
            act()
        return progress

    monkeypatch.setattr(Learner, "train", watched)


def stop_at(monkeypatch, update, preset, settings, out):
    at_update(monkeypatch, update, lambda: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(farreach.Interrupted, match=f"{update} updates saved"):
        farreach.train(preset, settings, out=out)


def crash_at(monkeypatch, update, settings, out):
    at_update(monkeypatch, update, lambda: 1 / 0)
    with pytest.raises(farreach.RunError, match=r"(?s)learner-0 failed.*ZeroDivisionError"):
        farreach.train("point-maze", settings, out=out)


def assert_identical(first, second):
    one, two = (checkpoints.require_newest(run.path).learner for run in (first, second))
    assert one.tensors.keys() == two.tensors.keys()
    # Names, not bytes: on CI pytest would spend minutes on a diff of two weight matrices.
    changed = [
        n for n, values in one.tensors.items() if values.tobytes() != two.tensors[n].tobytes()
    ]
    assert not changed
    assert np.array_equal(one.goals, two.goals)
    assert first.evaluation == second.evaluation


pytestmark = pytest.mark.usefixtures("no_report")


@pytest.mark.slow
def test_an_inline_run_repeats_from_its_config_and_another_seed_differs(finished_run, tmp_path):
    assert_identical(finished_run, farreach.train(finished_run.config_path, out=tmp_path / "same"))
    other = farreach.train(finished_run.config_path, {"seed": 1}, out=tmp_path / "other")
    with pytest.raises(AssertionError):
        assert_identical(finished_run, other)


@pytest.mark.slow
@pytest.mark.parametrize("update", [5, 20, 35])
def test_a_stopped_and_resumed_run_equals_an_uninterrupted_one(
    finished_run, tmp_path, monkeypatch, update
):
    stop_at(monkeypatch, update, "point-maze", MAZE, tmp_path)
    assert_identical(finished_run, farreach.resume(tmp_path))


@pytest.mark.long
def test_so_does_a_run_from_pictures_stopped_in_either_phase(tmp_path, monkeypatch):
    monkeypatch.setattr("farreach.trained.evaluator.Evaluator.evaluate", lambda *_: {"episodes": 0})
    whole = farreach.train("reach", REACH, out=tmp_path / "whole")
    for update in (10, 14):
        stop_at(monkeypatch, update, "reach", REACH, tmp_path / str(update))
        assert_identical(whole, farreach.resume(tmp_path / str(update)))


@pytest.mark.slow
def test_a_run_that_ended_with_a_vae_round_takes_that_encoder_when_extended(tmp_path, monkeypatch):
    monkeypatch.setattr("farreach.trained.evaluator.Evaluator.evaluate", lambda *_: {"episodes": 0})
    farreach.train("reach", REACH | {"budget.updates": 3}, out=tmp_path)
    farreach.resume(tmp_path, {"budget.updates": 4})
    tensors = checkpoints.require_newest(tmp_path).learner.tensors
    assert np.array_equal(tensors["policy.encoder.head.weight"], tensors["encoder.head.weight"])


@pytest.mark.slow
def test_a_rollout_whose_receipt_was_lost_is_counted_from_the_log(tmp_path, monkeypatch):
    def insert(self, shard, rollout):
        level = original(self, shard, rollout)
        return None if rollout.ticket == 3 else level

    original = ReplayClient.insert
    monkeypatch.setattr(ReplayClient, "insert", insert)
    run = farreach.train("point-maze", MAZE | {"replay.capacity": 9999}, out=tmp_path)
    assert run.evaluation["env_steps"] == 80 * len(list((tmp_path / "log").iterdir()))


@pytest.mark.slow
def test_after_a_crash_every_logged_episode_counts_and_updates_do_not_burst(tmp_path, monkeypatch):
    crash_at(monkeypatch, 35, MAZE | {"replay.capacity": 9999}, tmp_path)
    logged = {path: path.read_bytes() for path in (tmp_path / "log").iterdir()}
    run = farreach.resume(tmp_path, {"replay.shards": 3, "actors.count": 2})
    assert all(path.read_bytes() == content for path, content in logged.items())
    kinds = [record["kind"] for record in run.metrics]
    resumed, *later = run.metrics[kinds.index("resume") :]
    assert (resumed["updates"], resumed["env_steps"]) == (20, 80 * len(logged))
    for record in later:  # each block but the first still waits for its own new steps
        assert record["env_steps"] - resumed["env_steps"] >= 16 * (record["updates"] - 25)


def test_a_damaged_checkpoint_falls_back_to_the_one_before_and_says_so(
    finished_run, tmp_path, caplog
):
    run = shutil.copytree(finished_run, tmp_path / "run")
    (run / "evaluation.json").unlink()
    older, newer = sorted((run / "checkpoints").iterdir())
    content = bytearray(newer.read_bytes())
    content[len(content) // 2] ^= 1
    newer.write_bytes(content)
    assert farreach.evaluate(run)["updates"] == 20
    assert f"{newer} is damaged" in caplog.text
    older.write_bytes(b"")
    with pytest.raises(farreach.InputError, match="Every checkpoint"):
        farreach.load(run)


@pytest.mark.slow
def test_a_finished_run_is_left_alone_or_extended_with_its_result_kept(finished_run, tmp_path):
    run = shutil.copytree(finished_run, tmp_path / "run")
    assert farreach.train("point-maze", MAZE, out=run, resume=True).metrics == finished_run.metrics
    assert farreach.resume(run, {"budget.updates": 50}).evaluation["updates"] == 50
    kept = (run / "earlier/40/evaluation.json").read_bytes()
    assert kept == (finished_run.path / "evaluation.json").read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize(
    "change", [{"method": "sac"}, {"task.maze": "rooms"}, {"seed": 9}, {"agent.batch_size": 32}]
)
def test_another_experiment_is_refused_by_name(finished_run, change):
    with pytest.raises(farreach.InputError, match=f"another {next(iter(change))}:"):
        farreach.resume(finished_run, change)


def test_an_edited_copy_of_the_maze_is_refused(finished_run, tmp_path):
    maze = shutil.copytree(finished_run, tmp_path / "run") / "inputs/hook.txt"
    maze.write_text(maze.read_text().replace("#####.#", "#.###.#"))
    with pytest.raises(farreach.InputError, match=r"another task\.maze"):
        farreach.resume(tmp_path / "run")


@pytest.mark.slow
def test_a_log_that_holds_less_than_the_checkpoint_recorded_is_an_error(tmp_path, monkeypatch):
    stop_at(monkeypatch, 20, "point-maze", MAZE, tmp_path)
    max((tmp_path / "log").glob("*.npz")).unlink()
    with pytest.raises(farreach.InputError, match="log has lost 1 rollout"):
        farreach.resume(tmp_path)


@pytest.mark.slow
def test_a_loss_that_turns_nan_is_named_and_the_last_good_checkpoint_kept(tmp_path, monkeypatch):
    def poison():
        def poisoned(self, update):
            found = phase(self, update)
            return replace(found, update=lambda b: {**found.update(b), "odd": torch.tensor(np.nan)})

        monkeypatch.setattr(CQM, "phase", poisoned)

    phase = CQM.phase
    at_update(monkeypatch, 25, poison)
    with pytest.raises(farreach.RunError, match="The loss `odd` turned nan by update 30"):
        farreach.train("point-maze", MAZE, out=tmp_path)
    assert checkpoints.require_newest(tmp_path).learner.updates == 20


@pytest.mark.slow
def test_a_full_disk_is_named_and_the_run_can_be_resumed(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        at_update(patch, 25, lambda: patch.setattr(os, "fsync", full))
        with pytest.raises(farreach.RunError, match=r"No space left on device.*resume"):
            farreach.train("point-maze", MAZE, out=tmp_path)
    assert farreach.resume(tmp_path).evaluation["updates"] == 40


@pytest.mark.slow
def test_a_lost_redis_is_named_the_run_resumes_and_no_file_has_the_password(
    tmp_path, monkeypatch, start_redis, caplog
):
    redis, out = start_redis("--requirepass", "hunter2"), tmp_path / "run"
    url = redis.url.replace("//", "//:hunter2@")
    caplog.set_level("DEBUG")
    at_update(monkeypatch, 25, redis.close)
    settings = MAZE | {"replay.redis_url": url, "supervision.redis_seconds": 0.5}
    with pytest.raises(farreach.RunError, match=r"Redis at .* gave no answer") as failure:
        farreach.train("point-maze", settings, out=out)
    redis.start()
    with pytest.raises(farreach.InputError, match="FARREACH_REDIS_PASSWORD"):
        farreach.resume(out)
    monkeypatch.setenv("FARREACH_REDIS_PASSWORD", "hunter2")
    assert farreach.resume(out).evaluation["updates"] == 40
    assert not (out / "log").exists()
    assert "hunter2" not in f"{failure.value} {caplog.text}"
    assert not any(b"hunter2" in path.read_bytes() for path in out.rglob("*") if path.is_file())


@pytest.mark.slow
def test_checkpoints_are_taken_by_the_clock(tmp_path):
    settings = {"checkpoints.seconds": 1e-6, "checkpoints.keep": 3, "evaluation.interim": 0}
    farreach.train("point-maze", MAZE | settings, out=tmp_path)
    assert sorted(int(path.stem) for path in (tmp_path / "checkpoints").iterdir()) == [30, 35, 40]
