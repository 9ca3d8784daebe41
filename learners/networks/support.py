"""A learned model of where replay has been, for data that the agent cannot add to."""

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from farreach.learners.networks.features import FourierFeatures
from farreach.learners.networks.layers import network

_BAND = (0.03, 0.5)
_SCATTER = 30.0  # typical steps; wide, so that a crowded place does not outshine its approaches
_COVERED = -1.0  # the log density ratio above which a state costs nothing


class Support(nn.Module):
    """Tells states of replay from scattered copies, so its logit is a log ratio of densities."""

    def __init__(self, state_size: int) -> None:
        super().__init__()
        self.features = FourierFeatures(state_size, 48, *_BAND)
        self.logit = network(self.features.size, 64, 64, 1, activation=nn.ReLU)

    def forward(self, states: Tensor) -> Tensor:
        """How far outside the data each state lies, in nats: 0 within it."""
        logits: Tensor = self.logit(self.features(states))[..., 0]
        return (_COVERED - logits).relu()

    def loss(self, states: Tensor, generator: torch.Generator) -> Tensor:
        noise = torch.randn(states.shape, generator=generator, device=states.device)
        scattered = states + _SCATTER * self.features.typical_step * noise
        real, fake = self.logit(self.features(torch.stack([states, scattered])))
        return (softplus(-real) + softplus(fake)).mean()
