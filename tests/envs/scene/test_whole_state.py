"""What a start holds besides `qpos`, and which goals a scene is given."""

import numpy as np
import pytest

from farreach.actors.soundness import require_sound
from farreach.core.errors import InputError
from farreach.envs.scene import task as scene_module
from tests.scenes import between, idle_drift, pairs_of, scene_task

ARM = """<mujoco>
  <compiler angle="radian"/>{option}
  <worldbody>
    <body name="arm">
      <joint name="a" {joint} damping="2"/>
      <geom type="capsule" size=".02" fromto="0 0 0 .4 0 0" mass="1"/>
      <site name="tip" pos=".4 0 0"/>
    </body>
    {bodies}
  </worldbody>
  <actuator>{actuator}</actuator>{more}
</mujoco>"""
IMPLICIT = '<option integrator="implicitfast"/>'
LEVEL, LIFTING = 'axis="0 0 1" range="-1.5 1.5"', 'axis="0 1 0" range="-1.5 1.5"'
SERVO = '<position name="servo" joint="a" kp="80" ctrlrange="-1.5 1.5"/>'


@pytest.fixture
def arm(tmp_path, monkeypatch):
    monkeypatch.setattr(scene_module, "_SURVEY", 20)

    def build(actuator=SERVO, joint=LEVEL, bodies="", more="", option=IMPLICIT, **keys):
        parts = {"actuator": actuator, "joint": joint, "bodies": bodies, "more": more}
        return scene_task(tmp_path, ARM.format(option=option, **parts), **keys)

    return build


def keyframe(values):
    return f"<keyframe><key {values}/></keyframe>"


def after(task, action, steps=40):
    simulation = task.simulate(1)
    views = [simulation.reset(pairs_of(task, 1), 0)]
    views += [simulation.step(np.full((1, task.spec.action_size), action)) for _ in range(steps)]
    return views[0].state[0], views[-1].state[0]


def angle(point):
    return np.arctan2(point[1], point[0])


def test_an_unnamed_keyframe_gives_its_activation_which_follows_a_varied_start(arm):
    integrating = '<intvelocity joint="a" kp="80" ctrlrange="-1 1" actrange="-1.5 1.5"/>'
    key = {"more": keyframe('qpos=".8" act=".9"'), "keyframe": 0}
    assert angle(after(arm(integrating, **key), 0)[1]) == pytest.approx(0.9, abs=1e-3)
    varied = arm(integrating, starts=[between("a", -0.5, -0.5)], **key)
    assert angle(after(varied, 0)[1]) == pytest.approx(-0.4, abs=1e-3)


def test_a_keyframe_gives_its_controls_and_velocities(arm):
    task = arm(
        more=keyframe('qpos=".8" ctrl=".6" qvel="3"'), keyframe=0, relative_servos=True, arm=False
    )
    assert task.simulate(1).reset(pairs_of(task, 1), 0).observation[0, 3:] == pytest.approx(
        [0.8, 3, 0.6]
    )


def test_a_keyframe_gives_the_pose_of_a_mocap_body(arm):
    bodies = """<body name="handle" mocap="true" pos="0 2 0"/>
      <body name="cart" pos="0 2 0"><joint name="x" type="slide" axis="1 0 0"/><geom size=".05"/>
        <body name="boom"><joint name="b" range="-1 1" damping="2"/>
          <geom size=".02" pos=".3 0 0"/><site name="end" pos=".3 0 0"/></body></body>"""
    more = '<equality><weld body1="handle" body2="cart" solimp=".999 .999 .001"/></equality>'
    more += keyframe('qpos="0 .7 0" mpos=".7 2 0"')
    servo = SERVO.replace('joint="a"', 'joint="b"')
    task = arm(servo, bodies=bodies, more=more, keyframe=0, goal_site="end")
    assert after(task, 0)[1] == pytest.approx([1, 2, 0], abs=1e-3)


def test_doing_nothing_holds_a_start_against_gravity_where_zero_does_not(arm):
    task = arm(joint=LIFTING, starts=[between("a", -1.2, -0.8)], arm=False)
    assert idle_drift(task, pairs_of(task)) < 1e-4
    assert np.linalg.norm(np.subtract(*after(task, 0))) > 0.3


@pytest.mark.slow
def test_goals_are_those_that_a_weak_motor_can_hold(arm):
    motor = '<motor name="weak" joint="a" ctrlrange="-1 1"/>'  # holding it level takes 1.96 N m
    goals = pairs_of(arm(motor, LIFTING), 12).goal[:, 0]
    assert (0.2 * 9.81 * np.cos(goals)).max() < 1.05
    level = {"goals": [between("a", -0.5, 0.5)]}
    with pytest.raises(InputError, match=r"joint 'a' gives way, since the actuator 'weak'"):
        arm(motor, LIFTING, **level)
    assert np.abs(pairs_of(arm(motor, LIFTING, held_goals=False, **level)).goal).max() <= 0.5


def test_goals_turn_a_ball_joint_about_the_axes_that_are_driven(arm):
    motors = '<motor joint="a" gear="0 0 1" ctrlrange="-1 1"/>'
    task = arm(motors, 'type="ball" range="0 1"', option='<option gravity="0 0 0"/>')
    turns = pairs_of(task, 30).goal
    assert not turns[:, 1:3].any()
    assert 0.4 < np.abs(turns[:, 3]).max() <= np.sin(0.5)


def test_an_unnamed_free_joint_answers_to_its_body_and_its_number(arm):
    box = '<body name="box" pos="0 2 0"><freejoint/><geom size=".05"/></body>'
    for joint in ("box", 1):
        task = arm(bodies=box, starts=[between(joint, [1, 2, 3], [1, 2, 3])])
        assert pairs_of(task, 1).start[0, 1:4].tolist() == [1, 2, 3]


def test_a_scene_with_ipc_contact_is_played_and_repeats(arm):
    cloth = """<flexcomp name="cloth" dim="2" count="2 2 1" spacing=".1 .1 .1" pos="0 1 0">
      <contact ipc="true"/><edge equality="true"/></flexcomp>"""
    task = arm(bodies=cloth, option='<option integrator="discrete"/>', arm=False)
    simulation, pairs = task.simulate(2), pairs_of(task, 2)
    ends = []
    for _ in range(2):
        simulation.reset(pairs, 0)
        ends.append([simulation.step(np.full((2, 1), 0.5)) for _ in range(30)][-1].state)
    assert np.array_equal(*ends)
    assert angle(ends[0][0]) == pytest.approx(0.75, abs=0.01)


@pytest.mark.parametrize(
    ("actuator", "message"),
    [
        (SERVO.replace("-1.5 1.5", "-86 86"), "'servo' has a ctrlrange of -86 to 86.*degrees"),
        (
            '<general name="own" joint="a" gaintype="user" ctrlrange="-1 1"/>',
            "'own' is of the type",
        ),
    ],
)
def test_an_actuator_that_cannot_give_a_true_result_is_refused_by_name(arm, actuator, message):
    with pytest.raises(InputError, match=message):
        require_sound(arm(actuator, arm=False), "unseen", aligned=False)
