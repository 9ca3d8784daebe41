"""Poses that fulfil a goal, by damped least squares on learned kinematics."""

from collections.abc import Callable

import torch
from torch import Tensor

from farreach.learners.arms.homing import no_faster

_NUDGE = 0.05  # strides, for the finite differences
_ROUNDS, _PULLED = 7, 4  # the first of which also draw a pose towards the arm's own
_PULL = 0.6
_DAMPING = 0.06  # of the goal's move in a full step


def refined(
    miss: Callable[[Tensor], Tensor], poses: Tensor, near: Tensor, limits: Tensor, longest: Tensor
) -> Tensor:
    """From seeds of shape (..., joint), poses at which `miss` is about zero.

    Poses are in strides, and `miss` is in full steps. What it leaves free stays as in `near`.
    """
    size = poses.shape[-1]
    nudges = _NUDGE * torch.eye(size + 1, device=poses.device)[:, 1:]
    for turn in range(_ROUNDS):
        misses = miss(poses[..., None, :] + nudges)
        left, slopes = misses[..., :1, :], (misses[..., 1:, :] - misses[..., :1, :]) / _NUDGE
        pull = no_faster((near - poses)[..., None, :] * (_PULL * (turn < _PULLED)), longest)
        # Far from the goal the slopes soon mislead, so the step is damped more.
        damping = _DAMPING**2 + 0.002 * left.square().sum(dim=-1, keepdim=True)
        square = slopes @ slopes.transpose(-1, -2) + damping * torch.eye(size, device=poses.device)
        step = pull - _solved(square, slopes @ (left + pull @ slopes).transpose(-1, -2)).transpose(
            -1, -2
        )
        poses = (poses + no_faster(step, longest)[..., 0, :]).maximum(limits[0]).minimum(limits[1])
    return poses


def _solved(square: Tensor, right: Tensor) -> Tensor:
    """By Gauss-Jordan elimination, since ONNX has no solver. `square` is positive definite."""
    rows, unit = (
        torch.cat([square, right], dim=-1),
        torch.eye(square.shape[-1], device=right.device),
    )
    for at in range(len(unit)):
        pivot = rows[..., at : at + 1, :] / rows[..., at : at + 1, at : at + 1]
        rows = rows - (rows[..., at : at + 1] - unit[:, at : at + 1]) * pivot
    return rows[..., -1:]
