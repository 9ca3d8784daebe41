"""Success by distance, eta and Reach, from "Invariance to Planning in Goal-Conditioned RL"."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations, pairwise
from typing import Any, TypedDict

import numpy as np

from farreach.analysis.measures.intervals import wilson
from farreach.core.task import Array

SOLVED = 0.95  # the success at which a distance counts as always reached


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

    `distance` has that shape too, or one value a pair.
    An interval counts each pair once, since domains that share a pair tend to share its outcome.
    """
    bins: list[Bin] = []
    for low, high in pairwise(map(float, edges)):
        inside = success[np.broadcast_to((low < distance) & (distance <= high), success.shape)]
        episodes, successes = inside.size, int(inside.sum())
        bins.append(
            {
                "split": split,
                "low": low,
                "high": high,
                "episodes": episodes,
                "successes": successes,
                "success": successes / episodes if episodes else None,
                "interval": wilson(successes / len(success), episodes / len(success)),
            }
        )
    return bins


def doublings(bins: Sequence[Bin]) -> list[Doubling]:
    """success(2c) / success(c) for each two bins of one split that are a doubling apart.

    With no success at c it is 0, so that a failure counts. Only an empty bin leaves it undefined.
    """
    found: list[Doubling] = []
    for near, far in combinations(bins, 2):
        # The task's longest path may cut the last bin short, so its lower edge decides.
        cut_short = far is bins[-1] and far["low"] == near["high"] == 2 * near["low"]
        if cut_short or math.isclose(far["high"], 2 * near["high"]):
            before, after = near["success"], far["success"]
            eta = None
            if before is not None and after is not None:
                eta = after / before if before else 0.0
            found.append(
                {"split": near["split"], "near": near["high"], "far": far["high"], "eta": eta}
            )
    return found


def mean_eta(steps: Sequence[Doubling]) -> float | None:
    """The geometric mean of the doublings that were measured."""
    ratios = [step["eta"] for step in steps if step["eta"] is not None]
    return math.pow(math.prod(ratios), 1 / len(ratios)) if ratios else None


def generalisation(evaluation: Mapping[str, Any]) -> dict[str, Any]:
    """The fields `doublings`, `eta`, `reach` and `reach_unbounded`, from an evaluation's `bins`.

    Readers call this too, so that results stored by any release are judged by one rule.
    """
    splits: dict[str, list[Bin]] = {"train": []}
    for bin in evaluation["bins"]:
        splits.setdefault(bin["split"], []).append(bin)
    steps = {split: doublings(bins) for split, bins in splits.items()}
    eta = mean_eta(steps["train"])
    total = (
        reach(eta) if eta is not None and _near_solved(splits["train"], steps["train"]) else None
    )
    return {
        "doublings": [step for split in steps.values() for step in split],
        "eta": eta,
        "reach": None if total == math.inf else total,
        "reach_unbounded": None if total is None else total == math.inf,
    }


def _near_solved(bins: Sequence[Bin], steps: Sequence[Doubling]) -> bool:
    """Reach counts in multiples of the distance that is first doubled, taking it for solved."""
    base = min(step["near"] for step in steps if step["eta"] is not None)
    near = (bin["success"] for bin in bins if bin["high"] <= base)
    return all(success is None or success >= SOLVED for success in near)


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
