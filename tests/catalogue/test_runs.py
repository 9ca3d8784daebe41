import json
import os
import shutil
import subprocess
import sys

import pytest
import redis

import farreach
from farreach.rundir import record
from farreach.rundir.lease import Lease
from tests.command_line import command
from tests.tiny import MAZE

FINAL = "checkpoints/0000000040.safetensors"


@pytest.fixture
def copy(finished_run, tmp_path):
    return lambda name: shutil.copytree(finished_run.path, tmp_path / name)


def listed(folder, *flags):
    status, out, _ = command("runs", folder, "--json", *flags)
    assert status == 0
    return {os.path.relpath(run["path"], folder): run for run in json.loads(out)}


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and ".owner" not in path.parts)
    return {str(path.relative_to(folder)): path.read_bytes() for path in found}


@pytest.mark.slow
def test_each_run_is_listed_with_its_state(finished_run, copy, tmp_path):
    copy("sweep/deep/done")
    for name in ("stopped", "failed"):
        (copy(name) / "evaluation.json").unlink()
    record.update(tmp_path / "failed", 1.0, "out of memory")
    lease = Lease(copy("running"), 60)
    (tmp_path / "link").symlink_to(tmp_path)
    (tmp_path / "config.yaml").write_text("preset: grid\n")  # the user's own
    runs = listed(tmp_path)
    lease.release()
    states = {name: name for name in ("stopped", "failed", "running")}
    assert {name: run["state"] for name, run in runs.items()} == states | {
        "sweep/deep/done": "finished"
    }
    done, far = runs["sweep/deep/done"], finished_run.evaluation["bins"][-1]
    assert (done["task"], done["method"], done["seed"]) == ("point-maze", "cqm", 0)
    assert (done["figure"], done["value"]) == (
        f"success at {far['low']:g}-{far['high']:g} m",
        far["success"],
    )
    assert done["bytes"] == sum(map(len, files(finished_run.path).values()))
    assert "out of memory" in command("runs", tmp_path)[1]


@pytest.mark.parametrize("name", ["run.json", "config.yaml", "evaluation.json", FINAL])
def test_a_damaged_run_is_marked_and_never_cleaned(copy, tmp_path, name):
    content = (copy("whole") / name).read_bytes()
    (copy("cut") / name).write_bytes(content[: len(content) // 2])
    (copy("odd\nname") / name).write_bytes(b'{"format": 1}')
    damaged = listed(tmp_path, "--state", "damaged")
    assert damaged.keys() == {"cut", "odd\nname"}
    assert name in damaged["cut"]["problem"]
    assert len(command("runs", tmp_path)[1].splitlines()) == 4
    before = files(tmp_path / "cut")
    assert command("runs", "clean", tmp_path, "--yes")[0] == 0
    assert files(tmp_path / "cut") == before


def test_filters_and_differences_go_by_keys_and_files(copy, tmp_path):
    first, second = copy("a"), copy("b")
    config = second / "config.yaml"
    config.write_text(config.read_text().replace("shards: 2", "shards: 3"))
    (second / "inputs/hook.txt").write_text("...\n")
    os.utime(first / "metrics.jsonl", (0, 0))
    assert list(listed(tmp_path, "--where", "replay.shards=3", "--task", "point-maze")) == ["b"]
    assert list(listed(tmp_path, "--older-than", "30", "--method", "cqm")) == ["a"]
    assert listed(tmp_path, "--method", "crl") == {}
    status, _, said = command("runs", tmp_path, "--where", "replay.shard=3")
    assert (status, "'replay.shards'" in said) == (2, True)
    found = json.loads(command("runs", "diff", first, second, "--json")[1])
    assert (list(found), found["replay.shards"]) == (["replay.shards", "inputs/hook.txt"], [2, 3])
    assert command("runs", tmp_path / "none")[0] == command("runs", "diff", first, tmp_path)[0] == 2


@pytest.mark.slow
def test_listing_loads_no_torch(finished_run):
    command = [sys.executable, "-X", "importtime", "-m", "farreach", "runs", finished_run.path]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "finished" in done.stdout
    assert " torch" not in done.stderr


@pytest.mark.long
def test_cleaning_needs_a_yes_and_leaves_a_run_that_opens(copy, tmp_path, no_report):
    run, unfinished, rotten = copy("run"), copy("unfinished"), copy("rotten")
    (run / "log/notes.txt").write_text("mine")
    (unfinished / "evaluation.json").unlink()
    (rotten / FINAL).write_bytes((rotten / FINAL).read_bytes()[:-4] + b"rot!")
    before = files(tmp_path)
    _, shown, _ = command("runs", "clean", tmp_path)
    assert ("old checkpoints" in shown, "--yes" in shown, files(tmp_path)) == (True, True, before)

    status, shown, _ = command("runs", "clean", tmp_path, "--yes")
    assert (status, "rotten: not cleaned" in shown) == (1, True)
    spare = {name for name in before if name.startswith(("run/log/", "run/checkpoints/"))}
    assert before.keys() - files(tmp_path).keys() == spare - {"run/log/notes.txt", f"run/{FINAL}"}
    assert command("runs", "clean", run, "--yes")[1] == "Nothing to remove.\n"
    assert farreach.load(run).act([1.5, 1.5], [2.5, 1.5]).shape == (2,)
    assert farreach.evaluate(run)["bins"] == farreach.resume(run).evaluation["bins"]
    assert farreach.report(run, out=tmp_path / "page.html").stat().st_size > 0
    further = ["train", run / "config.yaml", "budget.updates=45", "--out", run]
    flags = (["--resume"], ["--salvage"], ["--resume", "--salvage"])
    assert [command(*further, *each)[0] for each in flags] == [2, 2, 0]


@pytest.mark.slow
def test_a_log_in_redis_is_freed_by_its_own_run_alone(
    tmp_path, start_redis, no_report, monkeypatch
):
    server = start_redis()
    keys = MAZE | {"replay.redis_url": server.url, "budget.updates": 5, "evaluation.interim": 0}
    run = farreach.train("point-maze", keys, out=tmp_path / "run").path
    copy, client = shutil.copytree(run, tmp_path / "copy"), redis.Redis.from_url(server.url)
    client.set("another's", 1)
    assert "It is a copy" in command("runs", "clean", copy, "--yes")[1]
    assert "log in Redis (" in command("runs", "clean", run)[1]
    assert client.dbsize() == 3
    assert command("runs", "clean", run, "--yes")[0] == 0
    assert client.keys() == [b"another's"]
    client.close()
    server.close()
    monkeypatch.setattr("farreach.catalogue.cleaning.REDIS_SECONDS", 0.01)
    status, shown, _ = command("runs", "clean", tmp_path)
    assert (status, shown.count("Its log in Redis stays")) == (1, 2)
