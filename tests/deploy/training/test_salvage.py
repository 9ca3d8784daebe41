"""A run goes on after its log, its Redis or its disk has failed it."""

import errno
import json
import os
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest

import farreach
from farreach.core.staging import Stage
from farreach.deploy.training.run_writer import run_id
from farreach.replay.log.file_log import FileLog
from farreach.replay.log.records import decode
from farreach.replay.log.redis_log import RedisLog
from farreach.replay.log.redis_server import Server
from farreach.rundir import checkpoints
from farreach.trained.evaluator import Evaluator
from tests.command_line import command
from tests.datasets import walks
from tests.deploy.training.test_resume import at_update, stop_at
from tests.tiny import MAZE, words

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_report")]

ROOMY = MAZE | {"replay.capacity": 9999, "evaluation.interim": 0}
ROLLOUT, DUE = 80, 720  # steps in one, and in a whole run


def in_redis(url, run):
    return RedisLog(Server(url, None, 5), run_id(run))


def records(log):
    return {entry: log.read(entry) for entry in log.contents().entries}


def losses(run):
    kept = ("steps", "damaged", "missing")
    found = (each for each in farreach.Run(run).metrics if each["kind"] == "salvage")
    return [tuple(each[key] for key in kept) for each in found]


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("fault", "said", "loss"),
    [
        ("flip", "1 rollout with 80 steps (damaged: 0)", (80, [0], [])),
        ("delete", "1 rollout with 80 steps (missing: 0)", (80, [], [0])),
        ("flush", "7 rollouts with 560 steps (missing: 0 to 6)", (560, [], [*range(7)])),
    ],
)
def test_salvage_keeps_what_is_whole_names_the_loss_and_collects_that_much_again(
    tmp_path, monkeypatch, request, fault, said, loss
):
    run, keys = tmp_path / "run", ROOMY
    if fault == "flush":
        redis = request.getfixturevalue("start_redis")()
        keys = keys | {"replay.redis_url": redis.url}
    stop_at(monkeypatch, 25, "point-maze", keys, run)
    log = in_redis(redis.url, run) if fault == "flush" else FileLog(run / "log", Stage(run))
    if fault == "flush":
        redis.ask("FLUSHALL")
    else:
        {"flip": flip, "delete": Path.unlink}[fault](min(run.glob("log/*.npz")))
    whole = {entry: record for entry, record in records(log).items() if entry.ticket}

    status, _, refusal = command("resume", run)
    assert (status, said in refusal) == (2, True)
    assert f"farreach resume {run} --salvage" in refusal
    status, _, told = command("resume", run, "--salvage")
    assert (status, said in told, losses(run)) == (0, True, [loss])
    assert farreach.Run(run).evaluation["env_steps"] == DUE + loss[0]
    assert whole.items() <= records(log).items()
    assert sum(decode(record, entry).steps for entry, record in records(log).items()) == DUE
    assert farreach.resume(run, {"budget.updates": 45}).evaluation["updates"] == 45


def test_salvage_changes_nothing_in_a_run_that_is_whole(finished_run, tmp_path, monkeypatch):
    stop_at(monkeypatch, 20, "point-maze", MAZE, tmp_path)
    assert farreach.resume(tmp_path, salvage=True).evaluation == finished_run.evaluation
    assert not losses(tmp_path)


def test_a_finished_run_whose_log_was_freed_can_be_trained_further(finished_run, tmp_path):
    run = shutil.copytree(finished_run, tmp_path / "run", ignore=shutil.ignore_patterns("log"))
    with pytest.raises(farreach.InputError, match="--salvage"):
        farreach.resume(run, {"budget.updates": 45})
    assert farreach.Run(run).evaluation == finished_run.evaluation
    assert farreach.resume(run, {"budget.updates": 45}, salvage=True).evaluation["updates"] == 45


def test_the_log_of_a_data_set_is_mended_from_its_file(tmp_path):
    np.savez(tmp_path / "walks.npz", **walks())
    keys = {"task.dataset": str(tmp_path / "walks.npz"), "runtime": "inline", "budget.updates": 2}
    run = farreach.train("dataset", keys | {"agent.batch_size": 8}, out=tmp_path / "run").path
    record = min(run.glob("log/*.npz"))
    before = record.read_bytes()
    flip(record)
    assert farreach.resume(run, {"budget.updates": 3}).evaluation["updates"] == 3
    assert record.read_bytes() == before


