"""The distances of "Invariance to Planning in Goal-Conditioned RL", exactly, on finite spaces.

docs/methods/theory.md says which of the paper's claims hold for them.
"""

import numpy as np
from numpy.typing import ArrayLike

from farreach.core.errors import InputError
from farreach.core.task import Array


def path_relaxation(distances: ArrayLike) -> Array:
    """The fixed point of `d(s, g) ← min_w d(s, w) + d(w, g)`, with `d(s, s) = 0`.

    `distances` is square, as (from, to), with infinity where nothing is known. The result is the
    largest table below it that obeys the triangle inequality.
    """
    table = _distances(distances)
    np.fill_diagonal(table, 0)
    detour = np.empty_like(table)
    for via in np.flatnonzero(np.isfinite(table).sum(axis=1) > 1):  # those that lead anywhere
        np.minimum(table, np.add(table[:, via, None], table[via], out=detour), out=table)
    return table


def successor_distance(transitions: ArrayLike, discount: float, *, actions: bool = False) -> Array:
    """`min_π log p_γ(g | g) / p_γ(g | s)`, as (state, goal), in nats. Infinite if out of reach.

    `transitions` holds probabilities as (state, action, next state). With `actions`, the first
    action is given and the result is (state, action, goal). It is 0 where the state is the goal.
    """
    chances = _distributions(transitions, "transitions")
    if chances.ndim != 3 or len(chances) != chances.shape[2] or not chances.size:
        raise InputError(f"transitions must be (state, action, next state), not {chances.shape}.")
    if not 0 < discount < 1:
        raise InputError(f"The discount must be above 0 and below 1, not {discount}.")
    # The ratio is 1 / E[γ^T], for the time T of first arrival, so value iteration finds its least.
    at_goal = np.eye(len(chances), dtype=bool)[:, None]
    previous, values = np.zeros(()), at_goal[:, 0].astype(float)
    while (values - previous > 1e-14 * values).any():
        by_action = np.where(at_goal, 1.0, discount * chances @ values)
        previous, values = values, by_action.max(axis=1)
    with np.errstate(divide="ignore"):
        return np.abs(np.log(by_action if actions else values))


def distribution_distance(distances: ArrayLike, source: ArrayLike, target: ArrayLike) -> Array:
    """The quasimetric over distributions, `E d(l, m) · (1 − Σ √(source · target))`.

    `source` and `target` hold probabilities as (..., state), and broadcast. Despite its name it
    can break the triangle inequality.
    """
    table = _distances(distances)
    first, second = _distributions(source, "source"), _distributions(target, "target")
    if not first.shape[-1] == second.shape[-1] == len(table):
        raise InputError(f"source and target must each have {len(table)} states, as distances has.")
    finite = np.isfinite(table)
    expected = (first @ np.where(finite, table, 0) * second).sum(axis=-1)
    endless = (first @ ~finite * second).any(axis=-1)
    # The same as 1 − Σ √(source · target), but exactly 0 between equal distributions.
    apart = np.square(np.sqrt(first) - np.sqrt(second)).sum(axis=-1) / 2
    result: Array = np.where(endless & (apart > 0), np.inf, expected * apart)[()]
    return result


def _distances(given: ArrayLike) -> Array:
    table = np.array(given, dtype=float)
    if table.ndim != 2 or table.shape[0] != table.shape[1]:
        raise InputError(f"distances must be a square table, not of shape {table.shape}.")
    if not (table >= 0).all():
        raise InputError("distances holds a negative number or NaN. Write inf for an unknown one.")
    return table


def _distributions(given: ArrayLike, name: str) -> Array:
    chances = np.array(given, dtype=float, ndmin=1)
    totals = chances.sum(axis=-1, keepdims=True)
    if not (chances >= 0).all() or not np.allclose(totals, 1):
        raise InputError(f"{name} must hold probabilities that sum to 1 along the last axis.")
    normalised: Array = chances / totals
    return normalised
