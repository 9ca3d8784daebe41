"""One real run on the private Ray: watched, stopped by a signal, resumed and scored."""

import ipaddress
import re
import signal
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from urllib.request import urlopen

import psutil
import pytest

import farreach
from farreach.bench.child import Child
from farreach.rundir.checkpoints import require_newest
from farreach.rundir.run import Run
from tests.tiny import LEARNS, words

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("ray-run")]


def fetch(child, label):
    address = next(found[1] for line in child.lines if (found := re.search(label, line)))
    with urlopen(address, timeout=30) as answer:
        return answer.read().decode()


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    out, home = tmp_path_factory.mktemp("run"), tmp_path_factory.mktemp("home")
    # Too long to end before the signal, with an evaluation every 100 updates.
    endless = {"budget.updates": 100_000, "evaluation.interim": 999, "checkpoints.seconds": 999}
    arguments = ["point-maze", *words(LEARNS | endless)]
    with closing(Child(arguments, out, environment={"HOME": str(home)})) as child:
        while not list(out.glob("checkpoints/*")):  # it follows the first evaluation
            assert child.running(), "\n".join(child.lines)
            time.sleep(0.1)
        family = child.family()
        seen = SimpleNamespace(
            metrics=fetch(child, r"Metrics: (\S+)"),
            dashboard=fetch(child, r"Ray dashboard: (\S+)"),
            sockets=[each for process in family for each in process.net_connections()],
            probe_files=[
                Path(process.environ()["HOME"], "ray_bootstrap_config.yaml").exists()
                for process in family
                if any(word.endswith("dashboard/dashboard.py") for word in process.cmdline())
            ],
            shard_files=[
                each.path
                for each in psutil.Process(child.workers["replay-shard-0"][0]).memory_maps()
            ],
        )
        child.process.send_signal(signal.SIGTERM)
        seen.status = child.wait()
        seen.left = [each for each in family if each.is_running() and each.status() != "zombie"]
    seen.out, seen.home, seen.lines, seen.workers = out, home, child.lines, child.workers
    return seen


def test_it_can_be_scraped_and_watched_while_it_trains(stopped):
    assert re.search(r'^farreach_eval_success_ratio\{.*distance_low="4"', stopped.metrics, re.M)
    assert len(re.findall(r"^farreach_replay_transitions\{.* [1-9]", stopped.metrics, re.M)) == 2
    assert re.search(r"^farreach_finished\{.* 0.0", stopped.metrics, re.M)
    assert "Ray Dashboard" in stopped.dashboard
    assert {"replay-shard-1", "actor-0", "learner-0", "evaluator-0"} <= stopped.workers.keys()


def test_every_socket_is_on_loopback_and_ray_writes_nothing_at_home(stopped):
    ends = {end.ip for each in stopped.sockets for end in (each.laddr, each.raddr) if end}
    assert ends
    assert all(ipaddress.ip_address(ip.removeprefix("::ffff:")).is_loopback for ip in ends)
    assert stopped.probe_files == [True]  # or it would have asked cloud metadata addresses
    assert not list(stopped.home.glob("*ray*"))


def test_a_shard_loads_no_torch(stopped):
    assert any("numpy" in path for path in stopped.shard_files)
    assert not any("libtorch" in path for path in stopped.shard_files)


def test_a_signal_saves_exits_1_and_leaves_no_process(stopped):
    assert stopped.status == 1
    assert re.search(r"Stopped by a signal, with [1-9]\d* updates saved", stopped.lines[-1])
    assert stopped.left == []


@pytest.mark.long
def test_resumed_with_other_counts_it_reaches_far_goals_that_random_does_not(stopped):
    budget = require_newest(stopped.out).learner.updates + 100
    changes = ["replay.shards=1", "learners.count=2", "ray.dashboard=false"]
    changes += [f"budget.updates={budget}", "evaluation.interim=0"]
    with closing(Child([str(stopped.out / "config.yaml"), *changes], stopped.out)) as child:
        child.require_success()
    evaluation = Run(stopped.out).evaluation
    assert evaluation["updates"] == budget
    assert farreach.evaluate(stopped.out) == evaluation  # though an actor played a part of it
    assert evaluation["bins"][-1]["low"] >= 2 * evaluation["train_radius"]
    assert evaluation["bins"][-1]["success"] >= evaluation["random_bins"][-1]["success"] + 0.5
