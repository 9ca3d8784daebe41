"""What is learned of an arm's poses: where each puts the tool, and which end in contact."""

import torch
from torch import Tensor, nn

from farreach.core.interface.servos import Servos
from farreach.learners.networks.layers import network

_RANK = 24  # a serial chain needs 4 for each vector of its goal; spare ones speed learning up
_LENGTH = 5.0  # full steps of the tool, which count as a radian does
_GAIN = 3.0  # on the inputs, since an obstacle's edge is sharp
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

    def __init__(self, servos: Servos, goal_size: int) -> None:
        super().__init__()
        self.waves = Waves(servos)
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
