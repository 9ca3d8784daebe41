"""How long a loaded policy takes over one state, while every core has other work."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from farreach.core import machine
from farreach.rundir.results import Row, row
from farreach.trained.loading import TrainedPolicy, load, restore

REPEATS = 5
# It ends with its parent too, however that ends.
_SPIN = "import os; parent = os.getppid(); print(flush=True)\nwhile os.getppid() == parent: pass"


def measure(run: Path, calls: int, trust_code: bool = False) -> list[Row]:
    """Wall time, with torch's threads as the process has them."""
    policy = load(run, trust_code=trust_code)
    agent, checkpoint = restore(run, trust_code)
    in_torch = TrainedPolicy(agent, checkpoint.spec)
    seen, goals = policy.observation_space, policy.goal_space
    seen.seed(0)
    goals.seed(1)
    pairs = [(seen.sample(), goals.sample()) for _ in range(calls)]
    with _busy(cores := machine.usable_cpus()):
        rows = [row("act", "first_call_ms", [_milliseconds(partial(policy.act, *pairs[0]))], cores)]
        for name, act, some in (
            ("act", policy.act, pairs),
            ("act in torch", in_torch.act, pairs[: calls // 10 + 1]),
        ):
            times = [[_milliseconds(partial(act, *pair)) for pair in some] for _ in range(REPEATS)]
            for metric, share in (("median_ms", 0.5), ("p99_ms", 0.99)):
                rows.append(row(name, metric, np.quantile(times, share, axis=1).tolist(), cores))
    return rows


def _milliseconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - start)


@contextmanager
def _busy(cores: int) -> Iterator[None]:
    with ExitStack() as stack:
        for _ in range(cores):
            spinner = subprocess.Popen([sys.executable, "-Ic", _SPIN], stdout=subprocess.PIPE)
            stack.enter_context(spinner)
            stack.callback(spinner.kill)
            assert spinner.stdout is not None
            spinner.stdout.readline()
        yield
