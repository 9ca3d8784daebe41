"""Adam as a module, so that a method's `state_dict` is its whole state."""

import math
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from farreach.learners.base.group import Group


class Optimiser(nn.Module):
    """Fused Adam, averaged over learners, with a schedule that never leaves the device.

    The rate falls to zero along a cosine over `decay_steps`, if that is given. A gradient whose
    norm is above `limit` is scaled down to it. `weight_decay` is decoupled, as in AdamW.
    """

    mean: Tensor
    square: Tensor
    steps: Tensor
    share: Tensor  # of a rate that decays; below 1 where time will end the run before the cosine

    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        rate: float,
        group: Group,
        decay_steps: int | None = None,
        limit: float | None = None,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__()
        self._trained: list[Tensor] = list(parameters)
        self._sizes = [parameter.numel() for parameter in self._trained]
        self._rate, self._group, self._decay_steps = rate, group, decay_steps
        self._limit, self._weight_decay = limit, weight_decay
        self.register_buffer("mean", torch.zeros(sum(self._sizes)))
        self.register_buffer("square", torch.zeros(sum(self._sizes)))
        self.register_buffer("steps", torch.zeros(len(self._sizes)))
        self.register_buffer("share", torch.ones(()), persistent=False)
        self._views: tuple[int, list[Tensor], list[Tensor], list[Tensor]] = (0, [], [], [])
        self._by_parameter()

    def minimise(self, loss: Tensor) -> None:
        """Take one step. Only this optimiser's parameters get gradients."""
        self._descend(torch.autograd.grad(loss, self._trained, materialize_grads=True))

    @torch.no_grad()
    def _descend(self, gradients: Sequence[Tensor]) -> None:
        means = self._group.mean_each(gradients)
        if self._limit is not None:
            scale = (self._limit / nn.utils.get_total_norm(means)).clamp(max=1)
            means = [scale * gradient for gradient in means]
        mean, square, steps = self._by_parameter()
        adam(
            self._trained,
            [gradient.contiguous() for gradient in means],
            mean,
            square,
            [],
            steps,
            fused=True,
            capturable=self.steps.is_cuda,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self._current_rate(),
            weight_decay=self._weight_decay,
            decoupled_weight_decay=True,
            eps=1e-8,
            maximize=False,
        )

    def _by_parameter(self) -> tuple[list[Tensor], list[Tensor], list[Tensor]]:
        """Views of the buffers. Making them costs as much as the step, so they are kept."""
        if self._views[0] != (place := self.mean.data_ptr()):  # as after a move to the device
            self._views = place, self._parts(self.mean), self._parts(self.square), [*self.steps]
        return self._views[1:]

    def _parts(self, flat: Tensor) -> list[Tensor]:
        parts = flat.split(self._sizes)
        return [part.view(own.shape) for part, own in zip(parts, self._trained, strict=True)]

    def _current_rate(self) -> Tensor | float:
        if self._decay_steps is None:
            return self._rate
        progress = (self.steps[0] / self._decay_steps).clamp(max=1.0)
        return self._rate * 0.5 * (1 + torch.cos(math.pi * progress)) * self.share
