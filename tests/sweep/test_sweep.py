import json
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest
import torch

from farreach.core import machine
from farreach.deploy.runtimes import capacity
from farreach.rundir import checkpoints, record
from farreach.sweep.cells import check, grid_cells
from tests.command_line import command
from tests.tiny import MAZE, words

TINY = [*words(MAZE), "evaluation.interim=0", "budget.updates=10"]


def paths(out, *more):
    return [cell.path for cell in grid_cells("point-maze", [*TINY, *more], out)]


def sweep(out, *more):
    return command("sweep", "point-maze", *TINY, *more, "--out", out)


def hold(out, *more):
    """Leaves the cell's folder as a run does when it begins."""
    (cell,) = grid_cells("point-maze", [*TINY, *more], out)
    for name, content in cell.experiment.files().items():
        (cell.path / name).parent.mkdir(parents=True, exist_ok=True)
        (cell.path / name).write_bytes(content)
    return cell.path


@pytest.mark.slow
def test_a_failed_cell_stops_no_other_and_the_finished_are_not_trained_again(tmp_path):
    first, second = paths(tmp_path, "seed=0,1")
    (first / "log").mkdir(parents=True)  # which a run refuses to overwrite
    status, out, err = sweep(tmp_path, "seed=0,1", "--jobs", 1)
    assert status == 1
    assert f"1 of 2 cells did not finish. See {first / 'train.log'}" in err
    assert "would overwrite" in out
    assert json.loads((second / "evaluation.json").read_text())["seed"] == 1
    assert record.read(second).cpu_seconds > 0.1
    assert command("report", tmp_path)[0] == 0
    assert "would overwrite" in (tmp_path / "comparison.html").read_text()

    before = {path: path.stat().st_mtime_ns for path in second.rglob("*")}
    assert sweep(tmp_path, "seed=0,1", "--index", 1)[0] == 0
    assert sweep(tmp_path, "seed=1", "metrics.linger_seconds=1")[0] == 0
    assert {path: path.stat().st_mtime_ns for path in second.rglob("*")} == before
    assert sorted(tmp_path.glob("*/")) == [first, second]


def when_training(folders, act):
    def wait():
        deadline = time.monotonic() + 200
        while not all(any(folder.glob("checkpoints/*")) for folder in folders):
            if time.monotonic() > deadline:
                break
            time.sleep(0.05)
        act()

    threading.Thread(target=wait, daemon=True).start()


