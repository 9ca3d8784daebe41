"""What each kind of MuJoCo actuator takes as controls, and what it keeps as state."""

from dataclasses import dataclass

import mujoco
import numpy as np
from mujoco import mjtBias, mjtDyn, mjtGain, mjtJoint, mjtTrn

from farreach.core.errors import InputError
from farreach.core.task import Array
from farreach.envs.scene.names import label

_ON_JOINT = (mjtTrn.mjTRN_JOINT, mjtTrn.mjTRN_JOINTINPARENT)
_LAGGING = (mjtDyn.mjDYN_FILTER, mjtDyn.mjDYN_FILTEREXACT, mjtDyn.mjDYN_MUSCLE)
_SLEW = {mjtDyn.mjDYN_PID: 1, mjtDyn.mjDYN_DCMOTOR: 7}  # where `dynprm` has `slewmax`
_WINDUP = {mjtDyn.mjDYN_PID: 0, mjtDyn.mjDYN_DCMOTOR: 8}  # and `imax`


@dataclass(frozen=True)
class Actuator:
    """Its `ctrl` and `act` are places in a **drive**: MuJoCo's `ctrl`, and then its `act`."""

    index: int
    ctrl: Array
    act: Array
    outputs: Array  # places in `actuator_length`
    joint: int | None  # the hinge or slide that it is on
    gear: float
    # A servo pulls its lengths to targets, in the drive. Each is `slope` * length + `offset`.
    targets: Array
    slope: float
    offset: float
    quaternion: bool  # the targets are one, where the lengths are a rotation vector
    lagging: Array  # the activation that follows the first control, if there is one
    act_range: Array  # (len(act), 2)
    moves: bool  # it can set something at rest in motion

    def aim(self, lengths: Array) -> Array:
        """The targets at which it pulls no way, for the scene's `actuator_length`."""
        if not self.quaternion:
            aimed: Array = self.slope * lengths[self.outputs] + self.offset
            return aimed
        turn = np.array([1.0, 0, 0, 0])
        mujoco.mju_quatIntegrate(turn, lengths[self.outputs], 1)
        return turn

    def travel(self, model: mujoco.MjModel) -> Array | None:
        """The least and the greatest target within the limits of its joint or tendon."""
        part = model.actuator_trnid[self.index, 0]
        if self.joint is not None and model.jnt_limited[part]:
            limits = model.jnt_range[part]
        elif model.actuator_trntype[self.index] == mjtTrn.mjTRN_TENDON:
            if not model.tendon_limited[part]:
                return None
            limits = model.tendon_range[part]
        else:
            return None
        return np.sort(self.slope * self.gear * limits + self.offset)

    def ranges(self, model: mujoco.MjModel, endless: bool = False) -> Array:
        """(controls, 2). A servo that has no `ctrlrange` may aim anywhere that it can go.

        Where that has no end it is refused, unless it may be `endless`.
        """
        index, about = self.index, f"task.mjcf: the {label(model, 'actuator', self.index)}"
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
        ranges: Array = model.actuator_ctrlrange[self.ctrl]
        if not len(ranges) or ranges[0, 0] < ranges[0, 1]:
            return ranges
        if self.ctrl[0] in self.targets:
            if len(self.targets) > 1:  # an orientation
                most = 1 if self.quaternion else np.pi
                return np.tile((-most, most), (len(ranges), 1))
            if (travel := self.travel(model)) is not None:
                return np.vstack([travel, ranges[1:]])
            if endless:
                return np.vstack([(-np.inf, np.inf), ranges[1:]])
        raise InputError(f"{about} has no ctrlrange, which actions are scaled to. Give it one.")


def actuators(model: mujoco.MjModel) -> list[Actuator]:
    return [_read(model, index) for index in range(model.nactuator)]


def _read(model: mujoco.MjModel, index: int) -> Actuator:
    ctrl, act, outputs = (
        getattr(model, f"actuator_{kind}adr")[index]
        + np.arange(getattr(model, f"actuator_{kind}num")[index])
        for kind in ("ctrl", "act", "out")
    )
    act += model.nu
    dynamics, gain = mjtDyn(model.actuator_dyntype[index]), mjtGain(model.actuator_gaintype[index])
    push, (bias, stiffness) = model.actuator_gainprm[index], model.actuator_biasprm[index, :2]
    part, transmission = model.actuator_trnid[index, 0], mjtTrn(model.actuator_trntype[index])
    scalar = transmission in _ON_JOINT and mjtJoint(model.jnt_type[part]) in (
        mjtJoint.mjJNT_HINGE,
        mjtJoint.mjJNT_SLIDE,
    )
    set_by = act if dynamics == mjtDyn.mjDYN_INTEGRATOR else ctrl
    targets, slope, offset = set_by[:0], 1.0, 0.0
    if gain == mjtGain.mjGAIN_SO3:
        targets = set_by
    elif gain in (mjtGain.mjGAIN_PID, mjtGain.mjGAIN_DCMOTOR):
        targets = ctrl[: model.actuator_ctrlspec[index] & int(mujoco.mjtCtrlInput.mjINPUT_POS)]
    elif model.actuator_plugin[index] >= 0:  # MuJoCo's only one is a PID controller
        targets = set_by[-1:]
    elif model.actuator_biastype[index] == mjtBias.mjBIAS_AFFINE and stiffness < 0 and push[0]:
        targets, slope, offset = set_by[-1:], -stiffness / push[0], -bias / push[0]
    slews = dynamics in _SLEW and model.actuator_dynprm[index, _SLEW[dynamics]] > 0
    lagging = act[:1] if slews else act[-1:] if dynamics in _LAGGING else act[:0]
    damper = gain in (mjtGain.mjGAIN_FIXED, mjtGain.mjGAIN_AFFINE) and not push[:2].any()
    group = int(model.actuator_group[index])
    disabled = 0 <= group <= 30 and model.opt.disableactuator >> group & 1
    return Actuator(
        index,
        ctrl,
        act,
        outputs,
        joint=int(part) if scalar else None,
        gear=model.actuator_gear[outputs[0], 0],
        targets=targets,
        slope=slope,
        offset=offset,
        quaternion=len(targets) == 4,
        lagging=lagging,
        act_range=_act_range(model, index, slews),
        moves=len(ctrl) > 0 and not (damper or disabled or transmission == mjtTrn.mjTRN_BODY),
    )


def _act_range(model: mujoco.MjModel, index: int, slews: bool) -> Array:
    limits = np.tile((-np.inf, np.inf), (model.actuator_actnum[index], 1))
    dynamics = mjtDyn(model.actuator_dyntype[index])
    if dynamics in _WINDUP:
        integrates = model.actuator_gainprm[index, 0 if dynamics == mjtDyn.mjDYN_PID else 5] > 0
        if integrates and (most := model.actuator_dynprm[index, _WINDUP[dynamics]]) > 0:
            limits[int(slews)] = -most, most
    elif model.actuator_actlimited[index]:
        limits[:] = model.actuator_actrange[index]
    return limits
