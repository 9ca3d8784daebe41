"""Turns actions in [-1, 1] into a scene's controls."""

from collections.abc import Collection
from dataclasses import replace

import mujoco
import numpy as np

from farreach.core.errors import InputError
from farreach.core.task import Array
from farreach.envs.scene.actuators import Actuator, actuators
from farreach.envs.scene.config import JointLimit, SceneConfig
from farreach.envs.scene.names import find, label
from farreach.envs.scene.robot.arm import Arm
from farreach.envs.scene.robot.gearing import BOUNDLESS, Gearing

_USEFUL = 0.1  # the least share of a servo's actions that must aim within its joint's range


def joint_limits(model: mujoco.MjModel, config: SceneConfig) -> dict[int, JointLimit]:
    found = {find(model, "joint", each.joint, "task.limits"): each for each in config.limits}
    if len(found) < len(config.limits):
        raise InputError("task.limits names a joint twice. Give all of its limits at once.")
    return found


class Motors:
    """An action has an entry for each control that has a range and is not still."""

    def __init__(self, model: mujoco.MjModel, config: SceneConfig, arm: Arm | None) -> None:
        self._model, self.arm, own = model, arm, actuators(model)
        if not model.nu:
            raise InputError("task.mjcf has no actuator, so nothing can act. Add an <actuator>.")
        if model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_ACTUATION:
            raise InputError('task.mjcf has <flag actuation="disable">, so nothing can act.')
        still = {find(model, "actuator", name, "task.still") for name in config.still}
        if arm:
            still = {*range(len(own))} - {servo.index for servo in arm.servos}
        self.actuators = [replace(at, moves=at.moves and at.index not in still) for at in own]
        self.still = [own[index] for index in sorted(still)]
        held = np.repeat([each.index in still for each in own], model.actuator_ctrlnum)
        low, high = np.concatenate([each.ranges(model, endless=bool(arm)) for each in own]).T
        # (drive, 2): the values that the file allows, and those to which actions can bring it.
        self.limits: Array = np.vstack(
            [np.column_stack([low, high]), *(at.act_range for at in own)]
        )
        aims, offsets = np.zeros((model.nq, model.nu)), np.zeros(model.nu)
        lead, strides = np.full(model.nu, BOUNDLESS), np.zeros(model.nu)
        if arm:
            entries, self.relative = arm.ctrl, np.isin(np.arange(model.nu), arm.ctrl)
            ends = arm.slopes * np.stack([arm.low, arm.high]) + arm.offsets
            low[entries], high[entries] = np.sort(ends, axis=0)
            aims[arm.qpos, entries], offsets[entries] = arm.slopes, arm.offsets
            lead[entries], strides[entries] = (
                np.abs(arm.slopes) * arm.leads,
                arm.slopes * arm.strides,
            )
        else:
            entries = np.flatnonzero((low < high) & ~held)
            servos = np.isin(np.arange(model.nu), np.concatenate([each.targets for each in own]))
            if config.relative_servos and not servos.any():
                raise InputError("task.relative_servos: the scene has no position servo. Unset it.")
            self.relative = servos & ~held & bool(config.relative_servos)
            strides = config.action_scale * self._scales(config) * (high - low) / 2
        if still and not len(entries):
            raise InputError("task.still names every actuator, so nothing can act. Leave one out.")
        low, high = low.clip(min=-BOUNDLESS), high.clip(max=BOUNDLESS)
        kept = self.relative | held
        middle = np.where(kept, 0, (low + high) / 2)
        self.gearing = Gearing(
            np.diag(strides)[entries], kept.astype(float), middle, low, high, aims, offsets, lead
        )
        self.entries: Array = entries  # the control that each entry of an action is for
        self._strides, self.reach = np.abs(strides), self.limits.copy()
        around = middle[:, None] + self._strides[:, None] * (-1, 1)
        self.reach[: model.nu] = np.where(kept[:, None], np.column_stack([low, high]), around)

    def _scales(self, config: SceneConfig) -> Array:
        """For each control."""
        model, scales = self._model, np.ones(self._model.nu)
        for joint, limit in joint_limits(model, config).items():
            drivers = [each for each in self.actuators if each.joint == joint and each.moves]
            if not drivers:
                raise InputError(
                    f"task.limits: no action drives the {label(model, 'joint', joint)} directly, "
                    "so its scale would have no effect. Leave it out."
                )
            scales[np.concatenate([each.ctrl for each in drivers])] = limit.scale
        return scales

    def slack(self, lengths: Array, drive: Array | None = None) -> Array:
        """`drive`, or one of zeros, with each servo aimed at where it stands."""
        drive = np.zeros(len(self.limits)) if drive is None else drive.copy()
        for each in self.actuators:
            if len(each.targets):
                drive[each.targets] = each.aim(lengths)
            drive[each.lagging] = drive[each.ctrl[:1]] if len(each.lagging) else ()
        return drive

    def require_aim(self, among: Collection[int]) -> None:
        """Refuses a servo of these whose range is in another unit than its joint's."""
        model = self._model
        for servo in (self.actuators[index] for index in (() if self.arm else among)):
            travel = self._travel(servo)
            if travel is None or (control := servo.targets[0]) >= model.nu:
                continue
            (low, high), written = self.reach[control], self.limits[control]
            within = min(high, travel[1]) - max(low, travel[0])
            if within < _USEFUL * 2 * self._strides[control]:
                raise InputError(
                    f"task.mjcf: the {label(model, 'actuator', servo.index)} has a ctrlrange of "
                    f"{written[0]:.4g} to {written[1]:.4g}, but only targets from "
                    f"{travel[0]:.4g} to {travel[1]:.4g} are places of its own, so nearly all "
                    "actions would aim beyond them. MuJoCo never converts a ctrlrange from "
                    "degrees. Write it in radians or metres, or lower task.action_scale."
                )

    def _travel(self, servo: Actuator) -> Array | None:
        """An endless hinge counts as going once round, unless it is geared to something."""
        model, joint = self._model, servo.joint
        if len(servo.targets) != 1:
            return None
        if (travel := servo.travel(model)) is not None or joint is None:
            return travel
        geared = np.stack([model.eq_obj1id, model.eq_obj2id])
        geared = geared[:, model.eq_type == mujoco.mjtEq.mjEQ_JOINT]
        if model.jnt_type[joint] != mujoco.mjtJoint.mjJNT_HINGE or joint in geared:
            return None
        half = np.pi * abs(servo.slope * servo.gear)
        middle = self.limits[servo.targets[0]].clip(-1e9, 1e9).mean()
        return np.array([middle - half, middle + half])
