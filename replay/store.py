"""A ring of whole episodes in preallocated arrays."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from farreach.core.rollout import Rollout
from farreach.core.task import Array, TaskSpec


@dataclass(frozen=True)
class Extent:
    """Where a rollout lies: one block of `rows` for each of its domains, from `start` on."""

    start: int  # counted from the first row ever written; its place is this modulo the capacity
    rows: int
    steps: int  # in one block
    episodes: int
    domains: tuple[int, ...]

    @property
    def end(self) -> int:
        return self.start + self.rows * len(self.domains)


def _layout(spec: TaskSpec) -> dict[str, tuple[tuple[int, ...], Any]]:
    layout: dict[str, tuple[tuple[int, ...], Any]] = {
        "observation": (spec.observation_shape, np.uint8 if spec.pixels else np.float32),
        "action": ((), np.int64) if spec.discrete else ((spec.action_size,), np.float32),
        "left": ((), np.int32),
        "terminated": ((), np.bool_),
        "domain": ((), np.int16),
    }
    if spec.goal_shape is not None:
        layout["achieved"] = (spec.goal_shape, np.float32)
    return layout


def row_bytes(spec: TaskSpec) -> int:
    sizes = (math.prod(shape) * np.dtype(kind).itemsize for shape, kind in _layout(spec).values())
    return sum(sizes)


class EpisodeStore:
    """An episode of T steps takes T + 2 rows: its states, and then the goal that it aimed at.

    The column `left` counts T, ..., 0 over the states and is -1 at the goal. So a row is a
    transition if `left` > 0, and no look ahead of at most `left` rows leaves its episode.
    """

    def __init__(self, spec: TaskSpec, capacity: int) -> None:
        self.capacity = capacity
        self.columns: dict[str, Array] = {
            name: np.zeros((capacity, *shape), kind)
            for name, (shape, kind) in _layout(spec).items()
        }
        self.columns.setdefault("achieved", self.columns["observation"])
        self.extents: dict[int, Extent] = {}  # by ticket, oldest first
        self.head = self.tail = 0
        self.steps = self.states = 0

    def add(self, rollout: Rollout) -> dict[int, Extent]:
        """Store it, and return the oldest rollouts, which made room, by ticket."""
        lengths, steps = rollout.lengths, len(rollout.action)
        rows = steps + 2 * len(lengths)
        extent = Extent(self.tail, rows, steps, len(lengths), tuple(rollout.domains.tolist()))
        if extent.end - extent.start > self.capacity:
            raise ValueError(f"a rollout of {rows * rollout.views} rows overflows {self.capacity}")
        evicted = {}
        while extent.end - self.head > self.capacity:
            ticket = next(iter(self.extents))
            oldest = evicted[ticket] = self.extents.pop(ticket)
            self.head = oldest.end
            self._count(oldest, -1)

        goal_rows = np.cumsum(lengths + 2) - 1
        left = np.repeat(goal_rows, lengths + 2) - np.arange(rows) - 1
        at = self.places(extent).reshape(rollout.views, rows)
        self.columns["left"][at] = left
        self.columns["domain"][at] = rollout.domains[:, None]
        self.columns["action"][at[:, left > 0]] = rollout.action
        self.columns["terminated"][at] = False
        self.columns["terminated"][at[:, left == 1]] = rollout.terminated
        self.columns["observation"][at[:, left >= 0]] = rollout.observation
        if rollout.achieved is not None:
            self.columns["achieved"][at[:, left >= 0]] = rollout.achieved
        self.columns["achieved"][at[:, goal_rows]] = rollout.desired
        if rollout.state is not None:
            if "state" not in self.columns:  # a `TaskSpec` does not tell even its shape
                self.columns["state"] = np.zeros((self.capacity, rollout.state.shape[2]), "f4")
            self.columns["state"][at[:, left >= 0]] = rollout.state

        self.extents[rollout.ticket] = extent
        self.tail = extent.end
        self._count(extent, +1)
        return evicted

    def places(self, extent: Extent) -> Array:
        return np.arange(extent.start, extent.end) % self.capacity

    def _count(self, extent: Extent, sign: int) -> None:
        self.steps += sign * len(extent.domains) * extent.steps
        self.states += sign * len(extent.domains) * (extent.steps + extent.episodes)
