"""Runs, leases and logs on a real S3 server."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

import farreach
from farreach.core.errors import InputError, RunError
from farreach.core.storage.bucket import ABSENT, Bucket, Conflict
from farreach.replay.log.bucket_log import BucketLog
from farreach.replay.log.records import LogError
from farreach.replay.shard import Shard
from farreach.rundir import checkpoints, mirror
from farreach.rundir.bucket_lease import BucketLease
from tests.command_line import command
from tests.deploy.training.test_resume import stop_at
from tests.replay.log.test_durable_logs import tickets
from tests.rollouts import SPEC, labelled
from tests.tiny import MAZE, words

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("s3")]


def elsewhere(url):
    """As on another machine, which has no copy."""
    shutil.rmtree(mirror.local(url), ignore_errors=True)
    return url


def weights(run):
    return checkpoints.require_newest(run.path).learner.tensors


def lease(url, seconds=0.5):
    return BucketLease(mirror.local(url), Bucket.at(url), seconds)


def test_a_run_is_stopped_resumed_read_and_extended_by_its_url_alone(
    s3, finished_run, monkeypatch, tmp_path
):
    url, bucket = f"{s3}/a run", Bucket.at(s3) / "a run"
    stop_at(monkeypatch, 20, "point-maze", MAZE, url)
    status, _, said = command("train", "point-maze", *words(MAZE), "--out", elsewhere(url))
    assert (status, f"{url} already holds a run" in said) == (2, True)
    status, printed, said = command("resume", elsewhere(url))
    assert (status, f"Report: {url}/report.html" in printed) == (0, True), said
    assert "scratch" not in printed + said
    run = farreach.Run(elsewhere(url))
    assert run.url == url
    np.testing.assert_equal(weights(run), weights(finished_run))
    assert json.loads(bucket.get("evaluation.json").content) == finished_run.evaluation
    assert run.metrics[-1]["kind"] == "evaluation"
    assert len(bucket.tags("checkpoints/")) == 2
    assert len(bucket.tags("log/0")) == len(list(finished_run.path.glob("log/*.npz")))

    start, goal = np.float32([[1, 1], [2, 1]])
    acts = [farreach.load(at).act(start, goal) for at in (elsewhere(url), finished_run)]
    np.testing.assert_equal(*acts)
    assert farreach.evaluate(elsewhere(url), save="again")["bins"] == run.evaluation["bins"]
    assert command("export", url, "--out", f"{s3}/p.onnx")[:2] == (0, f"{s3}/p.onnx\n")
    assert Bucket.at(s3).tag("p.onnx") != ABSENT
    bucket.delete("report.html")
    assert command("report", elsewhere(url))[:2] == (0, f"{url}/report.html\n")
    assert b"Success by distance" in bucket.get("report.html").content

    monkeypatch.setattr("farreach.reporting.run_page.render_report", lambda *_: "")
    assert farreach.resume(elsewhere(url), {"budget.updates": 45}).evaluation["updates"] == 45
    shelved = farreach.Run(f"{elsewhere(url)}/earlier/40")
    assert shelved.evaluation == finished_run.evaluation
    assert (bucket.tags("evaluations/"), len(shelved.episode_frame("again")) > 0) == ({}, True)
    farreach.train("point-maze", MAZE | {"budget.updates": 5}, out=tmp_path, init_from=url)


def test_a_run_directory_that_is_copied_into_a_bucket_trains_on(s3, finished_run, no_report):
    for path in finished_run.path.rglob("*"):
        if path.is_file():
            Bucket.at(s3).put(str(path.relative_to(finished_run.path)), path.read_bytes())
    assert farreach.resume(s3, {"budget.updates": 45}).evaluation["updates"] == 45


def test_a_lost_record_is_named_and_salvaged(s3, monkeypatch, no_report):
    stop_at(monkeypatch, 20, "point-maze", MAZE, s3)
    Bucket.at(s3).delete(max(Bucket.at(s3).tags("log/0")))
    status, _, said = command("resume", s3)
    assert (status, f"farreach resume {s3} --salvage" in said) == (2, True)
    assert farreach.resume(s3, salvage=True).evaluation["updates"] == 40


def test_a_sweep_skips_what_the_bucket_has_finished_and_is_compared_there(s3):
    sweep = ["sweep", "point-maze", *words(MAZE | {"budget.updates": 5}), "--out"]
    assert command(*sweep, s3, "seed=0,1", "--jobs=1")[0] == 0
    status, printed, _ = command(*sweep, elsewhere(s3), "seed=0,1,2", "--dry-run")
    assert (status, printed.count(s3), printed.count("finished (")) == (0, 3, 2)
    assert command("report", elsewhere(s3))[:2] == (0, f"{s3}/comparison.html\n")


@pytest.mark.parametrize(
    ("variable", "url", "said"),
    [
        ("AWS_SECRET_ACCESS_KEY", "s3://runs/a", "SignatureDoesNotMatch"),
        ("UNUSED", "s3://no-such-bucket/a", "The bucket must exist"),
        ("UNUSED", "s3://runs/a/../b", "could not be a folder's name"),
    ],
)
def test_a_bucket_that_cannot_be_used_is_refused_at_once(s3, monkeypatch, variable, url, said):
    monkeypatch.setenv(variable, "planted-secret")
    status, _, message = command("train", "point-maze", "--out", url)
    assert (status, said in message, "planted" in message) == (2, True, False), message


def test_files_that_are_no_runs_are_neither_fetched_nor_overwritten(s3):
    for name in ("notes/large.bin", "report.html"):
        Bucket.at(s3).put(name, b"mine")
    with pytest.raises(InputError, match=rf"{s3} has a report\.html that a run would overwrite"):
        farreach.train("point-maze", MAZE, out=s3)
    assert not (mirror.local(s3) / "notes").exists()


def test_one_of_many_contenders_gets_the_lease(s3):
    def contend(_):
        with suppress(InputError):
            return lease(s3, 30)

    with ThreadPoolExecutor(6) as pool:
        (held,) = filter(None, pool.map(contend, range(6)))
    held.release()
    again = lease(s3, 30)
    again.release()
    assert again.generation == 2


def test_a_driver_that_wakes_in_a_write_replaces_nothing_of_its_successors(s3, monkeypatch):
    old, file, put = lease(s3), mirror.local(s3) / "run.json", Bucket.put
    old.stage.write(file, b"first")
    old._released.set()  # its heartbeat stops

    def frozen(bucket, name, content, over=None):
        if content == b"late":
            new = lease(s3)
            new.stage.write(file, b"successor's")
            new.release()
        return put(bucket, name, content, over)

    monkeypatch.setattr(Bucket, "put", frozen)
    for stale in (lambda: old.stage.write(file, b"late"), lambda: old.stage.remove(file)):
        with pytest.raises(RunError, match="Another driver has taken over"):
            stale()
    assert Bucket.at(s3).get("run.json").content == b"successor's"


def test_a_server_that_ignores_conditions_is_refused(s3, monkeypatch):
    put = Bucket.put
    monkeypatch.setattr(Bucket, "put", lambda self, name, content, over: put(self, name, content))
    with pytest.raises(InputError, match="ignores If-Match"):
        lease(s3)


def test_a_write_whose_answer_is_lost_counts_once(s3, monkeypatch):
    put, seen = Bucket.put, set()

    def repeated(bucket, name, content, over=None):
        tag = put(bucket, name, content, over)
        if (name, content) in seen or over is None:
            return tag
        seen.add((name, content))
        raise Conflict  # as the repeated request would

    monkeypatch.setattr(Bucket, "put", repeated)
    log = BucketLog(Bucket.at(s3)).claim(1)
    shard = Shard(SPEC, 20, log.admit(0, 0))
    for ticket in range(3):
        shard.insert(labelled(ticket, [8]))
    assert (tickets(log), log.contents().trimmed) == ([1, 2], 0)


def test_a_new_driver_shuts_out_the_old_ones_shards_and_trims_their_records(s3):
    bucket = Bucket.at(s3)
    first = BucketLog(bucket).claim(1)
    old = [Shard(SPEC, 99, first.admit(at, 0), at, 2) for at in range(2)]
    for ticket in range(2):
        old[ticket].insert(labelled(ticket, [8]))
    second = BucketLog(bucket).claim(2)
    new = Shard(SPEC, 20, second.admit(0, 0))
    for ticket in (2, 3):
        new.insert(labelled(ticket, [8]))
    record = second.read(second.contents().entries[-1])
    for stale in (
        lambda: old[1].insert(replace(labelled(3, [8]), actor=9)),
        lambda: old[0].insert(labelled(2, [5])),
        lambda: first.admit(7, 0),
        lambda: BucketLog(bucket).claim(1),
    ):
        with pytest.raises(LogError, match="taken its place"):
            stale()
    third = BucketLog(bucket).claim(3)
    assert (tickets(second), tickets(third), len(bucket.tags("0"))) == ([2, 3], [2, 3], 2)
    assert third.read(third.contents().entries[-1]) == record


def test_a_server_that_stays_away_is_named():
    with pytest.raises(RunError, match=r"s3://runs/a gave no answer for 0\.3 s"):
        Bucket("runs", "a", patience=0.3).put("file", b"")  # the tests' endpoint is a closed port
