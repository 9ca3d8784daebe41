"""95% intervals, as the lists that JSON holds. One that is undefined is None."""

import math
from collections.abc import Sequence

import numpy as np

from farreach.core.streams import stream
from farreach.core.task import Array

Z = 1.959963984540054  # the normal distribution's 97.5th percentile
RESAMPLES = 10_000


def wilson(successes: float, episodes: int) -> list[float] | None:
    """Of a success rate. Unlike the normal approximation, it keeps its width at 0 and at 1."""
    if episodes == 0:
        return None

    def lower(count: float) -> float:
        spread = Z * math.sqrt(count * (episodes - count) / episodes + Z**2 / 4)
        return (count + Z**2 / 2 - spread) / (episodes + Z**2) if count else 0.0

    return [lower(successes), 1 - lower(episodes - successes)]


def bootstrap(values: Sequence[float] | Array) -> list[float] | None:
    """The percentile interval of a mean over a few values, such as one a seed."""
    if len(values) < 2:
        return None
    rng = stream(0, "bootstrap")  # so that the same values give the same interval
    means = rng.choice(np.asarray(values), (RESAMPLES, len(values))).mean(axis=1)
    return [float(bound) for bound in np.percentile(means, [2.5, 97.5])]
