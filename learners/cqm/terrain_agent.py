"""A learned distance between places, and the direction in which it falls fastest.

A place is an achieved goal. Lengths are in strides: as far as the body goes in some steps.
"""

import math

import torch
from torch import Tensor

from farreach.core.task import TaskSpec
from farreach.learners.base.agent import Agent
from farreach.learners.heads import one_way_norm
from farreach.learners.networks.features import FourierFeatures
from farreach.learners.networks.layers import network

_WIDTH, EMBEDDING = 128, 48
_GAIN = 10.0  # embeddings are in strides, and span far more than a new network's outputs
_PROBES = 12  # in a plane
_SOFTNESS = 0.25  # strides; a probe that is this much farther than another has 1/e of its say


def strides(x: Tensor, y: Tensor) -> Tensor:
    """The learned distance: the way over trodden ground, and the climb down on to it.

    Each part is a quasimetric, and so their sum is.
    """
    return way(x, y) + (strangeness(x).relu() - strangeness(y).relu()).relu()


def way(x: Tensor, y: Tensor) -> Tensor:
    return one_way_norm(x[..., 1:], y[..., 1:])


def strangeness(embeddings: Tensor) -> Tensor:
    """The log odds that a place is only near those of replay, as the inside of a wall is."""
    return embeddings[..., 0]


class TerrainAgent(Agent):
    directions: Tensor
    stride: Tensor | float  # in the units of a place

    def __init__(self, spec: TaskSpec, size: int) -> None:
        """`size` is the number of a place's coordinates."""
        super().__init__(spec)
        self.features = FourierFeatures(size, 47, 0.02, 1.5)
        self.encoder = network(self.features.size, _WIDTH, _WIDTH, EMBEDDING)
        if size == 2:
            directions = unit(torch.arange(_PROBES) * 2 * math.pi / _PROBES)
        else:  # both ways along the axes, and along those of a random rotation
            axes = torch.cat([torch.eye(size), torch.linalg.qr(torch.randn(size, size)).Q])
            directions = torch.cat([axes, -axes])
        self.register_buffer("directions", directions)

    def embedding(self, places: Tensor) -> Tensor:
        embedded: Tensor = _GAIN * self.encoder(self.features(places))
        return embedded

    def probe(self, places: Tensor, goal_embeddings: Tensor) -> tuple[Tensor, Tensor]:
        """Places a stride away, as (batch, probe, size), and their strides from the goal."""
        ring = places[:, None] + self.stride * self.directions
        return ring, strides(self.embedding(ring), goal_embeddings[:, None])

    def descent(self, places: Tensor, goal_embeddings: Tensor) -> Tensor:
        """The way to go from each place, as a vector no longer than one."""
        _, distances = self.probe(places, goal_embeddings)
        return (-distances / _SOFTNESS).softmax(dim=1) @ self.directions


def unit(angles: Tensor) -> Tensor:
    return torch.stack([angles.cos(), angles.sin()], dim=-1)
