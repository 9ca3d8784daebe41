"""Chooses episodes by the seeds of their resets, since the environment draws starts and goals."""

import math
from dataclasses import dataclass

import numpy as np

from farreach.core.errors import InputError
from farreach.core.task import Array, Pairs
from farreach.envs.gym.instances import Instance, Stock
from farreach.envs.gym.simulation import ATTEMPTS, Rules

NEAR_SURVEY = 200  # resets by which a training radius is judged
_BINS = 4  # at most, without a training radius
_RAREST = 0.02  # the least share of resets that makes a bin, or the goals of training
_REJECTIONS = 5_000  # for one pair; at that share, a fault and never chance


@dataclass(frozen=True)
class Starts:
    name: str
    stock: Stock
    rules: Rules
    limit: int  # steps

    def draw(
        self, rng: np.random.Generator, count: int, first_turn: int, low: float, high: float
    ) -> Pairs:
        """Pairs at a distance in (low, high]. They take the reset options in turn."""
        rows = []
        with self.stock.lent() as (instance,):
            for turn in range(first_turn, first_turn + count):
                rows.append(self._within(instance, rng, turn, low, high))
        starts, distances = map(np.array, zip(*rows, strict=True))
        return Pairs(starts, starts, distances, np.full(count, self.limit))

    def _within(
        self, instance: Instance, rng: np.random.Generator, turn: int, low: float, high: float
    ) -> tuple[tuple[int, int], float]:
        for rejected in range(_REJECTIONS):  # an option may give no such goal at all
            option = (turn + rejected) % len(self.rules.options)
            seed, distance = self._start(instance, rng, option)
            if low < distance <= high:
                return (seed, option), distance
        raise InputError(
            f"{_REJECTIONS:,} resets of {self.name} in a row gave no goal at a distance from "
            f"{low:g} to {high:g}. Unset task.train_radius."
        )

    def _start(self, instance: Instance, rng: np.random.Generator, turn: int) -> tuple[int, float]:
        """The seed of a reset that does not begin at its goal, and the distance to that."""
        for _ in range(ATTEMPTS):
            seed = int(rng.integers(2**31))
            distance, reached = self.rules.judge(*self.rules.begin(instance, seed, turn))
            if not 0 <= distance < math.inf:
                raise InputError(
                    f"A start of {self.name} is at a distance of {distance} from its goal. "
                    "Goals must be finite, and task.distance finite and never negative."
                )
            if distance and not reached:
                return seed, distance
        raise InputError(
            f"{self.name} began at its goal in {ATTEMPTS} resets in a row. "
            "Check its `reset`, task.distance and task.success_radius."
        )


def natural_edges(distances: Array) -> tuple[float, ...]:
    """Powers of two that hold the distances, with some in the first bin."""
    least, top = np.ceil(np.log2(np.quantile(distances, [0.1, 1]))).astype(int).tolist()
    return (0.0, *(2.0**power for power in range(max(least, top - _BINS + 1), top + 1)))


def edges_beyond(name: str, radius: float, distances: Array) -> tuple[float, ...]:
    """The radius and its doublings. A bin that resets seldom fill joins the next, if any."""
    edges, high = [0.0], radius
    while high == radius or high / 2 < distances.max():
        if np.mean((edges[-1] < distances) & (distances <= high)) >= _RAREST:
            edges.append(high)
        high *= 2
    if edges[1] != radius or len(edges) < 3:
        near, (least, most) = (distances <= radius).sum(), np.quantile(distances, [0.05, 0.95])
        remedy = f"Choose one from {least:.3g} to {most:.3g}" if least < 0.9 * most else "Unset it"
        raise InputError(
            f"task.train_radius={radius:g} needs goals on both sides of it, but {near} of "
            f"{len(distances)} resets of {name} gave one within it. {remedy}, or make the "
            "environment's `reset` draw both near and far goals."
        )
    return tuple(edges)
