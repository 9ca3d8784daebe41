"""Where a scene's bodies and sites are, in torch: the twin of `mj_kinematics`."""

from collections.abc import Mapping

import mujoco
import numpy as np
import torch
from torch import Tensor

from farreach.core.task import Array

Frame = tuple[Tensor, Tensor]
"""Places as (batch, 3), and rotation matrices as (batch, 3, 3)."""

_KIND = mujoco.mjtJoint
# Its product with a vector is the matrix of that vector's cross product.
_CROSS = -np.cross(np.eye(3)[:, None], np.eye(3)).reshape(3, 9)


def site_frame(model: mujoco.MjModel, site: int, state: Mapping[str, Tensor]) -> Frame:
    frame = body_frame(model, model.site_bodyid[site], state)
    return _within(frame, model.site_pos[site], model.site_quat[site])


def body_frame(model: mujoco.MjModel, body: int, state: Mapping[str, Tensor]) -> Frame:
    """`state` has `qpos`, and the flat `mocap_pos` and `mocap_quat` if the scene has any."""
    qpos = state["qpos"]
    if not body:
        origin = qpos.new_zeros(qpos.shape[0], 3)
        return origin, origin[:, None] + torch.eye(3)
    if (mocap := int(model.body_mocapid[body])) >= 0:
        turn = _rotation(state["mocap_quat"][:, 4 * mocap : 4 * mocap + 4])
        return state["mocap_pos"][:, 3 * mocap : 3 * mocap + 3], turn
    parent = body_frame(model, model.body_parentid[body], state)
    place, turn = _within(parent, model.body_pos[body], model.body_quat[body])
    for joint in np.flatnonzero(model.jnt_bodyid == body):
        kind, at = _KIND(model.jnt_type[joint]), int(model.jnt_qposadr[joint])
        axis, anchor = _constant(model.jnt_axis[joint]), _constant(model.jnt_pos[joint])
        moved = qpos[:, at : at + 1] - float(model.qpos0[at])
        if kind == _KIND.mjJNT_FREE:
            place, turn = qpos[:, at : at + 3], _rotation(qpos[:, at + 3 : at + 7])
        elif kind == _KIND.mjJNT_SLIDE:
            place = place + moved * (turn @ axis)
        else:
            hinged = torch.cat([(moved / 2).cos(), (moved / 2).sin() * axis], dim=1)
            turned = turn @ _rotation(hinged if kind == _KIND.mjJNT_HINGE else qpos[:, at : at + 4])
            place, turn = place + (turn - turned) @ anchor, turned
    return place, turn


def _within(frame: Frame, offset: Array, quaternion: Array) -> Frame:
    (place, turn), matrix = frame, np.empty(9)
    mujoco.mju_quat2Mat(matrix, quaternion)
    return place + turn @ _constant(offset), turn @ _constant(matrix.reshape(3, 3))


def _rotation(quaternions: Tensor) -> Tensor:
    unit = quaternions / quaternions.norm(dim=1, keepdim=True).clamp(min=1e-12)
    cross = (unit[:, 1:] @ _constant(_CROSS)).reshape(-1, 3, 3)
    rotation: Tensor = torch.eye(3) + 2 * unit[:, :1, None] * cross + 2 * cross @ cross
    return rotation


def _constant(values: Array) -> Tensor:
    return torch.tensor(values.tolist())
