import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import farreach.envs  # noqa: F401
from farreach.core.errors import InputError

ID = "farreach/PointMaze-v0"


@pytest.fixture
def env(tmp_path):
    path = tmp_path / "my maze.txt"
    path.write_bytes(b"\xef\xbb\xbf#####\r\n#...#\r\n###.#\r\n#####\r\n")
    with gymnasium.make(ID, maze=path, max_episode_steps=12) as env:
        yield env


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("maze", ["corridors", "one-way"])
def test_gymnasium_accepts_it(maze):
    check_env(gymnasium.make(ID, maze=maze).unwrapped)


def test_an_episode_ends_at_its_goal_with_its_own_last_observation(env):
    observation, info = env.reset(options={"reset_cell": (1, 1), "goal_cell": np.array([1, 3])})
    assert observation["observation"].tolist() == [1, 1]
    assert observation["desired_goal"].tolist() == [3, 1]
    assert info["distance"] == 2
    steps = [env.step([0.95, 0]) for _ in range(9)]
    assert [step[1:4] for step in steps] == [(0, False, False)] * 8 + [(1, True, False)]
    assert steps[-1][0]["achieved_goal"] == pytest.approx((2.71, 1))
    assert steps[-1][4]["success"]


def test_the_clock_truncates_and_does_not_terminate(env):
    env.reset(seed=0)
    assert [env.step([0, 0])[2:4] for _ in range(12)] == [(False, False)] * 11 + [(False, True)]


def test_reward_and_termination_follow_a_relabelled_goal(env):
    achieved, goals = np.ones((2, 2)), np.array([(1.2, 1.3), (1.3, 1.3)])
    assert env.unwrapped.compute_reward(achieved, goals, [{}, {}]).tolist() == [1, 0]
    assert env.unwrapped.compute_terminated(achieved, goals, {}).tolist() == [True, False]
    assert env.unwrapped.compute_truncated(achieved, goals, {}).tolist() == [False, False]
    assert env.unwrapped.compute_reward(achieved[0], goals[0], {}) == 1


def test_a_cell_that_is_left_out_is_drawn_from_the_others(env):
    resets = [env.reset(seed=seed, options={"goal_cell": (1, 3)})[0] for seed in range(20)]
    assert {tuple(reset["observation"]) for reset in resets} == {(1, 1), (2, 1), (3, 2)}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reset_cell": (0, 0)}, "not a floor cell"),
        ({"goal_cell": (-2, 3)}, "not a floor cell"),
        ({"goal_cell": 3}, "not a floor cell"),
        ({"reset_cell": (1, 1), "goal_cell": (1, 1)}, "same cell"),
        ({"start": (1, 1)}, "reset_cell"),
    ],
)
def test_bad_reset_options_are_refused(env, options, message):
    with pytest.raises(InputError, match=message):
        env.reset(options=options)


def test_a_missing_maze_names_the_built_in_ones():
    with pytest.raises(InputError, match=r"'room'.*corridors"):
        gymnasium.make(ID, maze="room")
