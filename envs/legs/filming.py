"""Pictures of a robot: a stick figure that needs no OpenGL, and MuJoCo's own."""

import mujoco
import numpy as np

from farreach.core.task import Array
from farreach.envs.legs.robot import Robot
from farreach.envs.lineage import lineage
from farreach.envs.rendering.portrait import Mark, Portrait

_THICKNESS = 0.07  # of the hips' height
_SIDE = 320  # pixels
_DISTANCE = 5.5  # of the camera, in heights of the hips


def stick_figure(robot: Robot, poses: Array) -> tuple[Array, Array]:
    """For rows of `qpos`, the ends of each bone as (row, bone, end, 3), and their radii."""
    anatomy, model = robot.anatomy, robot.anatomy.model
    data, links = mujoco.MjData(model), model.jnt_bodyid[anatomy.joints]
    joint_of = dict(zip(links.tolist(), anatomy.joints.tolist(), strict=True))

    def pivot(body: int) -> Array:
        joints = (joint_of[link] for link in lineage(model, body) if link in joint_of)
        point: Array = data.xanchor[next(joints, anatomy.root)]
        return point

    rows: list[Array] = []
    for data.qpos in poses:
        mujoco.mj_kinematics(model, data)
        bones = [(pivot(model.body_parentid[link]), pivot(link)) for link in joint_of]
        for foot in robot.stance.feet:
            sole = data.xpos[foot.body] + data.xmat[foot.body].reshape(3, 3) @ foot.point
            bones.append((pivot(foot.body), sole))
        rows.append(np.array(bones))
    ends = np.array(rows)
    ends[..., 2] -= robot.stance.soles[:, 2].min()
    return ends, np.full(ends.shape[1], _THICKNESS * robot.stance.height)


class Follower:
    """A camera that keeps beside the robot."""

    def __init__(self, model: mujoco.MjModel, robot: Robot, goal_radius: float) -> None:
        self._portrait, self._stance = Portrait(model, _SIDE), robot.stance
        self._disc = goal_radius, 0.005, 0.0
        camera = self._portrait.camera
        camera.distance, camera.azimuth, camera.elevation = _DISTANCE * robot.stance.height, 55, -28

    def picture(self, qpos: Array, goal: Array) -> Array:
        portrait, stance = self._portrait, self._stance
        portrait.data.qpos, floor = qpos, stance.soles[:, 2].min()
        portrait.camera.lookat = *qpos[stance.anatomy.base_pose[:2]], floor + 0.7 * stance.height
        return portrait.draw(
            [Mark(mujoco.mjtGeom.mjGEOM_CYLINDER, self._disc, np.array([*goal, floor]))]
        )
