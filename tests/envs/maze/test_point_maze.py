import itertools
from dataclasses import replace

import numpy as np
import pytest

from farreach.envs.maze.task import PointMaze, PointMazeConfig
from farreach.envs.maze.text import BUILT_IN


def drawn(text):
    return PointMaze(PointMazeConfig("inputs/m.txt"), {"inputs/m.txt": text.encode()})


def started(task, starts, goals):
    simulation = task.simulate(len(starts))
    simulation.reset(task.pairs(np.array(starts, float), np.array(goals, float)), 0)
    return simulation


@pytest.fixture(scope="module", params=BUILT_IN)
def task(request):
    return PointMaze(PointMazeConfig(request.param), {})


def test_the_default_maze_has_a_path_of_40_m_and_a_bin_from_32_m():
    task = PointMaze(PointMazeConfig(), {})
    assert task.scoring.edges == (0, 4, 8, 16, 32, 64)
    assert task.evaluation_pairs(np.random.default_rng(0), 100, 32, 64).distance.max() > 40


@pytest.mark.parametrize(
    ("cells", "edges"), [(2, (0, 4)), (7, (0, 4)), (9, (0, 4, 8)), (20, (0, 4, 8, 16, 32))]
)
def test_bins_double_while_there_are_pairs_to_draw(cells, edges):
    task = drawn("." * cells)
    assert task.scoring.edges == edges
    assert len(task.evaluation_pairs(np.random.default_rng(0), 200, *edges[-2:])) == 200


@pytest.mark.slow
def test_training_pairs_are_near_but_never_already_solved(task):
    pairs = task.training_pairs(np.random.default_rng(0), 1000)
    assert 3.9 < task.true_distance(pairs.start, pairs.goal).max() <= 4
    assert 0.4 < np.linalg.norm(pairs.start - pairs.goal, axis=1).min() < 0.6
    assert len(np.unique(pairs.start.round(), axis=0)) == (task.floor_plan() == ".").sum()


def test_evaluation_pairs_lie_in_their_bin_with_ten_steps_a_metre(task):
    for low, high in itertools.pairwise(task.scoring.edges):
        pairs = task.evaluation_pairs(np.random.default_rng(0), 30, low, high)
        assert np.array_equal(pairs.distance, task.true_distance(pairs.start, pairs.goal))
        assert ((pairs.distance > low) & (pairs.distance <= high)).all()
        assert np.array_equal(pairs.time_limit, np.ceil(10 * pairs.distance) + 20)


def test_the_ball_moves_at_once_at_the_commanded_speed():
    simulation = started(drawn("....\n" * 4), [(1, 2)], [(3, 3)])
    for action, position in [((1, -0.5), (1.2, 1.9)), ((0, 0), (1.2, 1.9)), ((-9, 9), (1, 2.1))]:
        view = simulation.step(np.array([action], np.float32))
        assert view.observation[0] == pytest.approx(position, abs=1e-5)
    assert view.error[0] == pytest.approx(np.hypot(2, 0.9))


def test_the_ball_slides_along_a_wall_at_full_speed():
    simulation = started(drawn("......"), [(0, 0.25)], [(5, 0)])
    for _ in range(20):
        view = simulation.step(np.ones((1, 2), np.float32))
    assert view.state[0] == pytest.approx((4, 0.3), abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("text", ["....\n.#..\n..#.\n....", BUILT_IN["rooms"].read_text()])
def test_no_ball_passes_through_a_wall_or_the_speed_limit(text):
    task, rng = drawn(text), np.random.default_rng(0)
    simulation = task.simulate(64)
    states = [simulation.reset(task.training_pairs(rng, 64), 0).state]
    for _ in range(12):
        actions = rng.uniform(-3, 3, (64, 2))
        states += [simulation.step(actions).state for _ in range(10)]
    path = np.array(states)
    assert np.abs(np.diff(path, axis=0)).max() <= 0.2 + 1e-9
    assert task.true_distance(path[:-1], path[1:]).max() < 0.3


def test_a_door_opens_one_way():
    simulation = started(drawn(".>.\n.#.\n..."), [(0, 0), (2, 0)], [(2, 2), (2, 2)])
    for _ in range(10):
        view = simulation.step(np.array([(1, 0), (-1, 0)], np.float32))
    assert view.state[:, 0] == pytest.approx((2, 1.4))


def test_nothing_survives_a_reset(task):
    rng = np.random.default_rng(0)
    pairs, actions = task.training_pairs(rng, 8), rng.uniform(-1, 1, (4, 8, 2)).repeat(8, 0)
    simulation = task.simulate(8)

    def episode(pairs):
        return [simulation.reset(pairs, 0).state] + [simulation.step(a).state for a in actions]

    first = episode(pairs)
    episode(task.training_pairs(rng, 8))
    assert np.array_equal(episode(pairs), first)
    assert np.array_equal(first[0], pairs.start)


def test_a_silent_reset_by_mujoco_is_flagged_until_the_next_episode(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo logs its warning to a file
    task, still = drawn("...."), np.zeros((3, 2), np.float32)
    pairs = task.training_pairs(np.random.default_rng(0), 3)
    pairs = replace(pairs, start=np.full((3, 2), (2.0, 0.0)))
    simulation = task.simulate(3)
    simulation.reset(pairs, 0)
    simulation.batch.qvel[1] = 1e30
    assert simulation.step(still).unstable.tolist() == [False, True, False]
    broken = np.array([(0, 0), (0, 0), (np.nan, 0)], np.float32)
    assert simulation.step(broken).unstable.tolist() == [False, True, True]
    simulation.reset(pairs, 0)
    assert not simulation.step(still).unstable.any()
