"""How the cost of sampling grows with the size of a shard."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from farreach.core.batches import Order, Request
from farreach.core.rollout import Rollout
from farreach.core.staging import Stage
from farreach.core.task import TaskSpec
from farreach.replay.client import LocalLinks, ReplayClient
from farreach.replay.log.file_log import FileLog
from farreach.replay.shard import Shard
from farreach.rundir.results import Row, row

SIZES = (100_000, 10_000_000)
STEPS, EPISODES = 40, 500
BATCH, BLOCK = 256, 50
REPEATS, FETCHES = 9, 40
_FIELDS = ("observation", "action", "next_observation", "future_observation")


def filled(transitions: int) -> ReplayClient:
    """A shard of the point maze's shapes, which has wrapped around."""
    rng = np.random.default_rng(0)
    rollout = Rollout(
        *(0, 0, 0, 0),
        domains=np.zeros(1, int),
        lengths=np.full(EPISODES, STEPS),
        action=rng.random((EPISODES * STEPS, 2), np.float32),
        observation=rng.random((1, EPISODES * (STEPS + 1), 2), np.float32),
        achieved=None,
        desired=rng.random((1, EPISODES, 2), np.float32),
        terminated=np.zeros((1, EPISODES), bool),
    )
    spec, rows = TaskSpec((2,), None, False, 2, STEPS), transitions // STEPS * (STEPS + 2)
    with tempfile.TemporaryDirectory() as folder:
        shard = Shard(spec, rows, FileLog(Path(folder, "log"), Stage(Path(folder))).admit(0, 0))
        for ticket in range(transitions // rollout.steps + 2):
            shard.insert(replace(rollout, ticket=ticket))
    return ReplayClient(LocalLinks({0: shard}), domains=1)


def measure() -> list[Row]:
    """Both sizes in turn, so that they share the machine's moods."""
    clients = [filled(size) for size in SIZES]
    request = Request(BATCH, _FIELDS)  # type: ignore[arg-type]
    rates: list[list[float]] = [[] for _ in SIZES]
    for repeat in range(REPEATS):
        for client, own in zip(clients, rates, strict=True):
            began = time.process_time()
            for fetch in range(FETCHES):
                client.fetch(Order({"steps": request}, BLOCK, repeat * FETCHES + fetch))
            own.append(FETCHES * BLOCK / (time.process_time() - began))
    rows = [
        row("replay", "batches_per_cpu_second", own, size)
        for size, own in zip(SIZES, rates, strict=True)
    ]
    ratios = [small / large for small, large in zip(*rates, strict=True)]
    return [*rows, row("replay", "cost_ratio", ratios, SIZES[-1])]
