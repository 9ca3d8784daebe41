"""Counts the contacts that a robot should not make: with itself, and with what is fixed."""

from collections.abc import Collection

import mujoco
import numpy as np
from mujoco import mjtObj

from farreach.core.task import Array
from farreach.envs.lineage import lineage
from farreach.envs.scene.puppet import Puppet

_BODY, _SUBTREE = mjtObj.mjOBJ_BODY, mjtObj.mjOBJ_XBODY


def add_sensors(
    scene: mujoco.MjSpec, puppet: Puppet, rest: Array, joints: Collection[int], hand: int | None
) -> Array:
    """Gives the scene contact sensors, after its own. Their sum with these weights is the count.

    The robot is the kinematic trees of `joints`. Bodies that touch at `rest` may go on doing so,
    as may any two in the subtree of `hand`, such as a gripper's fingers.
    """
    model = puppet.model
    trees = np.unique(model.body_treeid[model.jnt_bodyid[np.array([*joints], int)]])
    roots = [int(np.argmax(model.body_treeid == tree)) for tree in trees]
    solid = model.geom_bodyid[(model.geom_contype | model.geom_conaffinity) > 0]
    solid = np.union1d(solid, model.geom_bodyid[np.append(model.pair_geom1, model.pair_geom2)])
    fixed = solid[model.body_treeid[solid] < 0].tolist()
    sensors = [(_SUBTREE, a, _SUBTREE, b, 1) for a in roots for b in roots if a <= b]
    sensors += [(_SUBTREE, root, _BODY, body, 1) for root in roots for body in fixed]
    sensors += [] if hand is None else [(_SUBTREE, hand, _SUBTREE, hand, -1)]
    puppet.place(rest)
    geoms = puppet.data.contact.geom[(puppet.data.contact.geom >= 0).all(axis=1)]  # and no flex
    for pair in np.unique(np.sort(model.geom_bodyid[geoms], axis=1), axis=0):
        own = np.isin(model.body_treeid[pair], trees)
        counted = own.any() and (own | (model.body_treeid[pair] < 0)).all()
        if counted and not all(hand in lineage(model, body) for body in pair):
            sensors.append((_BODY, pair[0], _BODY, pair[1], -1))
    bodies = {body.id: body for body in scene.bodies}
    for kind, first, other_kind, second, _ in sensors:
        for body in (first, second):
            bodies[body].name = f"farreach/{body}" if _unnamed(model, body) else bodies[body].name
        scene.add_sensor(
            type=mujoco.mjtSensor.mjSENS_CONTACT,
            objtype=kind,
            objname=bodies[first].name,
            reftype=other_kind,
            refname=bodies[second].name,
            intprm=[1 << int(mujoco.mjtConDataField.mjCONDATA_FOUND), 0, 1],
        )
    return np.array([sensor[-1] for sensor in sensors])


def _unnamed(model: mujoco.MjModel, body: int) -> bool:
    return not model.names[model.name_bodyadr[body]]
