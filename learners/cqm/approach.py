"""How `actor` explores: it brings the body to where it has been while the object moved.

Random actions seldom touch an object, and until they do every goal is equally far. Two linear fits
to replay give a way there: how an action changes the observation, and what the observation is, for
each place of the object, in the steps in which that moves.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from farreach.core.task import Array
from farreach.learners.base.group import Group
from farreach.learners.networks.standardiser import Standardiser

_NARROWER = 2.0  # the ratio of variances below which a coordinate says nothing of contact
_GAIN = 0.5  # of the way in a step; all of it would overshoot, since bodies lag
_RIDGE = 1e-2  # in squared standard deviations


class Approach(nn.Module):
    """Learners keep the second moments, and each rollout solves for the fits."""

    steps: Tensor  # of (action, senses, 1) with themselves and with the next senses
    contacts: Tensor  # of (point, 1, senses), and zero in a step that moves no object

    def __init__(self, senses: int, point: int, action: int) -> None:
        super().__init__()
        self.senses, self.points = Standardiser(senses), Standardiser(point, one_spread=True)
        self._action, self._place = action, point + 1
        inputs, whole = action + senses + 1, point + 1 + senses
        self.register_buffer("steps", torch.zeros(inputs, inputs + senses))
        self.register_buffer("contacts", torch.zeros(whole, whole))

    def calibrate(self, senses: Tensor, points: Tensor) -> None:
        self.senses.fit(senses)
        self.points.fit(points, points.var(dim=0).mean().sqrt().clamp(min=1e-12))

    def observe(
        self,
        step: tuple[Tensor, Tensor, Tensor],
        points: Tensor,
        touched: Tensor,
        group: Group,
        share: float,
    ) -> None:
        """`step` holds senses, actions and next senses. It is given this share of the moments."""
        before, after = (self.senses(each).clamp(-8, 8) for each in step[::2])
        one = torch.ones_like(before[:, :1])
        inputs = torch.cat([step[1], before, one], dim=1)
        at_contact = torch.cat([self.points(points), one, before], dim=1) * touched[:, None]
        self.steps.lerp_(group.mean(inputs.T @ torch.cat([inputs, after], dim=1) / len(one)), share)
        self.contacts.lerp_(group.mean(at_contact.T @ at_contact / len(one)), share)

    def behaviour(self) -> Callable[[Tensor, Tensor], tuple[Array, Array]] | None:
        """From senses and points, the action after which the senses are likeliest a contact's.

        Beside it, how far the body is from the middle of contacts, in which that is about 1.
        """
        steps, contacts = self.steps.double().numpy(), self.contacts.double().numpy()
        size, place = len(steps), self._place
        if not (share := contacts[place - 1, place - 1]):
            return None
        model = _solve(steps[:, :size], steps[:, size:], _RIDGE**2)
        effect, drift = model[: self._action], model[self._action :]
        own, across, rest = (
            contacts[at] / share
            for at in (np.s_[:place, :place], np.s_[:place, place:], np.s_[place:, place:])
        )
        usual = _solve(own, across, _RIDGE)
        scatter = rest - usual.T @ across - across.T @ usual + usual.T @ own @ usual
        variance = np.diag(scatter) + _RIDGE
        anywhere = np.diag(steps)[self._action : -1] - steps[-1, self._action : size - 1] ** 2
        # A coordinate counts by how much narrower it is in contact than at other times.
        weighed = effect * (1 / variance - _NARROWER / (anywhere + _RIDGE)).clip(min=0)
        gain = _GAIN * _solve(weighed @ effect.T, weighed, _RIDGE).T
        in_contact = np.sqrt(max(np.trace(gain.T @ scatter @ gain), _RIDGE**2))

        def act(senses: Tensor, points: Tensor) -> tuple[Array, Array]:
            seen, where = self.senses(senses).numpy(), self.points(points).numpy()
            missing = where @ usual[:-1] + usual[-1] - seen @ drift[:-1] - drift[-1]
            actions = missing @ gain
            return actions.clip(-1, 1), np.linalg.norm(actions, axis=1, keepdims=True) / in_contact

        return act


def _solve(square: Array, right: Array, ridge: float) -> Array:
    solved: Array = np.linalg.solve(square + ridge * np.eye(len(square)), right)
    return solved
