"""Turns actions in [-1, 1] into a scene's controls."""

from collections.abc import Collection

import mujoco
import numpy as np

from farreach.core.errors import InputError
from farreach.core.task import Array
from farreach.envs.scene.actuators import Actuator, actuators
from farreach.envs.scene.config import SceneConfig
from farreach.envs.scene.names import label

_USEFUL = 0.1  # the least share of a servo's actions that must aim within its joint's range


class Motors:
    """An action has an entry for each control that has a range. The others stay at zero."""

    def __init__(self, model: mujoco.MjModel, config: SceneConfig) -> None:
        self._model, self._scale, self.actuators = model, config.action_scale, actuators(model)
        if not model.nu:
            raise InputError("task.mjcf has no actuator, so nothing can act. Add an <actuator>.")
        if model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_ACTUATION:
            raise InputError('task.mjcf has <flag actuation="disable">, so nothing can act.')
        self._low, self._high = np.concatenate([_ranges(model, a) for a in self.actuators]).T
        self._entries = np.flatnonzero(self._low < self._high)
        self._middle = (self._low + self._high) / 2
        self._stride = config.action_scale * (self._high - self._low) / 2
        targets = np.concatenate([each.targets for each in self.actuators])
        servos = np.isin(np.arange(model.nu), targets)
        if config.relative_servos and not servos.any():
            raise InputError("task.relative_servos: the scene has no position servo. Unset it.")
        self.relative: Array = servos & config.relative_servos
        self.action_size = len(self._entries)
        # (drive, 2): the values that the file allows, and those to which actions can bring it.
        kept = [each.act_range for each in self.actuators]
        self.limits: Array = np.vstack([np.column_stack([self._low, self._high]), *kept])
        self.reach = self.limits.copy()
        for control in np.flatnonzero(~self.relative):
            self.reach[control] = self._middle[control] + self._stride[control] * np.array([-1, 1])

    def controls(self, actions: Array, before: Array) -> Array:
        moved = np.zeros_like(before)
        moved[:, self._entries] = actions.clip(-1, 1)
        controls: Array = (self._origin(before) + self._stride * moved).clip(self._low, self._high)
        return controls

    def actions(self, controls: Array, before: Array) -> Array:
        """Those that come nearest to giving these controls."""
        change = (controls - self._origin(before))[:, self._entries]
        actions: Array = (change / self._stride[self._entries]).clip(-1, 1)
        return actions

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
        for servo in (self.actuators[index] for index in among):
            travel = self._travel(servo)
            if travel is None or (control := servo.targets[0]) >= model.nu:
                continue
            low, high = self.reach[control]
            within = min(high, travel[1]) - max(low, travel[0])
            if within < _USEFUL * 2 * self._stride[control]:
                raise InputError(
                    f"task.mjcf: the {label(model, 'actuator', servo.index)} has a ctrlrange of "
                    f"{self._low[control]:.4g} to {self._high[control]:.4g}, but only targets from "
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

    def _origin(self, before: Array) -> Array:
        origin: Array = np.where(self.relative, before, self._middle)
        return origin


def _ranges(model: mujoco.MjModel, actuator: Actuator) -> Array:
    """(controls, 2). A servo that has no `ctrlrange` may aim anywhere that it can go."""
    index, about = actuator.index, f"task.mjcf: the {label(model, 'actuator', actuator.index)}"
    callbacks = (
        model.actuator_dyntype[index] == mujoco.mjtDyn.mjDYN_USER,
        model.actuator_gaintype[index] == mujoco.mjtGain.mjGAIN_USER,
        model.actuator_biastype[index] == mujoco.mjtBias.mjBIAS_USER,
    )
    if any(callbacks) and model.actuator_plugin[index] < 0:
        raise InputError(
            f'{about} is of the type "user", and needs code that is not in the file. '
            "Give it one of MuJoCo's own types."
        )
    ranges: Array = model.actuator_ctrlrange[actuator.ctrl]
    if not len(ranges) or ranges[0, 0] < ranges[0, 1]:
        return ranges
    if actuator.ctrl[0] in actuator.targets:
        if len(actuator.targets) > 1:  # an orientation
            most = 1 if actuator.quaternion else np.pi
            return np.tile((-most, most), (len(ranges), 1))
        if (travel := actuator.travel(model)) is not None:
            return np.vstack([travel, ranges[1:]])
    raise InputError(f"{about} has no ctrlrange, which actions are scaled to. Give it one.")
