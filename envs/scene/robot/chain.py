"""Tells whether a scene is an arm, and finds its joints."""

from collections.abc import Sequence

import mujoco
import numpy as np

from farreach.core.errors import InputError
from farreach.core.task import Array
from farreach.envs.lineage import lineage
from farreach.envs.scene.actuators import Actuator
from farreach.envs.scene.config import SceneConfig
from farreach.envs.scene.names import find, label

_ONLY_ARMS = "is for an arm, whose joints each have a position servo"


def ancestors(model: mujoco.MjModel, body: int) -> Array:
    """Marks the degrees of freedom between a body and the world."""
    return np.isin(model.dof_bodyid, lineage(model, body))


def chain(
    model: mujoco.MjModel, actuators: Sequence[Actuator], body: int, config: SceneConfig
) -> list[Actuator]:
    """The servos that carry the body and are not still, from the base on. Empty for no arm."""
    joints = list(dict.fromkeys(model.dof_jntid[ancestors(model, body)].tolist()))
    drivers = [[each for each in actuators if each.joint == joint] for joint in joints]
    obstacle = _obstacle(model, joints, drivers) or _declined(config)
    if not obstacle:
        still = {find(model, "actuator", name, "task.still") for name in config.still}
        if moving := [servo for (servo,) in drivers if servo.index not in still]:
            return moving
        raise InputError("task.still names every actuator that moves the goal. Leave one out.")
    limited = any(each.speed or each.travel for each in config.limits)
    asked = {"arm": config.arm, "max_speed": config.max_speed, "limits' speed or travel": limited}
    for key in filter(asked.get, asked):
        raise InputError(f"task.{key} {_ONLY_ARMS}, and {obstacle}. Leave it out.")
    return []


def _obstacle(
    model: mujoco.MjModel, joints: Sequence[int], drivers: Sequence[Sequence[Actuator]]
) -> str | None:
    if not joints:
        return "no joint carries the goal's site or body"
    tied = np.stack([model.eq_obj1id, model.eq_obj2id])[:, model.eq_active0.astype(bool)]
    tied = tied[:, model.eq_type[model.eq_active0.astype(bool)] == mujoco.mjtEq.mjEQ_JOINT]
    for joint, own in zip(joints, drivers, strict=True):
        plain = len(own) == 1 and own[0].moves and np.array_equal(own[0].targets, own[0].ctrl[:1])
        if not plain or joint in tied:
            return f"the {label(model, 'joint', joint)} has none of its own"
    loops = np.isin(model.eq_type, [int(mujoco.mjtEq.mjEQ_CONNECT), int(mujoco.mjtEq.mjEQ_WELD)])
    for loop in np.flatnonzero(loops & model.eq_active0).tolist():
        ends = np.array([model.eq_obj1id[loop], model.eq_obj2id[loop]])
        if model.eq_objtype[loop] == mujoco.mjtObj.mjOBJ_SITE:
            ends = model.site_bodyid[ends]
        within = ancestors(model, ends[0]) ^ ancestors(model, ends[1])
        if np.isin(model.dof_jntid[within], joints).any():
            return f"the {label(model, 'equality', loop)} ties this one down"
    return None


def _declined(config: SceneConfig) -> str | None:
    if config.arm is False:
        return "task.arm is false"
    if config.relative_servos is False:
        return "task.relative_servos is false"
    if config.action_scale != 1 and not config.relative_servos:
        return "task.action_scale without task.relative_servos makes actions set the targets"
    return None


def home(model: mujoco.MjModel) -> int | None:
    """The keyframe of that name, if there is one."""
    named = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_KEY, "home")
    return named if named >= 0 else None
