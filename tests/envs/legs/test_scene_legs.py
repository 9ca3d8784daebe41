from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from farreach.core.errors import InputError
from farreach.envs.legs.checking import require_true
from farreach.envs.legs.config import SceneLegsConfig
from farreach.envs.legs.stride import STRIDE
from farreach.learners.base.agent import tensor
from farreach.learners.cqm.goal_space import unit
from farreach.methods import CQM, CQMConfig
from tests.robots import ANT, BIPED, DOG, LAME_DOG, SERVO_DOG, TURNED_DOG, robot

STANDING = {"motors": DOG, "servos": SERVO_DOG, "turned": TURNED_DOG, "ant": ANT}


def started(task, count, seed=0):
    simulation = task.simulate(count)
    return simulation, simulation.reset(task.training_pairs(np.random.default_rng(0), count), seed)


@pytest.mark.parametrize("name", STANDING)
def test_with_no_action_a_robot_trots_on_the_spot(name):
    task = robot(STANDING[name])
    simulation, first = started(task, 2)
    views = [simulation.step(np.zeros((2, task.spec.action_size))) for _ in range(3 * STRIDE)]
    assert not (views[-1].terminated | views[-1].unstable).any()
    assert (
        np.linalg.norm(views[-1].state - first.state, axis=1).max() < 1.5 * task.robot.stance.height
    )
    bones, _ = task.skeleton(np.array([view.observation[0] for view in views[-STRIDE:]]))
    feet = bones[:, -4:, 1, 2]  # they go round the body, so every other one is a diagonal pair
    highest = feet.argmax(axis=0) // (STRIDE // 2)
    assert highest[0] == highest[2] != highest[1] == highest[3]
    assert (feet.max(axis=0) > 0.05 * task.robot.stance.height).all()
    assert feet.min(axis=0) == pytest.approx(0, abs=0.05 * task.robot.stance.height)


@pytest.mark.parametrize("name", STANDING)
def test_the_description_that_is_worked_out_fits_the_robots_own_steps(name):
    task = robot(STANDING[name])
    simulation, first = started(task, 16)
    actions = 0.5 * task.spec.held_actions(np.random.default_rng(0), 2 * STRIDE, 16)
    views = [first, *map(simulation.step, actions)]
    seen, up = np.array([view.observation for view in views]), ~views[-1].terminated
    steps = seen[:-1, up], actions[:, up], seen[1:, up]
    require_true(name, task.spec.body, *map(np.concatenate, steps))
    assert task.spec.body.mirror
    assert task.spec.body.sides == (4 if name == "ant" else 1)


def test_the_three_commands_alone_move_it_forwards_to_the_left_and_round():
    simulation, _ = started(robot(), 4)
    simulation.batch.qpos[:, :2], simulation.batch.qpos[:, 3:7] = 0, (1, 0, 0, 0)
    actions = 0.6 * np.eye(16, 15)[12:]  # the last has none
    seen = [simulation.step(actions) for _ in range(2 * STRIDE)][-1].observation
    moves = np.column_stack([seen[:, :2], 2 * np.arctan2(seen[:, 6], seen[:, 3])])
    moves = moves[:3] - moves[3]
    assert (moves.diagonal() > (0.3, 0.03, 0.5)).all()
    assert moves.argmax(axis=0).tolist() == [0, 1, 2]


def test_a_robot_that_is_drawn_sideways_is_the_same_robot():
    plain, turned = (robot(text).robot for text in (DOG, TURNED_DOG))
    assert turned.stance.soles == pytest.approx(plain.stance.soles, abs=1e-3)


def test_a_keyframe_is_the_standing_pose_and_straight_legs_are_bent():
    assert robot(SERVO_DOG).robot.stance.targets == pytest.approx([0, 0.9, -1.8] * 4)
    crouch = robot(DOG).robot.stance
    assert crouch.height == pytest.approx(0.7 * (0.42 + 0.018), abs=0.02)
    assert abs(crouch.soles[:, 0].mean()) < 0.03


def test_a_motor_keeps_its_greatest_torque():
    simulation, _ = started(robot(action_scale=10), 4)
    forces, largest = simulation.batch.bind("qfrc_actuator"), 0
    for actions in np.random.default_rng(0).choice([-1.0, 1.0], (6, 4, 15)):
        simulation.step(actions)
        largest = max(largest, np.abs(forces).max())
    assert largest == pytest.approx(25)


def test_symmetry_is_not_needed():
    assert robot(LAME_DOG).spec.body.mirror is None
    assert robot(symmetry=False).spec.body.mirror is None
    assert not robot(step_height=0).robot.stride.lifts.any()


