"""A measure's mean over seeds, which every comparison and study takes in the same way."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean

from farreach.analysis.measures.intervals import student
from farreach.analysis.results.tables import UNDEFINED, estimate

_SHARES = ("triangle_violations", "invariance_direct", "invariance_waypoints")


@dataclass(frozen=True)
class SeedMean:
    """It is of all seeds or of none: a measure is undefined mostly where training went badly."""

    metric: str
    by_seed: Mapping[int, float | None]

    @property
    def defined(self) -> dict[int, float]:
        return {seed: value for seed, value in self.by_seed.items() if value is not None}

    @property
    def value(self) -> float | None:
        return fmean(self._values) if self._values else None

    @property
    def interval(self) -> list[float] | None:
        return student(self._values, *_limits(self.metric))

    def text(self, digits: int = 2) -> str:
        if 0 < len(self.defined) < len(self.by_seed):
            lacking = len(self.by_seed) - len(self.defined)
            return f"{UNDEFINED} for {lacking} of {len(self.by_seed)} seeds"
        return estimate(self.value, self.interval, digits)

    @property
    def _values(self) -> list[float]:
        return [] if None in self.by_seed.values() else list(self.defined.values())


def _limits(metric: str) -> tuple[float, float]:
    """The values that a measure can take. All are shares, ratios, distances or counts."""
    if "success" in metric.split("_") or metric in _SHARES:
        return 0.0, 1.0
    return (1.0 if metric == "reach" else 0.0), math.inf