@pytest.mark.long
def test_ctrl_c_saves_the_running_cells_and_the_same_command_resumes_them(tmp_path):
    endless = ["seed=0,1,2", "budget.updates=1e6", "checkpoints.seconds=0.1"]
    *running, waiting = paths(tmp_path, *endless)
    arguments = ["sweep", "point-maze", *TINY, *endless, "--jobs", "2", "--out", tmp_path]
    with subprocess.Popen(
        [sys.executable, "-m", "farreach", *arguments],
        stderr=subprocess.PIPE,
        text=True,
        # A shell starts a background job, as this test may be, with SIGINT ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        when_training(running, lambda: process.send_signal(signal.SIGINT))
        _, err = process.communicate()
    assert (process.returncode, waiting.exists()) == (1, False)
    assert "The same command continues" in err
    saved = checkpoints.require_newest(running[1]).learner.updates
    spent = record.read(running[1]).cpu_seconds

    def kill_once_resumed():
        while b'"resume"' not in (running[1] / "metrics.jsonl").read_bytes():
            time.sleep(0.05)
        holder = json.loads(next(running[1].glob(".owner/*/holder")).read_text())
        psutil.Process(holder["pid"]).kill()

    when_training(running, kill_once_resumed)
    status, out, _ = sweep(tmp_path, *endless, "--index", 1)
    assert status == 1
    assert "failed: its process was killed by signal 9" in out
    assert f"Resuming at update {saved}," in (running[1] / "train.log").read_text()
    assert record.read(running[1]).cpu_seconds >= spent > 0


def test_a_cell_is_known_by_its_config_and_the_bytes_of_its_files(tmp_path):
    maze = Path(shutil.copy(MAZE["task.maze"], tmp_path))
    own, out = f"task.maze={maze}", tmp_path / "out"
    held = hold(out, own)
    assert held in paths(out, own, "seed=1,0", "agent.batch_size=16,32")
    assert paths(out, own, "name=other", "ray.dashboard=false") == [held]
    assert len(set(paths(out, own, "checkpoints.keep=2,3"))) == 2
    assert paths(out, own, "budget.updates=11") != [held]
    maze.write_text("#######\n#.....#\n#######\n")
    assert paths(out, own) != [held]


def test_a_cell_that_was_trained_further_by_hand_is_neither_taken_nor_overwritten(tmp_path):
    held = hold(tmp_path)
    config = held / "config.yaml"
    config.write_text(config.read_text().replace("updates: 10\n", "updates: 20\n"))
    assert paths(tmp_path) == [held.with_name(f"{held.name}-2")]
    assert paths(tmp_path, "budget.updates=20") == [held]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["seed=0,-1"], "In the cell seed=-1: seed"),
        (["replay.capacity=600,10"], "too small for rollouts"),
        (["replay.capacity=600,10", "--index", 0], "too small for rollouts"),
        (["seed=1,01"], "the same run as an earlier one"),
        (["seed=0,1", "--index", 2], "from 0 to 1"),
        (["seed=0,1", "metrics.port=9", "--jobs", 2], "cannot share a metrics.port"),
    ],
)
def test_one_bad_cell_refuses_the_sweep_before_any_starts(tmp_path, more, message):
    status, _, err = sweep(tmp_path / "out", *more)
    assert (status, (tmp_path / "out").exists()) == (2, False)
    assert message in err


def test_a_dry_run_numbers_the_cells_and_writes_nothing(tmp_path):
    status, out, _ = sweep(tmp_path / "out", "agent.batch_size=16,32", "seed=0,1", "--dry-run")
    assert (status, (tmp_path / "out").exists()) == (0, False)
    assert out.splitlines()[2].split()[0] == "2"
    assert "batch-size-32-seed-0" in out.splitlines()[2]


def test_a_long_dry_run_shows_its_progress(tmp_path, monkeypatch):
    monkeypatch.setattr("farreach.sweep.cells.PROGRESS_SECONDS", 0)
    status, _, err = sweep(tmp_path, "seed=0,1,2", "--dry-run")
    assert status == 0
    assert "Reading the cells: 2 of 3." in err
    assert "Checking the cells: 1 of 3." in err


@pytest.mark.parametrize(
    ("keys", "gib", "gpus", "fit"),
    [
        ([], 64, 0, 16),
        (["learners.cpus=1,4"], 64, 0, 4),
        ([], 2, 0, 3),
        (["runtime=ray", "actors.count=3"], 64, 0, 4),
        (["learners.device=auto"], 64, 2, 2),
        (["learners.device=auto", "learners.gpus=0.25"], 64, 2, 8),
        (["learners.device=auto", "learners.gpus=0.4"], 64, 2, 4),
        (["learners.cpus=32"], 64, 0, 1),
    ],
)
def test_as_many_run_at_once_as_fit(monkeypatch, tmp_path, keys, gib, gpus, fit):
    monkeypatch.setattr(machine, "usable_cpus", lambda: 16)
    monkeypatch.setattr(machine, "usable_memory", lambda: gib * 2**30)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(torch.cuda, "init", lambda: None)
    monkeypatch.setattr(torch.cuda, "get_arch_list", list)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,7")
    plans = check(grid_cells("point-maze", [*TINY, *keys], tmp_path))
    assert capacity.side_by_side(plans) == fit
    own = [capacity.gpus_of_slot(plans, slot).get("CUDA_VISIBLE_DEVICES") for slot in (0, 1)]
    assert own == (["5", "7"] if gpus else [None, None])
