"""Small ReLU networks side by side, as actors and twin critics are."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from farreach.core.task import Array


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
        for layer, (weight, bias) in enumerate(self._layers):
            if frozen:
                weight, bias = weight.detach(), bias.detach()
            values = torch.baddbmm(bias, values.relu_() if layer else values, weight)
        return values

    def trace(self, inputs: Tensor) -> tuple[Tensor, list[Tensor]]:
        """`forward` where autograd is off, and what each layer saw, for the two methods below.

        On a CPU, a product with few columns takes up to seven times as long as its transpose.
        All three choose the quick one, as autograd would not.
        """
        seen = [inputs.expand(self.count, -1, -1)]
        *hidden, (last, last_bias) = self._layers
        for weight, bias in hidden:
            seen.append(torch.baddbmm(bias, seen[-1], weight).relu_())
        return torch.baddbmm(last_bias.mT, last.mT, seen[-1].mT).mT, seen

    def to_parameters(self, seen: list[Tensor], gradient: Tensor) -> list[Tensor]:
        """From the outputs' gradient, those of `parameters()`."""
        *hidden, last = gradients = self._back(seen, gradient)
        weights = [values.mT.bmm(each) for values, each in zip(seen, hidden, strict=False)]
        biases = [each.sum(1, keepdim=True) for each in gradients]
        return [*weights, last.mT.bmm(seen[-1]).mT, *biases]

    def to_inputs(self, seen: list[Tensor], gradient: Tensor, last: int) -> Tensor:
        """From the outputs' gradient, that of the `last` inputs."""
        weight: Tensor = self._layers[0][0][:, -last:]
        return weight.bmm(self._back(seen, gradient)[0].mT).sum(0).mT

    def _back(self, seen: list[Tensor], gradient: Tensor) -> list[Tensor]:
        """The gradient of each layer's outputs, before the ReLU."""
        gradients = [gradient]
        for (weight, _), values in zip(self._layers[:0:-1], seen[:0:-1], strict=True):
            gradient = gradient * weight.mT if weight.shape[2] == 1 else gradient.bmm(weight.mT)
            torch.ops.aten.threshold_backward.grad_input(gradient, values, 0, grad_input=gradient)
            gradients.insert(0, gradient)
        return gradients

    def first(self) -> Callable[[Array], Array]:
        """`self(inputs)[0]` for actors. On their small batches NumPy takes half of torch's time."""
        layers = [[each.detach()[0].numpy() for each in layer] for layer in self._layers]

        def network(values: Array) -> Array:
            for layer, (weight, bias) in enumerate(layers):
                values = (np.maximum(values, 0, out=values) if layer else values) @ weight
                values += bias
            return values

        return network