def test_so_is_one_that_loses_a_record_during_the_run(tmp_path, monkeypatch):
    np.savez(tmp_path / "walks.npz", **walks())
    keys = {"task.dataset": str(tmp_path / "walks.npz"), "runtime": "inline", "budget.updates": 3}
    keys |= {"agent.batch_size": 8, "learners.block": 1}
    at_update(monkeypatch, 1, lambda: min(tmp_path.glob("run/log/*.npz")).unlink())
    run = farreach.train("dataset", keys, out=tmp_path / "run").path
    assert [missing for _, _, missing in losses(run)] == [[0]]
    assert min(run.glob("log/*.npz")).name.startswith("0000000000-")


def test_damage_to_the_small_files_of_a_run_does_not_end_it(finished_run, tmp_path):
    run = shutil.copytree(finished_run, tmp_path / "run")
    for name in ("log/trimmed-0", "log/trimmed-1", ".owner/1/holder", "log/0 copy.npz"):
        (run / name).write_bytes(b"\0\xff")
    first, _, *rest = (run / "metrics.jsonl").read_bytes().splitlines(keepends=True)
    (run / "metrics.jsonl").write_bytes(b"".join([first, b"\0\0\n", *rest]))
    with pytest.raises(farreach.InputError, match=r"damaged lines: 2\..*--salvage"):
        farreach.resume(run, {"budget.updates": 60})
    kept = farreach.resume(run, {"budget.updates": 60}, salvage=True).metrics
    assert kept[: len(rest) + 1] == [json.loads(line) for line in (first, *rest)]


@pytest.mark.parametrize("lags_from", [0, 10])
def test_a_run_outlasts_a_failover_and_collects_what_the_replica_lacked(
    tmp_path, monkeypatch, start_redis, lags_from
):
    primary, replica, run = start_redis(), start_redis(), tmp_path / "run"
    url, lacked = primary.url, []
    failover = threading.Thread(target=replica.take_over, args=(primary, 0.5))

    def fall_behind():
        primary.ask("WAIT", 1, 5000)
        while replica.ask("INFO")["master_repl_offset"] < primary.ask("INFO")["master_repl_offset"]:
            pass
        replica.ask("REPLICAOF", "NO", "ONE")

    def fail_over():
        held, kept = (records(in_redis(each.url, run)) for each in (primary, replica))
        lacked.extend(sorted(entry.ticket for entry in held.keys() - kept.keys()))
        failover.start()
        while primary.ask("INFO")["role"] != "slave":
            pass

    if lags_from:  # otherwise it has not even heard of the run
        replica.follow(primary)
        at_update(monkeypatch, lags_from, fall_behind)
    at_update(monkeypatch, 25, fail_over)
    keys = ROOMY | {"replay.redis_url": url, "budget.updates": 80}
    result = farreach.train("point-maze", keys, out=run).evaluation
    failover.join()
    assert lacked
    assert "READONLY" in str(primary.ask("INFO", "errorstats"))
    assert [ticket for _, _, missing in losses(run) for ticket in missing] == lacked
    due = DUE + 40 * 16
    primary.close()  # to which this test has a connection still
    assert sum(entry.steps for entry in records(in_redis(url, run))) == due
    assert result["env_steps"] == due + ROLLOUT * len(lacked)


@pytest.mark.parametrize("case", ["copy", "copy, later", "same path", "0.1.0"])
def test_a_copy_of_a_run_gets_a_log_of_its_own(tmp_path, monkeypatch, start_redis, case):
    url, original, copy = start_redis().url, tmp_path / "original", tmp_path / "copy"
    stop_at(monkeypatch, 20, "point-maze", ROOMY | {"replay.redis_url": url}, original)
    if case == "0.1.0":
        record = json.loads((original / "run.json").read_text())
        del record["redis"]
        (original / "run.json").write_text(json.dumps(record))
        log = in_redis(url, original)
        log.server.run(lambda redis: redis.hset(log.keys[0], "driver", "abc"))
    shutil.copytree(original, copy)
    log, at_first = in_redis(url, original), records(in_redis(url, original))
    if case == "copy, later":
        farreach.resume(original, {"budget.updates": 60})
    if case == "same path":  # as on another machine
        original.rename(tmp_path / "away")
        copy = copy.rename(original)
    before = records(log), log.claimant()

    assert farreach.resume(copy).evaluation["env_steps"] == DUE
    assert (records(log), log.claimant()) == before
    assert at_first.items() < records(in_redis(url, copy)).items()
    if case != "same path":
        assert farreach.resume(original, {"budget.updates": 65}).evaluation["updates"] == 65
        assert run_id(original) == log.run_id


