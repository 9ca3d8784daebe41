import subprocess
import sys

import gymnasium
import numpy as np
import pytest

import farreach
import farreach.envs
from farreach.config.load import load_experiment
from farreach.rundir.checkpoints import require_newest
from tests.tiny import MAZE


def test_a_notebook_can_complete_the_public_names_and_no_internal_one():
    assert set(dir(farreach)) == {*farreach.__all__, "__version__"}


def test_a_loaded_policy_drives_the_gymnasium_environment(finished_run):
    policy = farreach.load(finished_run)
    env = gymnasium.make("farreach/PointMaze-v0", maze=MAZE["task.maze"], max_episode_steps=5)
    seen, _ = env.reset(options={"reset_cell": (1, 1), "goal_cell": (3, 1)})
    action = policy.act(seen["observation"], seen["desired_goal"])
    assert env.action_space.contains(action)
    assert float(policy.distance(seen["observation"], seen["desired_goal"])) > 0


def test_one_pair_a_batch_and_a_shared_goal_agree_with_the_trained_weights(finished_run):
    experiment, checkpoint = (
        load_experiment(finished_run.config_path),
        require_newest(finished_run.path),
    )
    raw = experiment.method.build_policy(experiment.config.agent, checkpoint.spec)
    places, goals = np.array([[1, 1], [5, 2], [2, 3]], "f4"), np.tile(np.float32([4, 1]), (3, 1))
    untrained = raw.distance(places, goals)
    raw.load(checkpoint.learner.policy_weights)  # the normaliser is among them
    policy = farreach.load(finished_run.path)
    assert policy.distance(places.tolist(), [4, 1]) == pytest.approx(raw.distance(places, goals))
    assert policy.distance(places[1], goals[1]) == pytest.approx(
        raw.distance(places, goals)[1], 1e-4
    )
    assert policy.distance(places, goals) != pytest.approx(untrained)
    assert (policy.act(places, goals[0]) == raw.towards(goals)(places)).all()


@pytest.mark.parametrize(
    ("observation", "goal", "message"),
    [
        ([1, 2, 3], [1, 2], r"observation has shape \(3,\)"),
        ([[1, 1]] * 2, [[1, 1]] * 3, "does not match"),
        ([1, 1], [np.nan, 1], "goal holds NaN"),
    ],
)
def test_wrong_input_is_named(finished_run, observation, goal, message):
    with pytest.raises(farreach.InputError, match=message):
        farreach.load(finished_run).act(observation, goal)


@pytest.mark.slow
def test_loading_imports_neither_ray_nor_mujoco_for_any_method(finished_run):
    code = """
import sys, farreach
farreach.load(sys.argv[1]).act([1, 1], [2, 1])
from farreach.registry import METHODS
import farreach.methods  # what a user's method imports
for entry in METHODS.values():  # all that `load` imports for another method
    entry.load()
print(*sys.modules)
"""
    modules = subprocess.check_output([sys.executable, "-c", code, finished_run], text=True).split()
    assert "torch" in modules
    assert not {"ray", "mujoco"} & set(modules)
