"""Pieces that the networks of several methods are made of."""

from itertools import pairwise

from torch import Tensor, nn


def network(*sizes: int, activation: type[nn.Module] = nn.SiLU) -> nn.Sequential:
    """Linear layers, with the activation between them."""
    layers = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), activation())]
    return nn.Sequential(*layers[:-1])


def centred(pictures: Tensor) -> Tensor:
    """uint8 pictures as floats from −½ to ½."""
    return pictures.float().div_(255).sub_(0.5)
