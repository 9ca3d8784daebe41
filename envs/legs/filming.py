"""Pictures of a robot: a stick figure that needs no OpenGL, and MuJoCo's own."""

import mujoco
import numpy as np

from farreach.core.task import Array
from farreach.envs.legs.robot import Robot
from farreach.envs.rendering import context

_THICKNESS = 0.07  # of the hips' height
_SIDE = 320  # pixels
_DISTANCE = 5.5  # of the camera, in heights of the hips
_GOAL = np.array([0.1, 0.7, 0.3, 0.6], np.float32)


def stick_figure(robot: Robot, poses: Array) -> tuple[Array, Array]:
    """For rows of `qpos`, the ends of each bone as (row, bone, end, 3), and their radii."""
    anatomy, model = robot.anatomy, robot.anatomy.model
    data, links = mujoco.MjData(model), model.jnt_bodyid[anatomy.joints]
    joint_of = dict(zip(links.tolist(), anatomy.joints.tolist(), strict=True))

    def pivot(body: int) -> Array:
        while body != anatomy.base and body not in joint_of:
            body = model.body_parentid[body]
        point: Array = data.xanchor[joint_of.get(body, anatomy.root)]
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
        self._model, self._robot, self._goal_radius = model, robot, goal_radius
        model.vis.global_.offwidth = model.vis.global_.offheight = _SIDE
        model.vis.headlight.ambient, model.vis.quality.offsamples = (0.4, 0.4, 0.4), 4
        self._data, self._camera = mujoco.MjData(model), mujoco.MjvCamera()
        self._scene = mujoco.MjvScene(model, model.ngeom + 1000)
        for flag in (mujoco.mjtRndFlag.mjRND_SHADOW, mujoco.mjtRndFlag.mjRND_REFLECTION):
            self._scene.flags[flag] = False  # each would draw the meshes again
        self._camera.distance = _DISTANCE * robot.stance.height
        self._camera.azimuth, self._camera.elevation = 55, -28

    def picture(self, qpos: Array, goal: Array) -> Array:
        model, data, scene, stance = self._model, self._data, self._scene, self._robot.stance
        data.qpos = qpos
        mujoco.mj_fwdPosition(model, data)
        floor = stance.soles[:, 2].min()
        self._camera.lookat = *qpos[stance.anatomy.base_pose[:2]], floor + 0.7 * stance.height
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            model, data, mujoco.MjvOption(), None, self._camera, everything, scene
        )
        size, centre = np.array([self._goal_radius, 0.005, 0]), np.array([*goal, floor])
        disc = mujoco.mjtGeom.mjGEOM_CYLINDER
        mujoco.mjv_initGeom(scene.geoms[scene.ngeom], disc, size, centre, np.eye(3).ravel(), _GOAL)
        scene.ngeom += 1
        picture, frame = np.empty((_SIDE, _SIDE, 3), np.uint8), mujoco.MjrRect(0, 0, _SIDE, _SIDE)
        with context.current():
            canvas = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
            mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, canvas)
            mujoco.mjr_render(frame, scene, canvas)
            mujoco.mjr_readPixels(picture, None, frame, canvas)
            canvas.free()
        return picture[::-1]
