"""Exploration noise that lasts.

White noise averages out within a few steps, and never carries a body along a wall or a hand to an
object.
"""

import math
from collections.abc import Iterator

import numpy as np

from farreach.core.task import Array


def correlated_noise(
    shape: tuple[int, ...], correlation: float, rng: np.random.Generator, deviation: float = 1.0
) -> Iterator[Array]:
    """Gaussian noise for each step, with this deviation and this correlation with the last."""
    noise, fresh = rng.normal(0, deviation, shape), deviation * math.sqrt(1 - correlation**2)
    while True:
        noise = correlation * noise + rng.normal(0, fresh, shape)
        yield noise
