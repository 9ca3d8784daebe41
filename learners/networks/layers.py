"""Pieces that the networks of several methods are made of."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

MAX_LAYERS, MAX_WIDTH = 16, 8192
MAX_WEIGHTS = 2**27  # between the hidden layers of one network: 2 GiB with gradients and moments


def check_widths(key: str, widths: Sequence[int]) -> None:
    """For a config's `__post_init__`."""
    if not widths or min(widths) < 1:
        raise ValueError(f"{key} must list one positive width or more, such as [128, 128]")
    weights = sum(rows * columns for rows, columns in pairwise(widths))
    if len(widths) > MAX_LAYERS or max(widths) > MAX_WIDTH or weights > MAX_WEIGHTS:
        raise ValueError(
            f"{key} is too large. The limits are {MAX_LAYERS} layers, {MAX_WIDTH:,} units in each "
            f"and {MAX_WEIGHTS:,} weights between them"
        )


def network(*sizes: int, activation: type[nn.Module] = nn.SiLU) -> nn.Sequential:
    """Linear layers, with the activation between them."""
    layers = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), activation())]
    return nn.Sequential(*layers[:-1])


def centred(pictures: Tensor) -> Tensor:
    """uint8 pictures as floats from −½ to ½."""
    return pictures.to(torch.float32, copy=True).div_(255).sub_(0.5)


def extremes(planes: Tensor) -> tuple[Tensor, Tensor]:
    """Each pixel's least and greatest colour, as (picture, 1, height, width)."""
    red, green, blue = planes.split(1, dim=1)
    return red.minimum(green).minimum(blue), red.maximum(green).maximum(blue)
