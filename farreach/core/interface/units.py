"""Measures the origin, unit and period of each coordinate from a few episodes.

Coordinates whose sizes are already alike and near 1 are left as they are.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

_USUAL = (1e-2, 1e2)  # spreads that need no other unit
_ALIKE_GOALS = 2.0  # the ratio up to which the coordinates of a goal are taken to share a unit
_ALIKE_SENSES = 16.0  # and those of an observation, which learners also standardise
_REMOTE = 64.0  # spreads between a coordinate and its origin, beyond which float32 loses too much
_JITTER = 1e-4  # in usual units: what a simulator's solver leaves in a body at rest
_SETTLING = 1e-2  # of the widest coordinate of starts and goals
_TURNS = (math.tau, 360.0, math.pi, 180.0, 1.0, 2.0)


@dataclass(frozen=True)
class Motion:
    """Coordinates over episodes that lie end to end."""

    values: NDArray[Any]  # (row, coordinate)
    stepped: NDArray[Any]  # marks the rows from which a step leads to the next row

    @cached_property
    def periods(self) -> NDArray[Any]:
        steps = np.where(self.stepped[:-1, None], np.diff(self.values, axis=0), np.nan)
        return np.array(list(map(_period, steps.T, self.values.T)))

    @cached_property
    def paces(self) -> NDArray[Any]:
        """The size of a step that moves each. Rests do not lower it, nor rare leaps raise it."""
        steps = shortest(np.diff(self.values, axis=0)[self.stepped[:-1]], self.periods)
        if not len(steps):
            return np.zeros(self.values.shape[1])
        sizes = np.minimum(np.abs(steps), np.quantile(np.abs(steps), 0.95, axis=0))
        paces: NDArray[Any] = (sizes**2).sum(axis=0) / sizes.sum(axis=0).clip(min=1e-300)
        return paces

    @property
    def starts(self) -> NDArray[Any]:
        rows: NDArray[Any] = self.values[~np.roll(self.stepped, 1)]
        return rows


def shortest(differences: NDArray[Any], periods: Any) -> NDArray[Any]:
    """The short way round, in each coordinate that has a period."""
    periods = np.asarray(periods)
    turns = np.round(differences / np.where(periods > 0, periods, np.inf))
    rest: NDArray[Any] = differences - periods * turns
    return rest


def spreads(values: NDArray[Any]) -> NDArray[Any]:
    """Standard deviations that a few diverged rows do not decide; 0 for mere rounding."""
    low, high = np.quantile(values, [0.02, 0.98], axis=0)
    found = np.where(high > low, values.clip(low, high).std(axis=0), values.std(axis=0))
    return np.where(found > 1e-13 * np.abs(high), found, 0.0)


def origins(values: NDArray[Any]) -> NDArray[Any]:
    centres, sizes = np.median(values, axis=0), spreads(values)
    return np.where(np.abs(centres) > _REMOTE * np.where(sizes > 0, sizes, 1), centres, 0.0)


def goal_units(achieved: Motion, desired: NDArray[Any], steps: int) -> NDArray[Any]:
    """Units in which the agent moves equally fast in every coordinate, or else equally far.

    `desired` has a row for each of `achieved`, and an episode has up to `steps`.
    """
    sizes = spreads(np.vstack([achieved.values, desired]))
    # A goal may hold a coordinate that no episode asks to change, as a pushed puck's height.
    wishes = desired[~np.roll(achieved.stepped, 1)]
    asked = (sizes > 0) & ~_at_rest(achieved.starts, wishes)
    asked &= (np.ptp(wishes, axis=0) > 0) | (steps * achieved.paces > sizes)
    if not asked.any():
        return np.ones(len(sizes))
    mobile = (4 * steps * achieved.paces > sizes)[asked].all()
    units = achieved.paces if mobile else sizes
    if units[asked].max() <= _ALIKE_GOALS * units[asked].min():
        units = np.ones(len(sizes))
    units = np.where(asked, units, np.maximum(units, np.median(units[asked])))
    size = math.sqrt(((sizes / units)[asked] ** 2).mean())
    return units if (units == 1).all() and _USUAL[0] <= size <= _USUAL[1] else units * size


def _at_rest(starts: NDArray[Any], wishes: NDArray[Any]) -> NDArray[Any]:
    """Marks the coordinates in which starts and goals differ only by how a body settles."""
    spans, level = np.ptp(np.vstack([starts, wishes]), axis=0), np.abs(wishes).max(axis=0)
    # If goals vary in it, it may be one in a large unit, unless it is a height within the scene.
    height = (spans < _JITTER) & (_REMOTE * spans < level) & (level < 10 * spans.max())
    still: NDArray[Any] = (spans <= _SETTLING * spans.max()) & (
        (np.ptp(wishes, axis=0) == 0) | height
    )
    return still


def sense_units(seen: Motion, known: NDArray[Any], least_goal_unit: float) -> NDArray[Any]:
    """For an observation. `known` holds the units of the goal's own coordinates, and else NaN."""
    sizes, free = spreads(seen.values), np.isnan(known)
    live = sizes > _JITTER * min(1.0, least_goal_unit)
    live |= (sizes > 0) & (spreads(seen.starts) > 0.1 * sizes)
    units = np.where(free, 1.0, known)
    if len(found := (sizes / units)[live]):
        usual = _USUAL[0] <= found.min() and found.max() <= _USUAL[1]
        if not usual or found.max() > _ALIKE_SENSES * found.min():
            return np.where(free & live, sizes, units)
    return units


def _period(steps: NDArray[Any], values: NDArray[Any]) -> float:
    """0 unless the coordinate leaps only from one end of its range to the other, in mid-motion.

    `steps` is NaN between episodes.
    """
    sizes, span = np.abs(steps), float(np.ptp(values))
    leaps, small = sizes > 0.65 * span, (sizes > 0) & (sizes <= 0.35 * span)
    between = (sizes > 0.35 * span) & ~leaps
    if not leaps.any() or between.any() or small.sum() < 3 * leaps.sum():
        return 0.0
    before = np.roll(steps, 1)[leaps]
    onward = (before * steps[leaps] < 0) & np.roll(small, 1)[leaps]
    if 2 * onward.sum() < np.isfinite(before).sum() or not onward.any():
        return 0.0
    if span - sizes[leaps].min() > 1.5 * sizes[small].max():
        return 0.0
    found = max(span, float(np.median((sizes[leaps] + np.abs(before))[onward])))
    turn = next((at for at in _TURNS if span <= 1.0001 * at <= 1.05 * found <= 1.1 * at), found)
    # A speed with one spike leaps too. An angle goes all the way round, or is of a usual unit.
    return turn if turn in _TURNS[:2] or np.histogram(values, 8)[0].all() else 0.0
