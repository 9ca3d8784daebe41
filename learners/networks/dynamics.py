"""Learned models of where an action leads, and of which action leads somewhere."""

from torch import Tensor, nn

from farreach.learners.networks.features import FourierFeatures
from farreach.learners.networks.layers import network

BAND = (0.05, 1.2)  # the features' lowest and highest frequencies
_FINE = 0.02  # of an action: an error that no longer matters


class Dynamics(nn.Module):
    """Piecewise linear and with finer features than a critic, since contact begins abruptly."""

    def __init__(
        self, state_size: int, action_size: int, width: int = 96, band: tuple[float, float] = BAND
    ) -> None:
        super().__init__()
        self.features = FourierFeatures(state_size, 48, *band)
        self.from_state = nn.Linear(self.features.size, width)
        self.from_action = nn.Linear(action_size, width, bias=False)
        self.change = nn.Sequential(
            nn.ReLU(), nn.Linear(width, 64), nn.ReLU(), nn.Linear(64, state_size)
        )

    def forward(self, states: Tensor, actions: Tensor) -> Tensor:
        """The next states. Shapes broadcast, so one state is read once for many actions."""
        hidden = self.from_state(self.features(states)) + self.from_action(actions)
        change: Tensor = self.change(hidden)
        return states + change * self.features.typical_step

    def errors(self, states: Tensor, actions: Tensor, next_states: Tensor) -> Tensor:
        """In typical steps."""
        errors: Tensor = (self(states, actions) - next_states) / self.features.typical_step
        return errors

    def loss(self, states: Tensor, actions: Tensor, next_states: Tensor) -> Tensor:
        """The absolute error. A squared one would blur the edges of walls."""
        return self.errors(states, actions, next_states).abs().mean()


class InverseDynamics(nn.Module):
    """The action that leads from a state to one that is a step away.

    It is linear in the change, with coefficients that depend on the state. So it is exact where
    actions are velocities.
    """

    def __init__(self, state_size: int, action_size: int) -> None:
        super().__init__()
        self.features = FourierFeatures(state_size, 0, *BAND)
        self.gains = network(state_size, 32, action_size * (state_size + 1))
        self._shape = action_size, state_size + 1

    def forward(self, states: Tensor, next_states: Tensor) -> Tensor:
        change = (next_states - states) / self.features.typical_step
        gains: Tensor = self.gains(self.features(states)).reshape(-1, *self._shape)
        return (gains[..., :-1] * change[:, None]).sum(dim=2) + gains[..., -1]

    def loss(self, states: Tensor, actions: Tensor, next_states: Tensor) -> Tensor:
        """The log of the error. It fits the free steps exactly, even if most end at a wall."""
        errors: Tensor = (self(states, next_states) - actions).abs()
        return (errors / _FINE).log1p().mean()
