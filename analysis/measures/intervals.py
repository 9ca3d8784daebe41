"""95% intervals, as the lists that JSON holds. One that is undefined is None."""

import math
from collections.abc import Sequence

import numpy as np

from farreach.core.task import Array

Z = 1.959963984540054  # the normal distribution's 97.5th percentile


def wilson(successes: float, episodes: float) -> list[float] | None:
    """Of a success rate. Unlike the normal approximation, it keeps its width at 0 and at 1."""
    if episodes == 0:
        return None

    def lower(count: float) -> float:
        spread = Z * math.sqrt(count * (episodes - count) / episodes + Z**2 / 4)
        return (count + Z**2 / 2 - spread) / (episodes + Z**2) if count else 0.0

    return [lower(successes), 1 - lower(episodes - successes)]


def student(
    values: Sequence[float] | Array, least: float = -math.inf, most: float = math.inf
) -> list[float] | None:
    """Of a mean over a few values, such as one a seed: `mean ± t·s/√n`.

    It is cut to the limits of the measure, which loses no coverage since the truth is within them.
    Values that all agree give no estimate of their spread, and so no interval.
    """
    from scipy.special import stdtrit  # slow to import, and one run's summary does without

    if len(values) < 2 or math.isclose(min(values), max(values)):
        return None
    mean, error = np.mean(values), np.std(values, ddof=1) / math.sqrt(len(values))
    half = stdtrit(len(values) - 1, 0.975) * error
    return [float(max(mean - half, least)), float(min(mean + half, most))]
