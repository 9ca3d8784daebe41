"""Procedural patterns, each of which repeats itself after a unit of time.

A pattern maps `x`, `y` (in repeats) and time to a level in [0, 1], which picks a colour.
"""

import itertools
from collections.abc import Callable
from typing import Literal

import numpy as np

from farreach.core.task import Array

Pattern = Literal[
    "plain",
    "stripes",
    "checks",
    "dots",
    "bricks",
    "grain",
    "clouds",
    "blobs",
    "rings",
    "plaid",
    "cells",
    "confetti",
    "snow",
]
_TURN = 2 * np.pi


def _noise(x: Array, y: Array, time: Array, seed: int) -> Array:
    """Smooth, with unit variance and features about one repeat across."""
    # NumPy promises the same numbers in every release only for this generator.
    draw = np.random.RandomState(seed)
    total = np.zeros((), np.float32)
    for heading, length, phase, speed in draw.uniform(size=(8, 4)).tolist():
        along = float(np.cos(_TURN * heading)) * x + float(np.sin(_TURN * heading)) * y
        cycles = (0.3 + 0.7 * length) * along + phase + (1 + int(3 * speed)) * time
        total = total + np.sin(_TURN * cycles)
    return total / 2


def _bricks(x: Array, y: Array) -> Array:
    row = np.floor(2 * y)
    mortar: Array = ((2 * y) % 1 < 0.2) | ((x + row / 2) % 1 < 0.1)
    return mortar


def _rings(x: Array, y: Array, time: Array) -> Array:
    radius = np.hypot(x - 0.4 * x.max(), y - 0.6 * y.max())
    level: Array = 0.5 + 0.5 * np.sin(_TURN * (radius - 10 * time))
    return level


def _nearest_site(x: Array, y: Array, time: Array, seed: int) -> tuple[Array, Array]:
    """The distance to the nearest of scattered sites, and that site's own level.

    There is a site for each repeat, and each circles at its own speed.
    """
    side = int(x.max()) + 1
    shade, phase, speed = np.random.RandomState(seed).uniform(size=(3, side, side))
    least, level = np.inf, np.zeros(())
    for across, down in itertools.product((-1, 0, 1), repeat=2):
        column, row = x.astype(int) + across, y.astype(int) + down
        at = row % side, column % side
        angle = _TURN * (phase[at] + np.floor(8 * speed[at] - 4) * time)
        gap = np.hypot(column + 0.5 + 0.4 * np.cos(angle) - x, row + 0.5 + 0.4 * np.sin(angle) - y)
        least, level = np.minimum(gap, least), np.where(gap < least, shade[at], level)
    return np.asarray(least), level


def _confetti(x: Array, y: Array, time: Array, seed: int) -> Array:
    """Discs in the later colours, on the first."""
    gap, level = _nearest_site(x, y, time, seed)
    return np.where(gap < 0.25, 0.25 + 0.75 * level, 0)


def _snow(x: Array, y: Array, time: Array, seed: int) -> Array:
    """A random level for each repeat, drawn afresh in every frame."""
    side = int(x.max()) + 1
    levels: Array = np.random.RandomState(seed).uniform(size=(len(time), side, side))
    return levels[:, y.astype(int), x.astype(int)]


# Regular patterns slide, by a whole number of repeats; the noisy ones churn.
_PATTERNS: dict[Pattern, Callable[[Array, Array, Array, int], Array]] = {
    "plain": lambda x, y, t, seed: np.clip(y / y.max(), 0, 1),
    "stripes": lambda x, y, t, seed: (x + 6 * t) % 1 < 0.5,
    "checks": lambda x, y, t, seed: ((x + 6 * t) % 1 < 0.5) ^ ((y + 3 * t) % 1 < 0.5),
    "dots": lambda x, y, t, seed: np.hypot((x + 3 * t) % 1 - 0.5, (y - 6 * t) % 1 - 0.5) < 0.3,
    "bricks": lambda x, y, t, seed: _bricks(x + 6 * t, y),
    "grain": lambda x, y, t, seed: (
        0.5 + 0.5 * np.sin(_TURN * (y + 0.3 * _noise(x / 4, y / 2, t, seed)))
    ),
    "clouds": lambda x, y, t, seed: np.clip(0.5 + 0.28 * _noise(x, y, t, seed), 0, 1),
    "blobs": lambda x, y, t, seed: np.clip(np.round(1 + 0.9 * _noise(x, y, t, seed)) / 2, 0, 1),
    "rings": lambda x, y, t, seed: _rings(x, y, t),
    "plaid": lambda x, y, t, seed: (
        0.5 * ((x + y + 6 * t) % 1 < 0.4) + 0.5 * ((x - y - 3 * t) % 1 < 0.4)
    ),
    "cells": lambda x, y, t, seed: _nearest_site(x, y, t, seed)[1],
    "confetti": _confetti,
    "snow": _snow,
}


def paint(
    pattern: Pattern, colours: Array, repeats: int, seed: int, frames: int, size: int
) -> Array:
    """uint8 (frames, size, size, 3): one loop of the pattern, shading through `colours` (n, 3)."""
    x = (np.arange(size, dtype=np.float32) + 0.5) * repeats / size
    time = np.arange(frames, dtype=np.float32) / frames
    level = _PATTERNS[pattern](x, x[:, None], time[:, None, None], seed)
    stops = np.linspace(0, 255, len(colours))
    palette = np.stack([np.interp(np.arange(256), stops, channel) for channel in colours.T], axis=1)
    index = np.broadcast_to(np.round(255.0 * level).astype(np.uint8), (frames, size, size))
    return palette.round().astype(np.uint8).take(index, axis=0)
