from itertools import pairwise

import numpy as np
import pytest

from farreach.envs.arm import door
from farreach.envs.arm.task import ArmConfig, Door, Pickup, Push, Reach

TASKS = [Reach, Door, Push, Pickup]
every_task = pytest.mark.parametrize("kind", TASKS)


def by_state(kind, **keys):
    return kind(ArmConfig(observation="state", **keys), {})


def towards(here, there):
    """The largest action that points straight there."""
    step = (there - here) / 0.02
    return 0.8 * step / np.maximum(0.8 * np.abs(step).max(axis=1, keepdims=True), 1)


def reach_script(view, goal, step):
    return towards(view.state, goal)


def door_script(view, goal, step):
    hand = view.observation[:, :3] * 0.1 + Door.scene.start[:3]
    angle = view.state[:, 0]
    if step < 6:
        return towards(hand, door.grip(0 * angle))
    ahead = np.clip(goal[:, 3] - angle, -0.2, 0.2)
    pull = door.grip(angle + 0.2 * (ahead > 0.02))
    return towards(hand, pull) * np.clip(ahead / 0.2, 0.3, 1)[:, None]


def push_script(view, goal, step):
    hand, puck = (view.observation[:, i : i + 2] @ np.array([0.1, 0.1j]) for i in (0, 2))
    wanted = goal[:, 3:] @ np.array([1, 1j]) - puck
    around = np.angle(-wanted / (hand - puck))  # from the hand to the side that pushes
    circle = puck + 0.085 * np.exp(1j * (np.angle(hand - puck) + np.clip(around, -0.3, 0.3)))
    move = np.where(np.abs(around) < 0.25, 0.5 * wanted, circle - hand) * (np.abs(wanted) > 0.01)
    return towards(0, np.column_stack([move.real, move.imag]))


def pickup_script(view, goal, step):
    hand, cube = view.observation[:, :2] * 0.1, view.state
    move = towards(hand, cube) if step < 10 else towards(cube, goal[:, 5:])
    return np.column_stack([move, np.full(len(move), 1 if step < 6 else -1)])


@pytest.mark.parametrize(
    ("kind", "script"),
    [(Reach, reach_script), (Door, door_script), (Push, push_script), (Pickup, pickup_script)],
)
def test_a_script_solves_every_bin(kind, script):
    task = by_state(kind)
    edges, simulation = task.scoring.edges, task.simulate(16)
    for low, high in pairwise(edges):
        pairs = task.evaluation_pairs(np.random.default_rng(0), 16, low, high)
        view = simulation.reset(pairs, 0)
        for step in range(task.spec.episode_steps):
            view = simulation.step(script(view, pairs.goal, step))
        assert not view.unstable.any()
        assert view.error.max() <= task.scoring.threshold


def play(simulation, pairs, seed, actions):
    simulation.reset(pairs, seed)
    return [simulation.step(action) for action in actions]


