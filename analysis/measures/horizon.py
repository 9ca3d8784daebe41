"""Success by distance, eta and Reach, from "Invariance to Planning in Goal-Conditioned RL"."""

import math
from collections.abc import Sequence
from itertools import combinations, pairwise
from typing import TypedDict

from farreach.analysis.measures.intervals import wilson
from farreach.core.task import Array


class Bin(TypedDict):
    split: str
    low: float
    high: float
    episodes: int
    successes: int
    success: float | None
    interval: list[float] | None


class Doubling(TypedDict):
    split: str
    near: float  # the upper edges of the two bins
    far: float
    eta: float | None


class Invariance(TypedDict):
    low: float  # the pairs' distances are in (low, high]
    high: float
    episodes: int
    direct: float
    waypoints: float
    ratio: float | None


def success_by_distance(
    split: str, edges: Sequence[float], distance: Array, success: Array
) -> list[Bin]:
    """One bin for each (low, high] between the edges. `success` has shape (domains, pairs).

    An interval counts each pair once, since domains that share a pair tend to share its outcome.
    """
    bins: list[Bin] = []
    for low, high in pairwise(map(float, edges)):
        inside = success[:, (low < distance) & (distance <= high)]
        episodes, successes = inside.size, int(inside.sum())
        bins.append(
            {
                "split": split,
                "low": low,
                "high": high,
                "episodes": episodes,
                "successes": successes,
                "success": successes / episodes if episodes else None,
                "interval": wilson(successes / len(inside), inside.shape[1]),
            }
        )
    return bins


def doublings(bins: Sequence[Bin]) -> list[Doubling]:
    """success(2c) / success(c) for each two bins of one split that are a doubling apart."""
    found: list[Doubling] = []
    for near, far in combinations(bins, 2):
        # The task's longest path may cut the last bin short, so its lower edge decides.
        cut_short = far is bins[-1] and far["low"] == near["high"] == 2 * near["low"]
        if cut_short or math.isclose(far["high"], 2 * near["high"]):
            before, after = near["success"], far["success"]
            eta = after / before if before and after is not None else None
            found.append(
                {"split": near["split"], "near": near["high"], "far": far["high"], "eta": eta}
            )
    return found


def mean_eta(steps: Sequence[Doubling]) -> float | None:
    """The geometric mean of the doublings that are defined."""
    ratios = [step["eta"] for step in steps if step["eta"] is not None]
    return math.pow(math.prod(ratios), 1 / len(ratios)) if ratios else None


def invariance(low: float, high: float, direct: Array, guided: Array) -> Invariance:
    """Success aimed at the goal over success aimed at midpoints, on the same pairs."""
    alone, helped = float(direct.mean()), float(guided.mean())
    return {
        "low": low,
        "high": high,
        "episodes": len(direct),
        "direct": alone,
        "waypoints": helped,
        "ratio": alone / helped if helped else None,
    }


def reach(eta: float) -> float:
    """1 + η + 2η² + 4η³ + ..., which is infinite from η = ½."""
    return 1 + eta / (1 - 2 * eta) if eta < 0.5 else math.inf
