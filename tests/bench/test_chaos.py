import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from farreach.bench.audit import Audit, audit
from farreach.bench.chaos import WORKER_FAULTS, schedule
from farreach.core.errors import RunError
from farreach.replay.shard import Shard
from tests.command_line import command
from tests.datasets import walks
from tests.rollouts import SPEC, file_log, labelled
from tests.tiny import MAZE, words


def test_the_audit_finds_what_was_lost_or_doubled(tmp_path):
    log = file_log(tmp_path)
    shard = Shard(SPEC, 99, log.admit(0, 0))
    shard.insert(labelled(0, [2, 3]))
    assert audit([(0, 0, 0, 2)], log, held=5) == Audit(2, lost=0, doubled=0, surplus=0)
    assert audit([(0, 0, 0, 2), (1, 0, 0, 4)], log, held=5).lost == 4
    assert audit([(0, 0, 1, 2)], log, held=5).lost == 2  # another incarnation took its ticket
    shard.insert(replace(labelled(0, [2, 3]), ticket=1))
    assert audit([(0, 0, 0, 2)], log, held=15) == Audit(2, lost=0, doubled=2, surplus=5)


def test_the_audit_does_not_take_evicted_episodes_for_lost_ones(tmp_path):
    log = file_log(tmp_path)
    shard = Shard(SPEC, 15, log.admit(0, 0))
    for ticket in range(2):
        shard.insert(labelled(ticket, [8]))
    with pytest.raises(RunError, match=r"Raise replay\.capacity"):
        audit([(0, 0, 0, 1), (1, 0, 0, 1)], log, held=8)


@pytest.mark.parametrize(
    ("study", "key"),
    [
        (["chaos"], "task.dataset"),
        (["chaos"], "replay.redis_url"),
        (["salvage"], "task.dataset"),
        (["salvage"], "replay.redis_url"),
        (["soak", "point-maze"], "task.dataset"),
    ],
)
def test_a_run_that_the_study_cannot_judge_is_refused(tmp_path, study, key):
    np.savez(tmp_path / "walks.npz", **walks())
    value = tmp_path / "walks.npz" if key == "task.dataset" else "redis://127.0.0.1:9"
    status, _, message = command("bench", *study, f"{key}={value}", "--out", tmp_path / "out")
    assert status == 2
    assert key in message


def test_a_full_schedule_has_every_kind_of_fault():
    faults = schedule(np.random.default_rng(0), 26, store=True)
    others = {("kill", "driver"), ("freeze", "driver"), ("kill", "store")}
    assert (len(faults), set(faults)) == (26, {*WORKER_FAULTS, *others})


@pytest.mark.long
@pytest.mark.timeout(500)
def test_a_run_survives_a_short_schedule_with_no_episode_lost_or_doubled(tmp_path):
    if not shutil.which("redis-server"):
        pytest.skip("needs redis-server: sudo apt-get install redis-server")
    settings = MAZE | {"runtime": "ray", "budget.updates": 900, "replay.capacity": 99_999}
    chaos = [sys.executable, "-m", "farreach", "bench", "chaos", *words(settings)]
    options = ["--faults", "7", "--backend", "redis", "--no-compare", "--out", tmp_path]
    subprocess.run([*chaos, *options], check=True)
    rows = json.loads((tmp_path / "results.json").read_text())["rows"]
    figures = {row["metric"]: row["value"] for row in rows}
    assert figures["faults"] == 7
    assert figures["workers_replaced"] >= 3
    assert figures["episodes_acknowledged"] > 1000
    assert figures["episodes_lost"] == figures["episodes_doubled"] == 0
    assert "Replacing replay-shard-" in (tmp_path / "redis.log").read_text()
