"""Inputs for networks that must tell apart two states with a thin wall between them."""

import torch
from torch import Tensor

from farreach.learners.base.group import Group
from farreach.learners.networks.standardiser import Standardiser


class FourierFeatures(Standardiser):
    """The standardised state, with sines and cosines of random projections of it.

    Frequencies are in radians a typical step and run geometrically from `lowest` to `highest`, so
    the features do not depend on the units of the state.
    """

    typical_step: Tensor
    waves: Tensor

    def __init__(self, inputs: int, count: int, lowest: float, highest: float) -> None:
        super().__init__(inputs)
        self.size = inputs + 2 * count
        frequencies = lowest * (highest / lowest) ** torch.linspace(0, 1, count)
        # Neighbours in frequency point different ways; chance alone leaves some direction unseen.
        bases = torch.linalg.qr(torch.randn(count, inputs, inputs)).Q
        directions = bases.transpose(0, 1).flatten(1)[:, :count]
        self.register_buffer("waves", directions * frequencies)
        self.register_buffer("typical_step", torch.ones(inputs))

    def calibrate(self, states: Tensor, next_states: Tensor, group: Group) -> None:
        def root_mean_square(values: Tensor) -> Tensor:
            size = group.mean(values.square().mean(dim=0)).sqrt()
            return torch.where(size > 1e-6, size, 1.0)  # a constant input is left as it is

        self.centre.copy_(group.mean(states.mean(dim=0)))
        self.spread.copy_(root_mean_square(states - self.centre))
        self.typical_step.copy_(root_mean_square(next_states - states))

    def forward(self, states: Tensor) -> Tensor:
        angles = ((states - self.centre) / self.typical_step) @ self.waves
        return torch.cat([super().forward(states), angles.sin(), angles.cos()], dim=-1)
