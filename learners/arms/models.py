"""What is learned of an arm's poses: where each puts the tool, and which end in contact."""

import torch
from torch import Tensor, nn

from farreach.core.interface.servos import Servos
from farreach.learners.arms.inverse import refined
from farreach.learners.networks.layers import network

_RANK = 24  # a serial chain needs 4 for each vector of its goal; spare ones speed learning up
_LENGTH = 5.0  # full steps of the tool, which count as a radian does
_GAIN = 3.0  # on the inputs, since an obstacle's edge is sharp
_LEVER = 0.3  # m: a turn of the goal's axis counts as the move of a point this far along it
_LONGEST = 0.15  # of the travel, in one round of the search for a pose
_HIDDEN = (128, 128, 128)


class Waves(nn.Module):
    """Two features of each joint, in which its transform is linear."""

    hinges: Tensor

    def __init__(self, servos: Servos) -> None:
        super().__init__()
        self.register_buffer("hinges", torch.tensor(servos.hinges), persistent=False)

    def forward(self, poses: Tensor) -> tuple[Tensor, Tensor]:
        return poses.cos() * self.hinges, poses.sin().where(self.hinges, poses)


class Kinematics(nn.Module):
    """The achieved goal of a pose, as a product of a matrix for each joint.

    That is the form of every serial chain, so it is soon right to a millimetre.
    """

    places: Tensor  # of the joints, in an observation
    strides: Tensor
    limits: Tensor  # in strides
    weights: Tensor  # of a goal's coordinates, which make it count in full steps

    def __init__(self, servos: Servos, goal_size: int) -> None:
        super().__init__()
        self.waves = Waves(servos)
        strides = torch.tensor(servos.strides)
        for name, value in {
            "places": torch.tensor(servos.joints),
            "strides": strides,
            "limits": torch.tensor([servos.low, servos.high]) / strides,
            "weights": torch.where(torch.arange(goal_size) < 3, 1, _LEVER) / servos.sweep,
        }.items():
            self.register_buffer(name, value, persistent=False)
        self.tool = nn.Parameter(torch.randn(_RANK) / _RANK**0.5)
        self.joints = nn.Parameter(
            0.3 * torch.randn(len(servos.hinges), _RANK, 3 * _RANK) / _RANK**0.5
        )
        self.base = nn.Linear(_RANK, goal_size)

    def forward(self, poses: Tensor) -> Tensor:
        (cos, sin), held = self.waves(poses), self.tool
        for joint in reversed(range(len(self.joints))):
            fixed, along, across = (held @ self.joints[joint]).chunk(3, dim=-1)
            held = held + fixed + cos[..., joint, None] * along + sin[..., joint, None] * across
        goals: Tensor = self.base(held)
        return goals

    def error(self, observations: Tensor) -> Tensor:
        """For each row, in the goal's units."""
        return self.forward(observations[:, self.places]) - observations[:, : len(self.weights)]

    def loss(self, observations: Tensor) -> Tensor:
        loss: Tensor = (self.error(observations) * self.weights).norm(dim=1).mean()
        return loss

    def fulfilling(
        self, observations: Tensor, goals: Tensor, seeds: Tensor
    ) -> tuple[Tensor, Tensor]:
        """From seeds as (batch, choice, joint), poses near the first that fulfil the goals.

        Both are in strides. Beside them, by how many full steps each misses its goal.
        """
        aims = (goals + self.error(observations))[:, None, None]  # or that would be left over

        def miss(poses: Tensor) -> Tensor:
            return (self.forward(poses * self.strides) - aims) * self.weights

        longest = _LONGEST * (self.limits[1] - self.limits[0])
        ends = refined(miss, seeds, seeds[:, :1], self.limits, longest)
        return ends, miss(ends[:, :, None])[:, :, 0].norm(dim=2)


class Hazard(nn.Module):
    """The log odds that a pose is among those of contacts, and not those of free motion."""

    def __init__(self, servos: Servos) -> None:
        super().__init__()
        self.waves = Waves(servos)
        self.network = network(2 * len(servos.hinges) + 3, *_HIDDEN, 1)
        self._length = _LENGTH * servos.sweep

    def forward(self, poses: Tensor, points: Tensor) -> Tensor:
        """`points` are where the poses put the tool, which is in most contacts."""
        inputs = torch.cat([*self.waves(poses), points / self._length], dim=-1)
        odds: Tensor = self.network(_GAIN * inputs)
        return odds[..., 0]
