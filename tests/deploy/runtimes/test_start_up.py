"""Failures to start or to reach Ray and Redis, and what Ray's workers see of the GPUs."""

import os
import subprocess
import sys

import pytest

from farreach.core.errors import RunError
from farreach.deploy.runtimes.private_ray import free_port
from tests.command_line import command
from tests.tiny import MAZE, words

pytestmark = pytest.mark.slow

SEEN = """
import os
from functools import partial
from farreach.deploy.runtimes.private_ray import private_ray

with private_ray(cpus=1, gpus=1, dashboard=False) as environment:
    from farreach.deploy.runtimes.ray_runtime import RayRuntime
    from farreach.deploy.runtimes.runtime import Demand

    demands = [Demand("actor", 1, 1, 0, 1), Demand("learner", 1, 1, 1, 1)]
    runtime = RayRuntime(demands, 60, environment, private=True)
    for demand in demands:
        worker = runtime.launch(demand.role, 0, demand)
        runtime.result(runtime.start(worker, lambda: os))
        seen = runtime.result(runtime.call(worker, "getenv", "CUDA_VISIBLE_DEVICES"))
        print(f"{demand.role} sees [{seen}]")
"""


def python(*arguments, **variables):
    given = [sys.executable, *map(str, arguments)]
    return subprocess.run(given, env=os.environ | variables, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("keys", "variables", "cause", "remedy"),
    [
        ({}, {"RAY_OVERRIDE_RESOURCES": "{"}, "Ray did not start", "runtime=inline"),
        ({"ray.address": "127.0.0.1:{port}"}, {}, "Connection refused", "`ray start`"),
    ],
)
def test_a_failure_is_one_message(tmp_path, keys, variables, cause, remedy):
    keys = MAZE | {"runtime": "ray", "ray.shared_directory": True} | keys
    given = [word.replace("{port}", str(free_port())) for word in words(keys)]
    done = python("-m", "farreach", "train", "point-maze", *given, "--out", tmp_path, **variables)
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    last = done.stderr.splitlines()[-1]
    assert last.startswith("farreach: ")
    assert cause in last
    assert remedy in last


def test_a_redis_that_is_away_is_one_message(tmp_path):
    url = f"redis://127.0.0.1:{free_port()}/0"
    keys = MAZE | {"replay.redis_url": url, "supervision.redis_seconds": 1}
    status, _, said = command("train", "point-maze", *words(keys), "--out", tmp_path)
    (line,) = said.splitlines()
    assert status == 2
    assert all(part in line for part in (url, "Connection refused", "when it is back"))


def test_a_benchmarks_redis_that_cannot_start_says_why(start_redis):
    with pytest.raises(RunError, match=r"did not start: .*memory value.*redis\.log"):
        start_redis("--maxmemory", "plenty")


@pytest.mark.long
def test_only_a_worker_that_reserves_a_gpu_sees_one():
    done = python("-c", SEEN, CUDA_VISIBLE_DEVICES="3")
    assert "actor sees []" in done.stdout, done.stderr
    assert "learner sees [3]" in done.stdout
