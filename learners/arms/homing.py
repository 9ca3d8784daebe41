"""How any policy for an arm, seen by state, comes to rest at its goal."""

import torch
from torch import Tensor

from farreach.core.interface.servos import Servos

GAIN = 0.8  # of the way that is left, in the time that the servos lag
_LURE = 3.0  # full steps of the goal's point; a policy is unsure of the way to anything nearer
_BRAKING = 0.5  # of the way that the point would go at full speed while the servos settle


def homing(servos: Servos, observations: Tensor, goals: Tensor) -> tuple[Tensor, Tensor]:
    """Goals that lie the same way but not too near, and the share of each action to take.

    That share falls to zero at the goal, so no joint can drift there.
    """
    achieved = observations[:, : goals.shape[1]]
    away = (goals - achieved).norm(dim=1, keepdim=True).clamp(min=1e-9) / servos.sweep
    lures = achieved + (goals - achieved) * (_LURE / away).clamp(min=1)
    return lures, (away / (1 + _BRAKING * servos.settling)).clamp(max=1)


def coasting(servos: Servos, observations: Tensor) -> Tensor:
    """The actions that would keep each joint at its present speed."""
    speeds = [
        observations[:, at] * servos.period / by
        for at, by in zip(servos.speeds, servos.strides, strict=True)
    ]
    return torch.stack(speeds, dim=1)


def paced(ways: Tensor, lag: Tensor | float) -> Tensor:
    """Actions along these ways, in strides, slow enough at their ends for servos with this lag."""
    return no_faster(ways * GAIN / (1 + lag))


def no_faster(steps: Tensor, longest: Tensor | float = 1.0) -> Tensor:
    """The same way, with no entry longer than that."""
    return steps / (steps.abs() / longest).amax(dim=-1, keepdim=True).clamp(min=1)
