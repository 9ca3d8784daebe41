"""The generator of the maze's training domains. All of them stand still."""

import numpy as np

from farreach.core.streams import stream
from farreach.core.task import Array
from farreach.envs.domains.patterns import Pattern, paint
from farreach.envs.visual_maze.overhead import RED, Scenery

PATTERNS: tuple[Pattern, ...] = ("plain", "stripes", "checks", "dots", "clouds")
_MOST_CLUTTER = 40  # rectangles on a surface of 60×60 pixels


def draw_scenery(number: int, size: int) -> Scenery:
    """The same number gives the same domain, whatever the run's seed."""
    rng = stream(number, "maze scenery")
    ball = tuple(rng.permutation([rng.integers(64), rng.integers(256), rng.integers(160, 256)]))
    return Scenery(_surface(rng, size), _surface(rng, size), ball)


def _colours(rng: np.random.Generator, count: int, camouflage: float) -> Array:
    """That share are near the ball's red and its rim's white in turn, so colour cannot find it."""
    own = np.array([RED, (255, 255, 255)])[(np.arange(count) + rng.integers(2)) % 2]
    near, other = own + rng.normal(0, 30, own.shape), rng.uniform(0, 255, own.shape)
    colours: Array = np.where(rng.random((count, 1)) < camouflage, near, other).clip(0, 255)
    return colours


def _surface(rng: np.random.Generator, size: int) -> Array:
    pattern = PATTERNS[rng.integers(len(PATTERNS))]
    repeats = round(size / rng.uniform(3.5, 16))  # from a period in pixels
    camouflage = rng.random()
    colours = _colours(rng, int(rng.integers(2, 5)), camouflage)
    picture = paint(pattern, colours, max(repeats, 1), int(rng.integers(2**32)), 1, size)[0]
    picture = np.rot90(picture, int(rng.integers(4))).astype(np.float32)
    count = int(_MOST_CLUTTER * (size / 60) ** 2 * rng.random() ** 2)
    corners, sides = rng.integers(size, size=(count, 2)), rng.integers(1, 8, (count, 2))
    colours = _colours(rng, count, camouflage)
    for (y, x), (height, width), colour in zip(corners, sides, colours, strict=True):
        picture[y : y + height, x : x + width] = colour
    picture += 30 * rng.random() ** 2 * rng.standard_normal(picture.shape, np.float32)
    frames: Array = picture.clip(0, 255).astype(np.uint8)[None]
    return frames
