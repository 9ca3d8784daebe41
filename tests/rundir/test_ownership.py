import errno
import json
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from farreach.config.load import load_experiment
from farreach.core.errors import InputError, RunError
from farreach.deploy.training.durable_log import open_log
from farreach.deploy.training.plan import make_plan
from farreach.deploy.training.run_writer import RunWriter
from farreach.replay.shard import Shard
from farreach.rundir.destination import destination
from farreach.rundir.lease import Lease
from farreach.rundir.run import Run
from tests.rollouts import SPEC, labelled


def log_of(writer):
    return open_log(make_plan(writer._experiment), writer, None, salvage=False)[0]


def freeze_elsewhere(lease):
    """Its heartbeat stops, and it seems to be on another host."""
    lease._released.set()
    holder = lease.stage.folder / "holder"
    holder.write_text(json.dumps(json.loads(holder.read_text()) | {"host": "elsewhere"}))


@pytest.mark.slow
def test_a_live_driver_keeps_its_run_and_a_released_one_is_free_at_once(tmp_path):
    first = Lease(tmp_path, seconds=2)
    with pytest.raises(InputError, match="is being trained by process"):
        Lease(tmp_path, seconds=2)
    first.check()
    first.release()
    assert Lease(tmp_path, seconds=2).generation == 2


@pytest.mark.slow
def test_a_silent_driver_is_taken_over_and_nothing_of_it_can_write_again(tmp_path):
    short = {"supervision.lease_seconds": 0.5}
    experiment = make_plan(load_experiment("point-maze", short)).experiment
    old = RunWriter(tmp_path, experiment, resume=False)
    old.begin()
    old.note("train", {"updates": 1})
    shard = Shard(SPEC, 99, log_of(old).admit(0, 0))
    freeze_elsewhere(old.lease)

    began = time.monotonic()
    new = RunWriter(tmp_path, experiment, resume=True)
    assert time.monotonic() - began >= 0.5
    new.begin()
    for write in (
        old.lease.check,
        lambda: old.save_evaluation({"updates": 1}),
        lambda: shard.insert(labelled(0, [2])),
    ):
        with pytest.raises(RunError, match="taken"):
            write()
    old.note("train", {"updates": 99})
    new.note("train", {"updates": 2})
    assert [record["updates"] for record in Run(tmp_path).metrics] == [1, 2]
    assert Run(tmp_path).evaluation is None
    assert not log_of(new).contents().entries


def test_a_half_written_line_is_not_joined_to_the_next(tmp_path):
    experiment = make_plan(load_experiment("point-maze")).experiment
    for updates in (1, 2):
        writer = RunWriter(tmp_path, experiment, resume=True)
        writer.begin()
        writer.note("train", {"updates": updates})
        writer.close()
        with (tmp_path / "metrics.jsonl").open("a") as file:
            file.write('{"format": 1, "ki')
    assert [record["updates"] for record in Run(tmp_path).metrics] == [1, 2]


def test_a_bucket_mounted_as_a_folder_is_refused(tmp_path, monkeypatch):
    mount = SimpleNamespace(mountpoint=str(tmp_path), fstype="fuse.gcsfuse", device="bucket")
    monkeypatch.setattr(psutil, "disk_partitions", lambda _: [mount])
    with pytest.raises(InputError, match="without atomic rename"):
        destination(tmp_path / "run", "")


def test_a_mount_that_cannot_rename_is_refused(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(Path, "rename", unsupported)
    with pytest.raises(InputError, match="without atomic rename"):
        destination(tmp_path, "")


def test_two_runs_started_together_get_directories_of_their_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len({destination(None, "same") for _ in range(3)}) == 3


def test_a_folder_of_another_user_is_refused_with_the_remedy(tmp_path, monkeypatch):
    def denied(*_, **__):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(Path, "mkdir", denied)  # root may write anywhere
    with pytest.raises(InputError, match=r"Permission denied.*chown.*fsGroup"):
        destination(tmp_path / "run")