def test_a_mirrored_step_is_one_that_the_robot_really_takes():
    task = robot()
    body, (simulation, _) = task.spec.body, started(task, 2)
    _, (action_order, action_signs) = body.mirror.tables()
    qpos = simulation.batch.qpos
    tipped = Rotation.from_rotvec([[0.1, 0.1, 0.4], [-0.1, 0.1, -0.4]]).as_quat(scalar_first=True)
    qpos[:, :2], qpos[:, 3:7], qpos[:, 7:] = 0, tipped, task.robot.stance.targets
    own = np.random.default_rng(0).uniform(-1, 1, (3, 15)).astype("f4")
    actions = np.stack([own, action_signs * own[:, action_order]], axis=1)
    task.robot.stride.beats[:] = (
        0  # the mirror image is half a stride on, and these two share a clock
    )
    before, after = [simulation.step(each).observation for each in actions][-2:]
    for seen in (before, after):
        seen[1, -2:] *= -1

    gait = CQM.build_policy(CQMConfig(), task.spec).controller.low_level
    rows = [0, 1, 0, 1]  # the last two are mirrored in learning
    steps = {"observation": before, "next_observation": after, "action": actions[-1]}
    steps = {key: tensor(at[rows]) for key, at in steps.items()}
    steps["terminated"] = torch.zeros(4, dtype=bool)
    batch = gait.transitions(steps, unit(torch.tensor([1.0, -1.0] * 2)), 1)
    for found in (batch.codes, batch.actions, batch.next_codes, batch.rewards):
        assert found[[2, 3]].numpy() == pytest.approx(found[[1, 0]].numpy(), abs=0.02)
    assert np.abs(after[0, body.senses] - after[1, body.senses]).max() > 1


def test_a_fall_ends_an_episode_and_stops_its_simulation():
    task = robot(BIPED)
    assert sorted(set(task.robot.stride.beats)) == [-1, 1]
    simulation, _ = started(task, 2)
    views = [simulation.step(np.zeros((2, 9))) for _ in range(5 * STRIDE)]
    assert not views[0].terminated.any()
    assert views[-2].terminated.all()
    assert np.array_equal(views[-2].state, views[-1].state)
    assert task.scoring.termination == "fall"


def test_nan_makes_only_its_own_episode_unstable():
    simulation, _ = started(robot(), 2)
    view = simulation.step(np.array([[np.nan] * 15, [0.0] * 15]))
    assert view.unstable.tolist() == [True, False]
    assert np.isfinite(view.observation).all()


def test_an_episode_starts_alike_however_many_run_beside_it():
    task = robot()
    few, many = (started(task, count)[1].observation[:, 2:] for count in (2, 5))
    assert np.array_equal(few, many[:2])


def test_a_maze_has_walls_of_its_cells_size_and_no_start_is_in_one():
    task = robot(SERVO_DOG, b"...\n##.\n...\n", cell=1.0, success_radius=0.3)
    assert task.true_distance(np.zeros(2), np.array([0, 2.0])) == pytest.approx(4.16, abs=0.01)
    simulation, _ = started(task, 64)
    simulation.step(np.zeros((64, 15)))
    assert np.abs(simulation.batch.qvel[:, :2]).max() < 0.5
    walking, _ = started(task, 2)  # towards the wall, and towards the gap beside it
    walking.batch.qpos[:, :2], walking.batch.qpos[:, 3:7] = (
        [(0, 0), (2, 0)],
        (0.5**0.5, 0, 0, 0.5**0.5),
    )
    ahead = 0.7 * np.eye(15)[[12, 12]]
    walled, free = [walking.step(ahead) for _ in range(4 * STRIDE)][-1].state[:, 1]
    assert walled < 0.35 < 0.5 < free


def test_a_loose_object_and_an_actuator_of_another_kind_are_left_alone():
    ball = '<worldbody><body pos="9 9 1"><freejoint/><geom type="sphere" size="0.1"/></body>'
    brake = '<actuator><velocity joint="front_left_roll" kv="0.1"/>'
    task = robot(DOG.replace("<worldbody>", ball).replace("<actuator>", brake))
    assert task.spec == replace(robot().spec, body=task.spec.body)
    assert "1 other actuators" in " ".join(task.findings())
    simulation, _ = started(task, 1)
    assert not [simulation.step(np.zeros((1, 15))) for _ in range(STRIDE)][-1].terminated


@pytest.mark.parametrize(
    ("text", "keys", "words"),
    [
        (DOG.replace("<freejoint/>", ""), {}, "no floating base"),
        (DOG.replace("<motor joint", "<velocity joint"), {}, "<position> or <motor>"),
        (DOG.replace('gear="25"', 'gear="0.5"'), {}, "does not stand"),
        (SERVO_DOG, {"keyframe": "sit"}, "no keyframe 'sit'. It has home"),
        (DOG, {"step_height": 0.5}, "under the height of the hips"),
        (DOG.replace('timestep="0.004"', 'gravity="0 -9.81 0"'), {}, "must point down"),
        (DOG, {"maze": "u", "cell": 0.7, "success_radius": 0.2}, "needs 0.8 m to turn round"),
        (DOG, {"maze": "mine", "maze_text": b".>.\n"}, "maze mine"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_what_cannot_walk_is_refused_with_the_cause(text, keys, words):
    with pytest.raises(InputError, match=words):
        robot(text, **keys)


@pytest.mark.parametrize(
    "keys", [{"cell": 1.0}, {"maze": "u", "cell": 3.0}, {"success_radius": 1.0}], ids=str
)
def test_keys_that_contradict_one_another_are_refused(keys):
    with pytest.raises(ValueError, match=r"cell|success_radius"):
        SceneLegsConfig(**keys)
