"""Small ReLU networks side by side, as actors and twin critics are."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from farreach.core.task import Array

_MANY_COLUMNS = 16


class Perceptrons(nn.Module):
    """Several networks of one shape on one input, a batched product for each layer."""

    def __init__(self, count: int, sizes: Sequence[int]) -> None:
        super().__init__()
        self.count = count
        self.weights = nn.ParameterList(
            torch.empty(count, rows, columns).uniform_(-1, 1) / math.sqrt(rows)
            for rows, columns in pairwise(sizes)
        )
        self.biases = nn.ParameterList(torch.zeros(count, 1, size) for size in sizes[1:])
        # Reading a `ParameterList` takes as long as a small product.
        self._layers = list(zip(self.weights, self.biases, strict=True))

    def forward(self, inputs: Tensor, *, frozen: bool = False) -> Tensor:
        """(batch, in) to (count, batch, out). If `frozen`, only `inputs` get gradients."""
        values = inputs.expand(self.count, -1, -1)
        *hidden, (last, last_bias) = (
            [(weight.detach(), bias.detach()) for weight, bias in self._layers]
            if frozen
            else self._layers
        )
        for weight, bias in hidden:
            values = torch.baddbmm(bias, values, weight).relu_()
        # On a CPU, a product with few columns is several times slower unless they lie in rows.
        # The transposed product would do too, but it transposes every gradient before it.
        columns = last.transpose(1, 2)
        if last.shape[2] == 1:
            return torch.add(last_bias, (values * columns).sum(dim=2, keepdim=True))
        if last.shape[2] < _MANY_COLUMNS:
            last = columns.contiguous().transpose(1, 2)
        return torch.baddbmm(last_bias, values, last)

    def first(
        self, centre: Array | float = 0.0, spread: Array | float = 1.0
    ) -> Callable[[Array], Array]:
        """`self((inputs − centre) / spread)[0]` for actors, where NumPy takes half the time."""
        layers = [[each.detach()[0].numpy() for each in layer] for layer in self._layers]
        weight = (layers[0][0].T / spread).T.copy()
        layers[0] = [weight, layers[0][1] - (centre * weight.T).sum(axis=1)]

        def network(values: Array) -> Array:
            for layer, (weight, bias) in enumerate(layers):
                values = (np.maximum(values, 0, out=values) if layer else values) @ weight
                values += bias
            return values

        return network
