"""A learned model of where an action leads."""

from torch import Tensor, nn

from farreach.learners.networks.features import FourierFeatures

BAND = (0.05, 1.2)  # the features' lowest and highest frequencies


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

    def loss(self, states: Tensor, actions: Tensor, next_states: Tensor) -> Tensor:
        """The absolute error in typical steps. A squared one would blur the edges of walls."""
        error: Tensor = (self(states, actions) - next_states) / self.features.typical_step
        return error.abs().mean()