def held_actions(task, count, steps, seed=0):
    drawn = np.random.default_rng(seed).uniform(-1, 1, (steps // 5, count, task.spec.action_size))
    return drawn.repeat(5, axis=0).astype(np.float32)


@every_task
def test_doing_nothing_scores_the_pairs_distance_and_never_succeeds(kind):
    task = by_state(kind)
    pairs = task.training_pairs(np.random.default_rng(0), 50)
    last = play(task.simulate(50), pairs, 0, 0 * held_actions(task, 50, 10))[-1]
    np.testing.assert_allclose(last.error, pairs.distance, atol=2e-4)
    assert pairs.distance.min() > task.scoring.threshold


@every_task
def test_the_bins_hold_every_goal_that_is_not_yet_reached(kind):
    task, scene = by_state(kind), kind.scene
    goals = scene.goals(np.random.default_rng(0), 20_000)
    farthest = np.linalg.norm((goals - scene.start)[:, scene.scored], axis=1).max()
    assert 0.9 * scene.edges[-1] < farthest <= scene.edges[-1]
    for low, high in pairwise(task.scoring.edges):
        distance = task.evaluation_pairs(np.random.default_rng(0), 300, low, high).distance
        assert len(distance) == 300
        assert low < distance.min() < distance.max() <= high


@pytest.mark.slow
@every_task
def test_random_actions_move_what_is_scored_and_stay_stable(kind):
    task = by_state(kind)
    pairs = task.training_pairs(np.random.default_rng(0), 60)
    views = play(task.simulate(60), pairs, 0, held_actions(task, 60, 50))
    states = np.array([view.state for view in views])
    moved = np.linalg.norm(states - pairs.start[:, kind.scene.scored], axis=-1).max(axis=0)
    assert (moved > task.scoring.threshold).mean() > 0.2
    assert not views[-1].unstable.any()
    assert np.abs([view.observation for view in views]).max() < 6


@every_task
def test_the_state_observations_goals_measure_the_error(kind):
    task = by_state(kind)
    simulation, pairs = task.simulate(4), task.training_pairs(np.random.default_rng(0), 4)
    view = play(simulation, pairs, 0, held_actions(task, 4, 10))[-1]
    assert view.observation.shape == (4, *task.spec.observation_shape)
    assert view.achieved.shape == (4, *task.spec.goal_shape)
    assert view.observation.dtype == view.achieved.dtype == np.float32
    gap = np.linalg.norm(view.achieved - simulation.desired(), axis=1)
    np.testing.assert_allclose(gap * kind.scene.scale, view.error, atol=1e-6)
    assert (task.spec.domains, task.scoring.domains) == (1, ())


@every_task
def test_nothing_survives_a_reset(kind):
    task = by_state(kind, action_noise=0.1)
    pairs, actions = task.training_pairs(np.random.default_rng(0), 8), held_actions(task, 8, 20)
    used = task.simulate(8)
    play(used, pairs, 1, held_actions(task, 8, 20, seed=1))
    again, fresh = (play(each, pairs, 2, actions) for each in (used, task.simulate(8)))
    np.testing.assert_array_equal([v.observation for v in again], [v.observation for v in fresh])


def test_a_full_action_moves_the_hand_two_centimetres_and_a_larger_one_no_farther():
    task = by_state(Reach)
    pairs = task.training_pairs(np.random.default_rng(0), 2)
    actions = np.zeros((4, 2, 3))
    actions[0] = [(1, -1, 1), (50, -50, 50)]
    moved = play(task.simulate(2), pairs, 0, actions)[-1].state - pairs.start
    np.testing.assert_allclose(moved, [(0.02, -0.02, 0.02)] * 2, atol=1e-4)


def test_a_door_stays_shut_unless_the_hook_is_down():
    task = by_state(Door)
    actions = np.zeros((16, 2, 3))
    actions[:5, 0, 2], actions[5:, :, 1] = -1, -1
    pairs = task.training_pairs(np.random.default_rng(0), 2)
    caught, above = play(task.simulate(2), pairs, 0, actions)[-1].state[:, 0]
    assert caught > 0.5
    assert above == 0


def test_a_cube_falls_when_the_gripper_opens():
    task = by_state(Pickup)
    actions = np.zeros((20, 2, 3))
    actions[:3, :, 1], actions[3:6, :, 2], actions[6:11, :, 1], actions[12:, 1, 2] = -1, -1, 1, 1
    pairs = task.training_pairs(np.random.default_rng(0), 2)
    held, dropped = play(task.simulate(2), pairs, 0, actions)[-1].state[:, 1]
    assert (held, dropped) == pytest.approx((0.13, 0.03), abs=0.005)


def test_a_silent_reset_is_flagged_in_its_row_until_the_next_reset(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo writes a log beside its warning
    task = by_state(Push)
    simulation, pairs = task.simulate(3), task.training_pairs(np.random.default_rng(0), 3)
    simulation.reset(pairs, 0)
    simulation._batch.qvel[1] = 1e12
    for _ in range(2):
        assert simulation.step(np.zeros((3, 2))).unstable.tolist() == [False, True, False]
    assert not simulation.reset(pairs, 0).unstable.any()
