"""Relabelled batches a second from a million transitions of the point maze's shapes."""

import itertools
from collections.abc import Callable

import numpy as np
import torch

from farreach.bench.replay import BATCH, BLOCK, STEPS, filled
from farreach.bench.speed import sb3
from farreach.bench.speed.turns import OURS, Effort, compare, timed
from farreach.core.batches import Order, Request
from farreach.rundir.results import Row

TRANSITIONS = 1_000_000
SLICE = 8  # steps


def measure(effort: Effort, transitions: int = TRANSITIONS) -> list[Row]:
    episodes = transitions // STEPS
    rng = np.random.default_rng(effort.seed)
    states = rng.random((episodes, STEPS + 1, 2), np.float32)
    actions = rng.random((episodes, STEPS, 2), np.float32)
    works = {
        OURS: _ours(transitions),
        "sb3": sb3.sampler(states, actions, BATCH),
        "torchrl": slice_sampler(torch.from_numpy(states), torch.from_numpy(actions)),
    }
    sides = {side: timed(work, effort.seconds) for side, work in works.items()}
    return compare("replay", "batches_per_cpu_second", sides, effort.repeats)


def _ours(transitions: int) -> Callable[[], int]:
    """As a learner fetches: a block of batches in one order, through the client."""
    replay, seeds = filled(transitions), itertools.count()
    fields = (
        "observation",
        "action",
        "next_observation",
        "terminated",
        "future_achieved",
        "desired",
    )
    requests = {"steps": Request(BATCH, fields)}  # type: ignore[arg-type]

    def work() -> int:
        for values in replay.fetch(Order(requests, BLOCK, next(seeds)))["steps"].values():
            torch.from_numpy(values)
        return BLOCK

    return work


def slice_sampler(states: torch.Tensor, actions: torch.Tensor) -> Callable[[], int]:
    """TorchRL's, with cached boundaries. Every row of a slice is used, and aims at its end.

    That is the cheapest way to a relabelled batch, whose rows are then not independent.
    """
    from tensordict import TensorDict
    from torchrl.data import LazyTensorStorage, ReplayBuffer, SliceSampler

    done = torch.zeros(*actions.shape[:2], 1, dtype=torch.bool)
    done[:, -1] = True
    following = {"observation": states[:, 1:], "done": done}
    columns = {"observation": states[:, :-1], "action": actions, "next": following}
    steps = TensorDict(columns, actions.shape[:2]).reshape(-1)
    buffer = ReplayBuffer(
        storage=LazyTensorStorage(len(steps)),
        sampler=SliceSampler(slice_len=SLICE, end_key=("next", "done"), cache_values=True),
        batch_size=BATCH,
    )
    buffer.extend(steps)

    def work() -> int:
        ends = buffer.sample()["next", "observation"][SLICE - 1 :: SLICE]
        ends.repeat_interleave(SLICE, dim=0)
        return 1

    return work
