"""Pictures as the words in which each differs from the one before.

Under a fixed camera that is about a sixth of their bytes, at a tenth of the time that zlib takes.
"""

import math
from collections.abc import Mapping

import numpy as np

from farreach.core.task import Array


def to_changes(pictures: Array) -> dict[str, Array]:
    """`pictures` is uint8, of shape (views, rows, ...)."""
    size = math.prod(pictures.shape[2:])
    words = np.ascontiguousarray(pictures).reshape(-1, size).view(f"<u{math.gcd(size, 8)}")
    flips = words.copy()
    flips[1:] ^= words[:-1]
    changed = flips != 0
    return {
        "picture_shape": np.array(pictures.shape),
        "picture_changed": np.packbits(changed),
        "picture_flips": flips[changed],
    }


def from_changes(changes: Mapping[str, Array]) -> Array:
    shape, flips = changes["picture_shape"], changes["picture_flips"]
    words = np.zeros(shape.prod() // flips.itemsize, flips.dtype)
    words[np.unpackbits(changes["picture_changed"], count=len(words)).view(bool)] = flips
    rows = words.reshape(shape[0] * shape[1], -1)
    pictures: Array = np.bitwise_xor.accumulate(rows, axis=0).view(np.uint8).reshape(shape)
    return pictures
