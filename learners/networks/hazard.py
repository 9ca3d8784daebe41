"""A learned model of the actions after which an episode is bound to fail."""

import itertools

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from farreach.learners.base.group import Group

_WIDTH = 64
_MOST_ESCAPES = 16  # corners of the action box that are tried for a way out
_DISCOUNT = 0.9  # for each step by which a failure can be put off
_CAUTION = 10.0  # the weight of a failure beside a sound step, which leaves a margin


class Hazard(nn.Module):
    """`h(s, a)` is 1 where a step fails, and otherwise `γ min_a′ h(s′, a′)`.

    So it warns a body with momentum while it can still stop. Until replay has shown a failure it is
    exactly 0. Discrete actions are given one-hot.
    """

    escapes: Tensor
    met: Tensor

    def __init__(self, code_size: int, action_size: int, discrete: bool) -> None:
        super().__init__()
        self.from_code = nn.Linear(code_size, _WIDTH)
        self.from_action = nn.Linear(action_size, _WIDTH, bias=False)
        self.logit = nn.Sequential(
            nn.ReLU(), nn.Linear(_WIDTH, _WIDTH // 2), nn.ReLU(), nn.Linear(_WIDTH // 2, 1)
        )
        if discrete:
            escapes = torch.eye(action_size)
        elif 2**action_size <= _MOST_ESCAPES:
            escapes = torch.tensor(list(itertools.product((-1.0, 1.0), repeat=action_size)))
        else:
            escapes = torch.randn(_MOST_ESCAPES - 1, action_size).sign()
        if not discrete:
            escapes = torch.cat([escapes, torch.zeros(1, action_size)])
        self.register_buffer("escapes", escapes)
        self.register_buffer("met", torch.zeros(()))

    def forward(self, codes: Tensor, actions: Tensor) -> Tensor:
        """From 0 to 1. Shapes broadcast, so one state is read once for many actions."""
        return self.met * self._logits(codes, actions).sigmoid()

    def loss(
        self, codes: Tensor, actions: Tensor, next_codes: Tensor, failed: Tensor, group: Group
    ) -> Tensor:
        with torch.no_grad():
            self.met.copy_(self.met.maximum(group.mean(failed.float().mean()).sign()))
            onward = _DISCOUNT * self(next_codes[:, None], self.escapes).amin(dim=1)
        targets, weights = onward.masked_fill(failed, 1), 1 + (_CAUTION - 1) * failed.float()
        return binary_cross_entropy_with_logits(self._logits(codes, actions), targets, weights)

    def _logits(self, codes: Tensor, actions: Tensor) -> Tensor:
        logits: Tensor = self.logit(self.from_code(codes) + self.from_action(actions))
        return logits[..., 0]
