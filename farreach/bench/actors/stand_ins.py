"""What the driver spends on many actors, which here only take tickets and send receipts.

The coordinator is the real one, and each of its calls is a real Ray call. But no machine at hand
holds a process for each actor, so every worker is a seat in one process, which sleeps for as long
as the work would take.
"""

import asyncio
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import ray

from farreach.config.load import load_experiment
from farreach.core import machine
from farreach.core.policy import Snapshot
from farreach.core.rollout import Grant
from farreach.deploy.monitoring.status import Status
from farreach.deploy.runtimes.demands import plan_demands
from farreach.deploy.runtimes.private_ray import private_ray
from farreach.deploy.runtimes.ray_runtime import RayRuntime
from farreach.deploy.runtimes.ray_worker import Handle
from farreach.deploy.runtimes.runtime import Demand
from farreach.deploy.training.coordinator import Coordinator
from farreach.deploy.training.pacing.pace import Effort
from farreach.deploy.training.plan import Plan, make_plan
from farreach.deploy.training.roles import Receipt
from farreach.deploy.training.run_writer import RunWriter
from farreach.learners.base.learner import Learner, Progress
from farreach.replay.limiter import RateLimiter
from farreach.replay.log.records import Contents
from farreach.replay.shard import Level
from farreach.rundir.results import Row, row

STEPS_A_SECOND = 2200  # of a real actor on `reach`
BLOCK_SECONDS = 0.6  # between two snapshots
SETTLE_SECONDS = 10.0
_KEYS = {"replay.shards": 16, "replay.capacity": 10**6, "budget.updates": 10**9}
_KEYS |= {"evaluation.interim": 0, "checkpoints.seconds": 10**6}


class _Seats:
    def __init__(self, snapshot: Snapshot, episodes: int, steps: int) -> None:
        self._snapshot, self._learning = snapshot, asyncio.Lock()
        self._seconds = steps / STEPS_A_SECOND
        effort = Effort(self._seconds, self._seconds, 0.0)
        self._receipt = (0, 0, episodes, steps), effort

    async def ping(self) -> tuple[str, str, int]:
        return "stand-in", "127.0.0.1", os.getpid()

    async def call(self, method: str, *arguments: Any) -> Any:
        if method == "collect":
            grants: Sequence[Grant] = arguments[0]
            await asyncio.sleep(self._seconds * len(grants))
            counts, effort = self._receipt
            return [Receipt(*counts, Level(0, 0.0), Effort(*effort)) for _ in grants]
        if method == "train":
            async with self._learning:
                await asyncio.sleep(BLOCK_SECONDS)
            snapshot = replace(self._snapshot, version=arguments[0])
            return Progress(arguments[0], {}, snapshot, 0.0, False, BLOCK_SECONDS)
        return {"join": self._snapshot, "level": Level(0, 0.0)}.get(method)


class _Runtime(RayRuntime):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan_demands(plan, gpus=False), patience=10, private=True)
        # As large as real weights, but one array, which the one process unpacks sooner.
        size = sum(each.nbytes for each in Learner(plan.recipe).snapshot().weights.values())
        snapshot = Snapshot(0, {"weights": np.zeros(size, np.uint8)})
        seats: Any = ray.remote(_Seats).options(max_concurrency=10**4)
        episodes = plan.experiment.config.actors.simulations
        self._seats = seats.remote(snapshot, episodes, plan.rollout_steps)
        ray.get(self._seats.ping.remote())

    def launch(self, name: str, incarnation: int, demand: Demand) -> Handle:
        return Handle(name, self._seats)

    def start(self, handle: Handle, build: Callable[[], object]) -> Any:
        return handle.call("start")

    def kill(self, handle: Handle) -> None:
        pass


class _Unlimited(RateLimiter):
    def may_learn(self, steps: int, updates: int) -> bool:
        return True

    def may_collect(self, steps: int, updates: int) -> bool:
        return True


class _NoLog:
    """Stand-ins store nothing, so all that they acknowledge counts as trimmed."""

    def admit(self, shard: int, incarnation: int) -> None:
        pass

    def contents(self) -> Contents:
        return Contents([], 2**62)


def measure(counts: Sequence[int], repeats: int, seconds: float, out: Path) -> Iterator[Row]:
    with private_ray(machine.usable_cpus(), 0, dashboard=False):
        for count in counts:
            plan = make_plan(load_experiment("reach", _KEYS | {"actors.count": count}))
            marks = _watch(plan, repeats, seconds, out / f"actors-{count}")
            spans = [
                [after - before for before, after in zip(*marks[at : at + 2], strict=True)]
                for at in range(repeats)
            ]
            rollouts = [steps / plan.rollout_steps / wall for wall, _, steps in spans]
            most = count * STEPS_A_SECOND / plan.rollout_steps
            yield row("stand-ins", "driver_cores", [cpu / wall for wall, cpu, _ in spans], count)
            yield row("stand-ins", "rollouts_per_second", rollouts, count)
            yield row("stand-ins", "busy_share", [each / most for each in rollouts], count)


def _watch(plan: Plan, repeats: int, seconds: float, out: Path) -> list[tuple[float, float, int]]:
    """The time, the process's CPU time and the steps, at the edges of each window."""
    config, marks = plan.experiment.config, list[tuple[float, float, int]]()
    out.mkdir()
    with closing(RunWriter(out, plan.experiment, resume=False)) as writer:
        writer.begin()
        status, began = Status(writer.name, writer.id, config.budget.updates), 0.0

        def over() -> bool:
            nonlocal began
            if status.tally.env_steps < 2 * config.actors.most * plan.rollout_steps:
                began = status.tally.seconds + SETTLE_SECONDS  # once each has had its first call
            elif status.tally.seconds > began + seconds * len(marks):
                marks.append((time.monotonic(), time.process_time(), status.tally.env_steps))
            if len(marks) > repeats:
                status.finished = True  # with no last checkpoint
            return status.finished

        log: Any = _NoLog()
        limiter = _Unlimited(0, 0, config.budget.updates, config.learners.block)
        Coordinator(plan, _Runtime(plan), writer, log, limiter, status, None).run(over)
    return marks
