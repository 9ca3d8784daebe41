"""All that is worked out from a robot's file: its pose, its scales, its stride and its symmetry."""

from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from farreach.core.body import Body, Relabelling, Table
from farreach.core.errors import InputError
from farreach.core.task import Array
from farreach.envs.legs import symmetry
from farreach.envs.legs.anatomy import Anatomy, close_loops, require_anatomy
from farreach.envs.legs.config import SceneLegsConfig
from farreach.envs.legs.stance import Stance
from farreach.envs.legs.standing import find_stance

STRIDE = 12  # actions in which every foot is lifted once
FROUDE = 0.5  # the usual speed, in units of √(g h)
_CADENCE = 0.35  # strides in a unit of √(h / g)
_STEP_HEIGHT, _BIPED_STEP_HEIGHT = 0.25, 0.125  # of the hips' height
_SWEEP = 0.4  # of that height: how far a full action on one joint moves its foot
_WIDEST, _OTHER = 0.5, 0.15  # radians of a full action: at most, and for a joint of no leg


@dataclass(frozen=True)
class Robot:
    """A joint's target is `targets + scales * action + lifts * swing`, within `limits`."""

    anatomy: Anatomy  # its motors are servos by now
    stance: Stance
    source: str  # of the pose, in words
    motors: int  # that the file has among its drives
    substeps: int
    scales: Array
    lifts: Array
    beats: Array  # for each drive, 1 or −1 by the half of a stride in which its foot swings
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
    levers = np.linalg.norm(stance.levers, axis=1)
    scales = np.where(levers > 0, np.minimum(_SWEEP * height / levers.clip(1e-9), _WIDEST), _OTHER)
    scales = config.action_scale * np.minimum(scales, np.ptp(anatomy.limits(), axis=0) / 2)
    lifts, beats = _stepping(stance, config.step_height)
    joints, drives = len(anatomy.joints), len(anatomy.drives)
    state = Body.of_state(joints, 0)
    further = state.senses[-1] + 1 + np.arange(drives + 2)  # the last action, and the clock
    body = Body.of_state(
        joints,
        float(speed * substeps * model.opt.timestep),
        senses=(*state.senses, *further.tolist()),
        last_action=tuple(further[:drives].tolist()),
        **(_symmetries(stance, beats) if config.symmetry else {}),
    )
    motors, servos = len(anatomy.motors), close_loops(anatomy, stance.qpos, height)
    return Robot(servos, stance, source, motors, substeps, scales, lifts, beats, body)


def _facing_forwards(stance: Stance, floor: int) -> Stance:
    """A robot that is drawn facing along y is turned, if its symmetry tells so."""
    anatomy, qpos = stance.anatomy, stance.qpos.copy()
    drawn = Rotation.from_quat(qpos[anatomy.base_pose[3:]], scalar_first=True)
    turned = Rotation.from_rotvec([0, 0, -np.pi / 2]) * drawn
    qpos[anatomy.base_pose[3:]] = turned.as_quat(scalar_first=True)
    before, after = (symmetry.twins(anatomy, at, symmetry.MIRROR) for at in (stance.qpos, qpos))
    return Stance(anatomy, floor, qpos) if after and not before else stance


def _stepping(stance: Stance, step_height: float | None) -> tuple[Array, Array]:
    """Every other foot round the body swings together: a trot on four, and a tripod on six."""
    feet, beats = stance.feet, np.zeros(len(stance.targets))
    if len(feet) % 2:
        if step_height:
            raise InputError(
                f"task.step_height lifts every other foot in turn, and this robot has {len(feet)}. "
                "Leave it out."
            )
        return beats, beats
    if step_height is None:
        step_height = stance.height * (_STEP_HEIGHT if len(feet) > 2 else _BIPED_STEP_HEIGHT)
    if step_height >= stance.height:
        raise InputError(
            f"task.step_height must be under the height of the hips, {stance.height:.3g} m."
        )
    if not step_height:
        return beats, beats
    for place, foot in enumerate(feet):
        beats[list(foot.chain)] += (-1) ** place  # a joint that carries both kinds is left out
    return stance.lifted(step_height) - stance.targets, np.sign(beats)


def _symmetries(stance: Stance, beats: Array) -> dict[str, Any]:
    def relabelling(matrix: Array) -> Relabelling | None:
        if not (found := symmetry.twins(stance.anatomy, stance.qpos, matrix)):
            return None
        joints, drives = found
        # Where the feet change their beats, the clock is half a stride on.
        for sign in (1, -1):
            if np.array_equal(sign * beats[drives[0]], beats):
                clock: Table = np.arange(2), np.full(2, sign)
                return Relabelling.of(symmetry.joined(joints, joints, drives, clock), drives)
        return None

    sides = symmetry.like_sides(stance.anatomy, stance.qpos)
    turn = relabelling(symmetry.turn(sides)) if sides > 1 else None
    return {"sides": sides if turn else 1, "turn": turn, "mirror": relabelling(symmetry.MIRROR)}
