"""Every registered id, as other libraries use it."""

from contextlib import closing

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import farreach.envs  # noqa: F401
from farreach.envs.arm.env import ArmEnv
from farreach.envs.maze.map_picture import AGENT, GOAL

pytestmark = pytest.mark.filterwarnings("ignore:.*infinity")
SCENE = {"mjcf": "gymnasium/reacher.xml", "goal_body": "fingertip"}


def modes():
    for name, spec in list(gymnasium.registry.items()):
        if spec.namespace == "farreach":
            arm = issubclass(gymnasium.envs.registration.load_env_creator(spec.entry_point), ArmEnv)
            for mode in ("pixels", "state") if arm else (None,):
                kwargs = {"observation": mode} if mode else {}
                kwargs |= SCENE if spec.name == "Scene" else {}
                yield pytest.param(name, kwargs, id=f"{spec.name} {mode or ''}".strip())


every_mode = pytest.mark.parametrize(("name", "kwargs"), list(modes()))


@pytest.mark.slow
@every_mode
def test_gymnasium_accepts_it_in_every_render_mode(name, kwargs):
    check_env(gymnasium.make(name, render_mode=None, **kwargs).unwrapped)


@pytest.mark.long
@every_mode
def test_stable_baselines_trains_on_it(name, kwargs):
    from stable_baselines3 import A2C
    from stable_baselines3.common.env_util import make_vec_env

    with closing(
        make_vec_env(name, 2, seed=0, env_kwargs=kwargs | {"max_episode_steps": 6})
    ) as envs:
        model = A2C("MultiInputPolicy", envs, seed=0, device="cpu")
        before = model.policy.parameters_to_vector()
        after = model.learn(20).policy.parameters_to_vector()
        assert np.isfinite(after).all()
        assert (after != before).any()
        assert np.ptp(envs.render()) > 0


@pytest.mark.parametrize("name", ["Reach", "Ant"])
def test_a_vector_environments_steps_are_computed_again_from_its_info(name):
    with closing(gymnasium.make_vec(f"farreach/{name}-v0", 2)) as envs:
        env, falls = envs.envs[0].unwrapped, 0
        envs.reset(seed=0)
        envs.action_space.seed(0)
        for _ in range(3 if name == "Reach" else 400):
            seen, reward, terminated, _, info = envs.step(np.sign(envs.action_space.sample()))
            goals = seen["achieved_goal"], seen["desired_goal"]
            assert np.array_equal(env.compute_reward(*goals, info), reward)
            assert np.array_equal(env.compute_terminated(*goals, info), terminated)
            if falls := (terminated & (reward == 0)).sum():
                steps = [{"failed": each} for each in info["failed"]]
                assert np.array_equal(
                    env.compute_terminated(goals[0], goals[1] + 9, steps), terminated
                )
                break
        assert bool(falls) == (name == "Ant")


def test_an_arm_that_is_seen_by_state_is_drawn_as_its_camera_would_see_it():
    pictures = []
    for observation in ("pixels", "state"):
        env = gymnasium.make("farreach/Push-v0", observation=observation, render_mode="rgb_array")
        env.reset(seed=0)
        first = env.render()
        for _ in range(5):
            env.step(np.ones(2))
        pictures.append(env.render().astype(int))
    assert np.abs(pictures[0] - pictures[1]).mean() < 0.1 * np.abs(pictures[0] - first).mean()


@pytest.mark.parametrize("name", ["PointMaze", "AntMaze"])
def test_a_map_shows_the_agent_and_its_goal_in_their_cells(name, tmp_path):
    (tmp_path / "maze.txt").write_text("#####\n#...#\n#...#\n#####")
    env = gymnasium.make(f"farreach/{name}-v0", maze=tmp_path / "maze.txt", render_mode="rgb_array")
    env.reset(options={"reset_cell": (2, 1), "goal_cell": (1, 3)})
    centres = env.render()[12::24, 12::24]
    assert centres.shape == (4, 5, 3)
    assert (tuple(centres[2, 1]), tuple(centres[1, 3])) == (AGENT, GOAL)
