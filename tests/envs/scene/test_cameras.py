"""Our pictures against the view that MuJoCo's own visualiser sets up for the same camera."""

import mujoco
import numpy as np
import pytest

from farreach.envs.scene import task as scene_module
from tests.scenes import pairs_of, scene_task

SIZE = 96
SCENE = """<mujoco>
  <option gravity="0 0 0"/>
  <worldbody>
    <body name="table" pos=".1 .1 -.2"><geom type="box" size="3 3 .01" rgba="0 0 1 1"/></body>
    <body pos=".2 -.3 .8" euler="10 0 20">{fixed}</body>
    <body name="slider">
      <joint name="x" type="slide" axis="1 0 0" range="-.3 .3"/>
      <geom name="ball" size=".04" pos="0 .1 0" rgba="1 0 0 1"/><site name="tip"/>
    </body>
    <body pos="0 0 1.3">
      <joint name="tilt" axis="1 0 1" range="-10 10"/><geom size=".01" group="3"/>{moving}
    </body>
  </worldbody>
  <actuator><position joint="x" kp="50"/><position joint="tilt" kp="1"/></actuator>
</mujoco>"""
CAMERAS = {
    "on a fixed body": ('<camera pos="-.1 .1 .5"/>', ""),
    "aimed at a fixed body": ('<camera pos=".5 0 .5" mode="targetbody" target="table"/>', ""),
    "aimed at a moving body": ('<camera pos=".5 0 0" mode="targetbody" target="slider"/>', ""),
    "on a moving body": ("", "<camera/>"),
    "orthographic": ('<camera pos="0 0 .5" projection="orthographic" fovy="1.8"/>', ""),
    "with intrinsics": (
        '<camera pos="0 0 .5" resolution="1280 720" sensorsize=".004 .003" focal=".002 .0025" '
        'principal=".0003 -.0002"/>',
        "",
    ),
}


def seen_by_mujoco(xml, qpos):
    """The ball's row and column."""
    model, camera = mujoco.MjModel.from_xml_string(xml), mujoco.MjvCamera()
    data, scene = mujoco.MjData(model), mujoco.MjvScene(model, 10)
    data.qpos, camera.type, camera.fixedcamid = qpos, mujoco.mjtCamera.mjCAMERA_FIXED, 0
    mujoco.mj_forward(model, data)
    mujoco.mjv_updateScene(model, data, mujoco.MjvOption(), None, camera, 0, scene)
    eye = mujoco.mjv_averageCamera(*scene.camera)
    offset = data.geom("ball").xpos - eye.pos
    if not eye.orthographic:
        offset *= eye.frustum_near / (offset @ eye.forward)
    height = eye.frustum_top - eye.frustum_bottom
    across = offset @ np.cross(eye.forward, eye.up) - eye.frustum_center
    down = (eye.frustum_top - offset @ eye.up) / height
    return SIZE * np.array([down, 0.5 + across / (2 * eye.frustum_width or height)]) - 0.5


@pytest.mark.parametrize("kind", CAMERAS)
def test_things_are_where_mujoco_sees_them(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(scene_module, "_SURVEY", 10)
    xml = SCENE.format(fixed=CAMERAS[kind][0], moving=CAMERAS[kind][1])
    task = scene_task(tmp_path, xml, observation="pixels", picture_size=SIZE)
    simulation, pairs = task.simulate(4), pairs_of(task)
    simulation.reset(pairs, 0)
    for picture, qpos in zip(simulation.desired().astype(int), pairs.goal, strict=True):
        ball = np.argwhere(picture[..., 0] > picture[..., 2])
        assert ball.mean(axis=0) == pytest.approx(seen_by_mujoco(xml, qpos), abs=0.6)
