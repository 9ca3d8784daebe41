"""Small MuJoCo scenes as tasks, and what a test does with them."""

import numpy as np

from farreach.actors.evaluation import idle, play
from farreach.config.load import load_experiment

PLANAR_ARM = """<mujoco><compiler angle="radian"/>
  <option integrator="implicitfast" timestep=".005"/>
  <default>
    <joint axis="0 1 0" range="-2 2" armature=".05" damping=".5"/><geom type="capsule" size=".025"/>
    <position kp="300" kv="30" inheritrange="1"/>
  </default>
  <worldbody><geom type="plane" size="1 1 .1"/><!--world-->
    <body pos="0 0 .15"><joint name="shoulder"/><geom fromto="0 0 0 0 0 .3" size=".04"/>
      <body pos="0 0 .3"><joint name="elbow" range="-2.6 2.6"/><geom fromto="0 0 0 0 0 .25"/>
        <body pos="0 0 .25"><joint name="wrist"/><geom fromto="0 0 0 0 0 .15"/>
          <site name="tip" pos="0 0 .15"/>
          <body pos="0 .04 .15"><joint name="finger" type="slide" range="0 .02"/>
            <geom type="sphere" size=".01"/></body>
  </body></body></body></worldbody>
  <actuator>
    <position name="shoulder" joint="shoulder"/><position name="elbow" joint="elbow"/>
    <position name="wrist" joint="wrist"/><position name="gripper" joint="finger"/>
  </actuator>
  <keyframe><key name="home" qpos=".3 1 .5 .01" ctrl=".3 1 .5 .01"/></keyframe>
</mujoco>"""


def scene_task(folder, xml, **keys):
    """By state, with the site `tip` as its goal, unless the keys say otherwise."""
    (folder / "scene.xml").write_text(xml)
    keys = {"mjcf": str(folder / "scene.xml"), "goal_site": "tip", "observation": "state"} | keys
    return load_experiment("scene", {"task": keys}).build_task()


def between(joint, low, high):
    return {"joint": joint, "low": low, "high": high}


def pairs_of(task, count=4):
    return task.training_pairs(np.random.default_rng(0), count)


def idle_drift(task, pairs):
    """The farthest that the goal's point comes from its start, in any episode of doing nothing."""
    points, simulation = [], task.simulate(len(pairs))
    outcomes = play(
        simulation, task.scoring, pairs, idle(task.spec), 0, lambda view: points.append(view.state)
    )
    assert not outcomes.unstable.any()
    return np.linalg.norm(np.array(points) - points[0], axis=-1).max()
