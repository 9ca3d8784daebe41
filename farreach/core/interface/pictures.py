"""Lays pictures of any form out as one RGB picture, by index, so that ONNX can do the same."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

BLACK = -1  # the index of a zero that follows the pictures' own values
_LEAST_SIDE = 8  # of bytes; the convolutions see this much at once
_LEAST_SIDE_OF_NUMBERS = 16  # a smaller table of other numbers is seldom a picture
_CELLS = 8  # along each side of a coarse picture, at most


def axes(shape: Sequence[int]) -> tuple[int, int]:
    """Those of the rows and columns. Channels come last if they are fewer than the rows."""
    return (-3, -2) if len(shape) > 2 and shape[-1] <= shape[-3] else (-2, -1)


def is_picture(shape: Sequence[int], dtype: np.dtype[Any]) -> bool:
    least = _LEAST_SIDE if dtype == np.uint8 else _LEAST_SIDE_OF_NUMBERS
    return len(shape) > 1 and min(shape[axis] for axis in axes(shape)) >= least


def planes(values: NDArray[Any], shape: Sequence[int]) -> NDArray[Any]:
    """From (..., *shape) to (..., row, column, channel). The frames of a stack become channels."""
    lead = values.ndim - len(shape)
    moved = np.moveaxis(values, axes(shape), (lead, lead + 1))
    return moved.reshape(*moved.shape[: lead + 2], -1)


def levels(values: NDArray[Any]) -> tuple[float, float]:
    """The values that stand for black and white: a usual range that holds them, or their own."""
    if values.dtype == np.uint8:
        return 0.0, 255.0
    finite = values[np.isfinite(values)]
    low, high = float(finite.min(initial=0)), float(finite.max(initial=0))
    if high <= 1 and low >= -1:
        return (-1.0 if low < 0 else 0.0), 1.0
    return (0.0, 255.0) if low == 0 and 64 <= high <= 255 else (low, high)


def side_by_side(sources: Sequence[NDArray[Any]], multiple: int) -> NDArray[Any]:
    """From indices as `planes` gives them: a panel for every three channels, on a black ground."""
    panels = []
    for source in sources:
        coloured = source.repeat(3, axis=2) if source.shape[2] == 1 else source
        panels += [coloured[..., at : at + 3] for at in range(0, coloured.shape[2], 3)]
    sides = max(len(panel) for panel in panels), sum(panel.shape[1] for panel in panels)
    if multiple > 1:
        sides = tuple(multiple * max(2, math.ceil(side / multiple)) for side in sides)  # type: ignore[assignment]
    sheet, left = np.full((*sides, 3), BLACK), 0
    for panel in panels:
        height, width, channels = panel.shape
        sheet[:height, left : left + width, :channels] = panel
        left += width
    return sheet


def cells(source: NDArray[Any]) -> NDArray[Any]:
    """From indices as `planes` gives them: those to average for each value of a coarse picture."""
    tall, wide = (math.ceil(side / _CELLS) for side in source.shape[:2])
    rest = (0, -source.shape[0] % tall), (0, -source.shape[1] % wide), (0, 0)
    whole = np.pad(source, rest, mode="edge")
    blocks = whole.reshape(len(whole) // tall, tall, -1, wide, source.shape[2])
    return blocks.transpose(0, 2, 4, 1, 3).reshape(-1, tall * wide)
