"""Brings inputs to a mean of zero and a spread of about one, by figures that are weights."""

import torch
from torch import Tensor, nn


class Standardiser(nn.Module):
    centre: Tensor
    spread: Tensor

    def __init__(self, size: int, *, one_spread: bool = False) -> None:
        """With `one_spread` for all coordinates, distances keep their proportions."""
        super().__init__()
        self.register_buffer("centre", torch.zeros(size))
        self.register_buffer("spread", torch.ones(1 if one_spread else size))

    def fit(self, rows: Tensor, spread: Tensor | None = None) -> None:
        self.centre.copy_(rows.mean(dim=0))
        self.spread.copy_(_floored_spread(rows) if spread is None else spread)

    def forward(self, inputs: Tensor) -> Tensor:
        return (inputs - self.centre) / self.spread


def _floored_spread(rows: Tensor) -> Tensor:
    """An object that the warm-up hardly touched would otherwise swamp the input once it moves."""
    spread = rows.std(0)
    return torch.maximum(spread, 0.3 * spread.sort().values[len(spread) // 2] + 1e-3)