def test_a_run_that_is_renamed_or_has_lost_its_lease_keeps_its_log(
    tmp_path, monkeypatch, start_redis
):
    keys = ROOMY | {"replay.redis_url": start_redis().url}
    stop_at(monkeypatch, 20, "point-maze", keys, tmp_path / "run")
    before, run = run_id(tmp_path / "run"), (tmp_path / "run").rename(tmp_path / "renamed")
    shutil.rmtree(run / ".owner")
    assert (farreach.resume(run).evaluation["updates"], run_id(run)) == (40, before)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--appendonly", "no"], "no append-only file"),
        (["--user", "default", "on", "nopass", "~*", "+@all", "-@dangerous"], "denies INFO"),
        (["--rename-command", "INFO", "", "--rename-command", "CONFIG", ""], "denies INFO"),
    ],
)
def test_a_redis_that_may_not_keep_the_log_is_used_only_if_it_is_vouched_for(
    tmp_path, start_redis, options, said
):
    keys = MAZE | {"replay.redis_url": start_redis(*options).url, "budget.updates": 5}
    train = ["train", "point-maze", *words(keys), "--out", tmp_path / "run"]
    status, _, refusal = command(*train)
    assert (status, said in refusal, "replay.redis_durable=true" in refusal) == (2, True, True)
    assert not (tmp_path / "run").exists()
    assert command(*train, "replay.redis_durable=true")[0] == 0
    # As for a run from before there was such a key.
    status, _, told = command("resume", train[-1], "replay.redis_durable=false", "budget.updates=6")
    assert (status, said in told) == (0, True)


def test_records_that_redis_would_not_take_are_refused_before_the_run(tmp_path, start_redis):
    keys = MAZE | {"replay.redis_url": start_redis("--proto-max-bulk-len", "1mb").url}
    keys |= {"actors.simulations": 8192, "replay.capacity": 500_000}
    with pytest.raises(
        farreach.InputError, match=r"takes 1,048,576\. Raise its proto-max-bulk-len"
    ):
        farreach.train("point-maze", keys, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.long
def test_wherever_the_disk_fills_the_error_is_clear_and_the_run_can_be_finished(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(Evaluator, "evaluate", lambda *_: {"episodes": 0, "bins": []})
    monkeypatch.setattr("farreach.analysis.results.summary.summary", str)
    keys = ROOMY | {"budget.updates": 5}
    farreach.train("point-maze", keys, out=tmp_path / "first")
    fsync, write, room = os.fsync, os.write, 0

    def filling(descriptor, *content):
        nonlocal room
        if "run-" in str(Path(f"/proc/self/fd/{descriptor}").resolve()) and (room := room - 1) < 0:
            if content and room == -1:
                return write(descriptor, content[0][:9])
            if content or not os.path.isdir(descriptor):  # noqa: PTH112 - of a descriptor
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(descriptor, *content) if content else fsync(descriptor)

    for writes in range(0, 99, 3):
        run, room = shutil.copytree(tmp_path / "first", tmp_path / f"run-{writes}"), writes
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", filling)
            patch.setattr(os, "write", filling)
            status, _, said = command("resume", run, "budget.updates=10")
        if status == 0:
            break
        assert ("No space left on device" in said, "Traceback" in said) == (True, False)
        assert farreach.resume(run, {"budget.updates": 10}).metrics[-1]["updates"] == 10
        assert [path.name for path in (run / "earlier").iterdir()] == ["5"]
        assert checkpoints.require_newest(run / "earlier/5").learner.updates == 5
    assert 20 < writes < 96


@pytest.mark.slow
def test_a_run_on_two_servers_keeps_no_password_and_misses_one_that_is_left_out(
    tmp_path, monkeypatch, start_redis, no_report
):
    urls = [start_redis("--requirepass", "planted").url for _ in "ab"]
    secret = [url.replace("//", "//:planted@") for url in urls]
    run = tmp_path / "run"
    stop_at(monkeypatch, 20, "point-maze", ROOMY | {"replay.redis_url": secret}, run)
    assert "planted" not in (run / "config.yaml").read_text()
    monkeypatch.setenv("FARREACH_REDIS_PASSWORD", "planted")
    for value, said in (
        (urls[0], "has lost 3 rollouts with 240 steps (missing: 1, 3, 5)"),
        (",".join(urls), "in brackets"),
        (f"[{urls[0]},{secret[0]}]", "twice"),
    ):
        status, _, refusal = command("resume", run, f"replay.redis_url={value}")
        assert (status, said in refusal, "planted" in refusal) == (2, True, False), refusal
    assert command("resume", run, f"replay.redis_url=[{urls[1]},{urls[0]}]")[0] == 0
    assert (losses(run), farreach.Run(run).evaluation["updates"]) == ([], 40)
