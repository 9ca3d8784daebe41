"""All that is worked out from a robot's file: its pose, its scales, its stride and its symmetry."""

from dataclasses import dataclass, replace
from typing import Any

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from farreach.core.errors import InputError
from farreach.core.interface.body import Body, Relabelling
from farreach.core.task import Array
from farreach.envs.legs import symmetry
from farreach.envs.legs.anatomy import Anatomy, close_loops, require_anatomy
from farreach.envs.legs.config import SceneLegsConfig
from farreach.envs.legs.stance import Stance
from farreach.envs.legs.standing import find_stance
from farreach.envs.legs.stride import STRIDE, Stride, plan_stride

FROUDE = 0.5  # the usual speed, in units of √(g h)
_CADENCE = 0.35  # strides in a unit of √(h / g)
_SWEEP = 0.4  # of the hips' height: how far a full action on one joint moves its foot
_WIDEST, _OTHER = 0.5, 0.15  # radians of a full action: at most, and for a joint of no leg
_TRIM = 0.4  # of those, for a robot whose stride alone keeps it up


@dataclass(frozen=True)
class Robot:
    """A joint's target is the stance's, plus the stride's, plus its scale times its action."""

    anatomy: Anatomy  # its motors are servos by now
    stance: Stance
    source: str  # of the pose, in words
    motors: int  # that the file has among its drives
    substeps: int
    scales: Array
    stride: Stride
    body: Body

    @property
    def seconds(self) -> float:
        """For which an action is held."""
        return float(self.substeps * self.anatomy.model.opt.timestep)

    @property
    def upright(self) -> Rotation:
        """The base's orientation when it stands and faces along x."""
        quaternion = self.stance.qpos[self.anatomy.base_pose[3:]]
        return Rotation.from_quat(quaternion, scalar_first=True)


def work_out(model: mujoco.MjModel, floor: int, place: Array, config: SceneLegsConfig) -> Robot:
    """It is tried out at this (x, y). Its motors are made servos, in the model itself."""
    anatomy, gravity = require_anatomy(model), -model.opt.gravity[2]
    if gravity <= 0 or model.opt.gravity[:2].any():
        raise InputError("The gravity of task.mjcf must point down along z.")
    stance, source = find_stance(anatomy, floor, place, config.keyframe)
    stance, height = _facing_forwards(stance, floor), stance.height
    stride_seconds = np.sqrt(height / gravity) / _CADENCE
    substeps = max(round(stride_seconds / STRIDE / model.opt.timestep), 1)
    speed = config.speed or FROUDE * np.sqrt(gravity * height)
    pace = float(speed * substeps * model.opt.timestep)
    stride = plan_stride(stance, pace, config.step_height)
    levers = np.linalg.norm(stance.levers, axis=1)
    share = _TRIM if stride.commands and len(stance.feet) > 2 else 1
    scales = np.where(levers > 0, np.minimum(_SWEEP * height / levers.clip(1e-9), _WIDEST), _OTHER)
    scales = config.action_scale * np.minimum(share * scales, np.ptp(anatomy.limits(), axis=0) / 2)
    joints, actions = len(anatomy.joints), len(scales) + stride.commands
    state = Body.of_state(joints, pace)
    further = state.senses[-1] + 1 + np.arange(actions + stride.clocks)
    body = replace(
        state,
        senses=(*state.senses, *further.tolist()),
        last_action=tuple(further[:actions].tolist()),
        **(_symmetries(stance, stride) if config.symmetry else {}),
    )
    motors, servos = len(anatomy.motors), close_loops(anatomy, stance.qpos, height)
    return Robot(servos, stance, source, motors, substeps, scales, stride, body)


def _facing_forwards(stance: Stance, floor: int) -> Stance:
    """A robot that is drawn facing along y is turned, if its symmetry tells so."""
    anatomy, qpos = stance.anatomy, stance.qpos.copy()
    drawn = Rotation.from_quat(qpos[anatomy.base_pose[3:]], scalar_first=True)
    turned = Rotation.from_rotvec([0, 0, -np.pi / 2]) * drawn
    qpos[anatomy.base_pose[3:]] = turned.as_quat(scalar_first=True)
    before, after = (symmetry.twins(anatomy, at, symmetry.MIRROR) for at in (stance.qpos, qpos))
    return Stance(anatomy, floor, qpos) if after and not before else stance


def _symmetries(stance: Stance, stride: Stride) -> dict[str, Any]:
    def relabelling(matrix: Array) -> Relabelling | None:
        twins = symmetry.twins(stance.anatomy, stance.qpos, matrix)
        if not twins or not (own := stride.relabelled(twins[1], matrix)):
            return None
        (joints, drives), (commands, clock) = twins, own
        actions = symmetry.joined(drives, commands)
        return Relabelling.of(symmetry.joined(joints, joints, actions, clock), actions)

    sides = symmetry.like_sides(stance.anatomy, stance.qpos)
    turn = relabelling(symmetry.turn(sides)) if sides > 1 else None
    return {"sides": sides if turn else 1, "turn": turn, "mirror": relabelling(symmetry.MIRROR)}
