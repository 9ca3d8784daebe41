import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import farreach.envs
from farreach.actors.actor import Actor
from farreach.config.load import load_experiment
from farreach.core.policy import Collection
from farreach.core.rollout import Grant
from farreach.envs.grid.task import Grid, GridConfig
from farreach.envs.maze.task import PointMaze, PointMazeConfig
from farreach.trained.evaluator import Trial

LOOP = ".>.\n.#.\n...\n"
STAY, UP, DOWN, LEFT, RIGHT = range(5)


def grid(text, **keys):
    return Grid(GridConfig("m", **keys), {"m": text.encode()})


@pytest.fixture(scope="module")
def halls():
    return load_experiment("grid").build_task()


def test_walls_edges_and_doors_block_and_a_reset_forgets_everything():
    task = grid(LOOP)
    pairs = task.pairs(np.array([[0, 0], [2, 0], [0, 1]]), np.array([[2, 0], [0, 0], [0, 0]]))
    assert pairs.distance.tolist() == [2, 6, 1]
    simulation = task.simulate(3)
    for _ in range(2):
        first = simulation.reset(pairs, 0)
        moved = simulation.step(np.array([RIGHT, LEFT, RIGHT]))
        assert first.observation.tolist() == pairs.start.tolist()
        assert moved.observation.tolist() == [[1, 0], [2, 0], [0, 1]]
        assert simulation.step(np.array([LEFT, UP, UP])).error.tolist() == [1, 6, 0]
        assert simulation.step(np.array([STAY, DOWN, DOWN])).error.tolist() == [1, 5, 1]
    assert task.true_distance(np.array([1, 1]), np.array([0, 0])) == np.inf


def test_the_random_policy_scores_about_what_the_papers_does(halls):
    assert halls.floor_plan().shape == (30, 30)
    assert halls.scoring.edges == (0, 10, 20, 30, 40, 50)
    successes = [bin["success"] for bin in Trial(halls, 256, seed=1).random_bins]
    assert successes == pytest.approx([0.76, 0.35, 0.14, 0.05, 0.02], abs=0.12)


def test_the_s_maze_is_one_corridor_of_113_cells():
    task = load_experiment("s-maze").build_task()
    assert task.floor_plan().shape == (3, 57)
    assert (task.floor_plan() == ".").sum() == 113
    assert task.true_distance(np.array([0, 0]), np.array([56, 0])) == 112


def test_pairs_keep_to_their_bin_and_never_start_at_the_goal(halls):
    rng = np.random.default_rng(0)
    assert set(halls.evaluation_pairs(rng, 500, 40, 50).distance) == set(range(41, 51))
    assert grid("..\n").training_pairs(rng, 50).distance.tolist() == [1] * 50


def test_bins_end_at_the_longest_path_and_none_is_empty():
    assert grid("." * 14).scoring.edges == (0, 10, 13)
    with pytest.raises(farreach.InputError, match=r"task\.bins must rise"):
        load_experiment("grid", {"task.bins": [10, 10]})
    with pytest.raises(farreach.InputError, match="Widen that bin"):
        grid(".>.\n^#v\n.<.\n", bins=(1, 9))
    with pytest.raises(farreach.InputError, match="64 by 64"):
        grid("." * 65)


def test_midpoints_are_all_the_cells_within_one_step_of_half_way():
    rng, task = np.random.default_rng(0), grid(LOOP)
    drawn = task.midpoints(np.tile([2, 0], (200, 1)), np.tile([0, 0], (200, 1)), rng)
    assert np.unique(drawn, axis=0).tolist() == [[0, 2], [1, 2], [2, 2]]


def test_the_point_mazes_midpoints_lie_about_half_way_along_the_path():
    rng, task = np.random.default_rng(0), PointMaze(PointMazeConfig("one-way"), {})
    pairs = task.evaluation_pairs(rng, 200, 4, 32)
    middles = task.midpoints(pairs.start, pairs.goal, rng)
    for leg in (task.true_distance(pairs.start, middles), task.true_distance(middles, pairs.goal)):
        assert abs(leg - pairs.distance / 2).max() < 1.6
    near = task.evaluation_pairs(rng, 20, 0, 1)
    assert np.array_equal(task.midpoints(near.start, near.goal, rng), near.goal)


def test_training_episodes_are_uniform_walks_that_no_policy_has_a_say_in(halls):
    rollout, _ = Actor(halls, None, Collection(), 100, seed=0).collect(Grant(0, (0,)))
    assert rollout.lengths.tolist() == [50] * 100
    assert np.bincount(rollout.action) / 5000 == pytest.approx([0.2] * 5, abs=0.02)


@pytest.mark.parametrize("name", ["Grid", "SMaze"])
def test_each_is_a_gymnasium_goal_environment(name):
    env = gymnasium.make(f"farreach/{name}-v0")
    check_env(env.unwrapped, skip_render_check=True)
    env.reset(options={"reset_cell": (0, 0), "goal_cell": (0, 1)})
    assert env.step(STAY)[1:3] == (0, False)
    seen, reward, terminated, _, info = env.step(RIGHT)
    assert (reward, terminated) == (1, True)
    assert env.unwrapped.compute_reward(seen["achieved_goal"], np.array([0, 0]), info) == 0
    with pytest.raises(farreach.InputError, match="from 0 to 4"):
        env.step(-1)
