"""A scene's episode as people see it, with the goal marked."""

import mujoco
import numpy as np

from farreach.core.task import Array
from farreach.envs.rendering.portrait import Mark, Portrait
from farreach.envs.scene.puppet import WHOLE
from farreach.envs.scene.simulation import Rig

SIDE = 360  # pixels
_ARROW = 0.2  # of the view's radius
_AXIS_COLOURS = ((0.9, 0.2, 0.1, 1), (0.1, 0.7, 0.2, 1), (0.2, 0.4, 1, 1))


class Drawing:
    """From one of the scene's cameras, or else from one that has these points in view."""

    def __init__(self, rig: Rig, camera: int | None, points: Array) -> None:
        self._rig, self._portrait = rig, Portrait(rig.model, SIDE)
        centre = (points.min(axis=0) + points.max(axis=0)) / 2
        self._radius = max(np.linalg.norm(points - centre, axis=1).max(), 4 * rig.senses.aim.radius)
        view = self._portrait.camera
        view.lookat, view.azimuth, view.elevation = centre, 135, -25
        view.distance = self._radius / np.sin(np.radians(rig.model.vis.global_.fovy / 2))
        if camera is not None:
            view.type, view.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, camera

    def picture(self, state: Array, goal: Array) -> Array:
        """`state` is a row of a batch's, and `goal` the point with any axes' directions."""
        aim, (point, *directions) = self._rig.senses.aim, goal.reshape(-1, 3)
        mujoco.mj_setState(self._rig.model, self._portrait.data, state, WHOLE)
        size = max(aim.radius, 0.04 * self._radius)
        marks = [Mark(mujoco.mjtGeom.mjGEOM_SPHERE, [size] * 3, point)]
        for axis, direction in zip(aim.axes, directions, strict=True):
            turn, matrix = np.empty(4), np.empty(9)
            mujoco.mju_quatZ2Vec(turn, direction)
            mujoco.mju_quat2Mat(matrix, turn)
            shape = 0.3 * size, 0.3 * size, 2 * _ARROW * self._radius
            marks.append(
                Mark(mujoco.mjtGeom.mjGEOM_ARROW, shape, point, matrix, _AXIS_COLOURS[axis])
            )
        return self._portrait.draw(marks)
