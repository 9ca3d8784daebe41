"""The parts of a MuJoCo model that make a body: its floating base, its joints and their drives."""

from dataclasses import dataclass

import mujoco
import numpy as np
from mujoco import mjtBias, mjtGain, mjtJoint

from farreach.core.errors import InputError
from farreach.core.task import Array
from farreach.envs.scene.actuators import Actuator, actuators

_STIFFNESS = 2.5  # of a motor's servo, for each radian: times the body's weight and its height
_RESPONSE = 4.0  # and at least so much that a joint swings this many times as fast as a leg would
_DAMPING = 0.03  # s: times the stiffness, unless a heavy joint needs more


@dataclass(frozen=True)
class Anatomy:
    model: mujoco.MjModel
    root: int  # the free joint
    joints: Array  # the hinges and slides that hang from it
    drives: list[Actuator]  # the servos and motors on those, at most one each

    @classmethod
    def of(cls, model: mujoco.MjModel) -> "Anatomy | None":
        """Of the floating base with the most drives, since a scene may hold loose objects too."""
        usable = {each.joint: each for each in actuators(model) if _drives(model, each)}
        scalar = np.isin(model.jnt_type, [int(mjtJoint.mjJNT_HINGE), int(mjtJoint.mjJNT_SLIDE)])
        trees, found = model.body_rootid[model.jnt_bodyid], []
        for root in np.flatnonzero(model.jnt_type == int(mjtJoint.mjJNT_FREE)).tolist():
            joints = np.flatnonzero(scalar & (trees == trees[root]))
            drives = [each for joint, each in usable.items() if joint in joints]
            found.append(cls(model, root, joints, drives))
        return max(found, key=lambda each: len(each.drives), default=None)

    @property
    def base(self) -> int:
        return int(self.model.jnt_bodyid[self.root])

    @property
    def base_pose(self) -> Array:
        """Its seven places in `qpos`."""
        places: Array = self.model.jnt_qposadr[self.root] + np.arange(7)
        return places

    @property
    def base_speeds(self) -> Array:
        """Its six places in `qvel`."""
        places: Array = self.model.jnt_dofadr[self.root] + np.arange(6)
        return places

    @property
    def driven(self) -> Array:
        return np.array([each.joint for each in self.drives], int)

    @property
    def motors(self) -> list[Actuator]:
        return [each for each in self.drives if not len(each.targets)]

    def limits(self) -> Array:
        """The least and the greatest target of each drive, as its joint's value."""
        model, rows = self.model, []
        for each in self.drives:
            limited = model.jnt_limited[each.joint]
            low, high = model.jnt_range[each.joint] if limited else (-np.inf, np.inf)
            if len(each.targets) and model.actuator_ctrllimited[each.targets[0]]:
                controls = model.actuator_ctrlrange[each.targets[0]]
                least, most = np.sort((controls - each.offset) / (each.slope * each.gear))
                low, high = max(low, least), min(high, most)
            rows.append((low, high))
        return np.array(rows).T

    def inertias(self, qpos: Array) -> Array:
        """Of what hangs from each drive's joint, its rotor included."""
        data = mujoco.MjData(self.model)
        data.qpos = qpos
        mujoco.mj_forward(self.model, data)
        found = []
        for dof in self.model.jnt_dofadr[self.driven]:
            push, force = np.eye(self.model.nv)[dof], np.zeros(self.model.nv)
            mujoco.mj_mulM(self.model, data, force, push)
            found.append(force[dof])
        return np.array(found)


def require_anatomy(model: mujoco.MjModel) -> Anatomy:
    if (anatomy := Anatomy.of(model)) is None:
        raise InputError(
            "task.mjcf has no floating base, so nothing in it can walk. Give the robot's first "
            "body a <freejoint/>. For an arm, use the preset scene."
        )
    if not anatomy.drives:
        raise InputError(
            "No hinge or slide of the floating base in task.mjcf is driven. Give its joints "
            "<position> or <motor> actuators."
        )
    return anatomy


def _drives(model: mujoco.MjModel, actuator: Actuator) -> bool:
    if actuator.joint is None or not actuator.moves:
        return False
    if len(actuator.targets):
        return bool(actuator.targets[0] < model.nu)
    plain = model.actuator_gaintype[actuator.index] == int(mjtGain.mjGAIN_FIXED)
    return bool(plain and not model.actuator_biasprm[actuator.index, :3].any())


def close_loops(anatomy: Anatomy, qpos: Array, height: float) -> Anatomy:
    """Makes a position servo of each motor, as a motor's driver does, within the same torques.

    It changes the model in place.
    """
    model, motors = anatomy.model, anatomy.motors
    gravity = np.linalg.norm(model.opt.gravity)
    weight = model.body_subtreemass[anatomy.base] * gravity
    for each, inertia in zip(anatomy.drives, anatomy.inertias(qpos), strict=True):
        if len(each.targets):
            continue
        at, control = each.index, each.ctrl[0]
        lever = 1 if model.jnt_type[each.joint] == int(mjtJoint.mjJNT_HINGE) else height
        carrying = _STIFFNESS * weight * height / lever**2
        stiffness = max(carrying, inertia * _RESPONSE**2 * gravity / height)
        damping = max(_DAMPING * stiffness, np.sqrt(stiffness * inertia))
        if model.actuator_ctrllimited[control]:
            forces = np.sort(model.actuator_gainprm[at, 0] * model.actuator_ctrlrange[control])
            if model.actuator_forcelimited[at]:
                forces = forces.clip(*model.actuator_forcerange[at])
            model.actuator_forcerange[at], model.actuator_forcelimited[at] = forces, True
        model.actuator_ctrllimited[control] = False
        model.actuator_biastype[at] = mjtBias.mjBIAS_AFFINE
        model.actuator_gainprm[at, 0] = stiffness / each.gear**2
        model.actuator_biasprm[at, :3] = np.array([0, -stiffness, -damping]) / each.gear**2
    if motors and model.opt.integrator == mujoco.mjtIntegrator.mjINT_EULER:
        model.opt.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST  # for that damping
    return require_anatomy(model)
