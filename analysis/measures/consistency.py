"""Whether a learned distance agrees with itself, and how far apart its training pairs were."""

from typing import TypedDict

import numpy as np

from farreach.core.task import Array

_ROUNDING = 1e-4  # of the largest distance: float32 alone breaks no triangle by more
_BARS = 20


class Separation(TypedDict):
    count: int
    median: float
    p90: float
    p99: float
    longest: float
    beyond_radius: float | None
    edges: list[float]
    shares: list[float]


def bellman_error(here: Array, there: Array, arrived: Array, discount: float) -> float | None:
    """The mean of `KL((1 − γ)·[s′ = g] + γ·p(g | s′) ‖ p(g | s))`, with `p ∝ exp(−d)` over goals.

    Each array is (transition, goal): distances from s, distances from s′, and whether s′ is at g.
    Goals that s′ is at share the first term, and a target without one is the second term alone.
    """
    if not _informative(here):
        return None
    hit = arrived / np.maximum(arrived.sum(axis=1, keepdims=True), 1)
    target = (1 - discount) * hit + discount * np.exp(_log_chances(there))
    target /= target.sum(axis=1, keepdims=True)
    log_target = np.log(target, where=target > 0, out=np.zeros_like(target))
    return float((target * (log_target - _log_chances(here))).sum(axis=1).mean())


def triangle_violations(table: Array) -> float | None:
    """The share of triples of different rows with `d(s, g) > d(s, w) + d(w, g)`."""
    if len(table) < 3 or not _informative(table):
        return None
    start, via, goal = np.indices((len(table),) * 3, sparse=True)
    excess = table[start, goal] - table[start, via] - table[via, goal]
    different = (start != via) & (via != goal) & (start != goal)
    return float((excess[different] > _ROUNDING * np.abs(table).max()).mean())


def separation(distances: Array, radius: float | None) -> Separation | None:
    """A summary of the true distances of pairs, leaving out any that has none."""
    distances = distances[np.isfinite(distances)]
    if not len(distances):
        return None
    median, p90, p99, longest = np.quantile(distances, [0.5, 0.9, 0.99, 1]).tolist()
    if (distances % 1).any():
        edges = np.linspace(0, longest, _BARS + 1)
    else:  # steps, of which each bar must hold as many values as the next
        width = longest // _BARS + 1
        edges = np.arange(0, longest + width + 1, width) - 0.5
    return {
        "count": len(distances),
        "median": median,
        "p90": p90,
        "p99": p99,
        "longest": longest,
        "beyond_radius": None if radius is None else float((distances > radius).mean()),
        "edges": edges.tolist(),
        "shares": (np.histogram(distances, edges)[0] / len(distances)).tolist(),
    }


def _informative(table: Array) -> bool:
    """A policy that has learned no distance gives the same one everywhere."""
    return bool(np.isfinite(table).all() and np.ptp(table) > 0)


def _log_chances(distances: Array) -> Array:
    logits = distances.min(axis=1, keepdims=True) - distances.astype(np.float64)
    chances: Array = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
    return chances
