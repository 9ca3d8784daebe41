"""Puts a user's robot on a floor, among the walls of its ground."""

import mujoco
import numpy as np

from farreach.core.errors import InputError
from farreach.envs.locomotion.ground import Ground
from farreach.envs.scene import archive

_ALL = 2**31 - 1  # as a contact mask
_FLOOR, _WALL = (0.82, 0.84, 0.86, 1), (0.45, 0.5, 0.56, 1)


def build_world(packed: bytes, ground: Ground, visible: bool = False) -> tuple[mujoco.MjModel, int]:
    """The model, and its floor's geom. Unless it is to be `visible`, it has only what collides."""
    with archive.unpacked(packed) as scene:
        plane = mujoco.mjtGeom.mjGEOM_PLANE
        floor = next((each for each in scene.geoms if each.type == plane and _solid(each)), None)
        added = [] if floor else [scene.worldbody.add_geom(type=plane, size=(0, 0, 1), rgba=_FLOOR)]
        floor = floor or added[0]
        floor.size[:2] = 0  # only the drawing of a plane ever ends
        for wall in ground.build(scene, floor.pos[2]):
            wall.rgba = _WALL
            if visible:  # low enough to see over
                wall.size[2] /= 5
                wall.pos[2] = floor.pos[2] + wall.size[2]
            added.append(wall)
        for geom in added:  # whatever the file's defaults are
            geom.contype, geom.conaffinity, geom.group, geom.material = _ALL, _ALL, 0, ""
            geom.condim = 3
        floor.name = name = floor.name or "farreach floor"
        scene.compiler.discardvisual = not visible
        model = scene.compile()
    index, data = model.geom(name).id, mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    if not np.isclose(data.geom_xmat[index, 8], 1):
        raise InputError("The first plane of task.mjcf is its floor, and must be level.")
    return model, index


def _solid(geom: mujoco.MjsGeom) -> bool:
    """One with a name may be in a contact pair."""
    return bool(geom.contype or geom.conaffinity or geom.name)
