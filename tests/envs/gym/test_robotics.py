import mujoco
import numpy as np
import pytest

from farreach.config.load import load_experiment

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("gym_id", "kwargs"),
    [
        ("FetchReach-v4", {}),
        ("HandReach-v3", {}),
        pytest.param(
            "FrankaKitchen-v1", {"tasks_to_complete": ["microwave"]}, marks=pytest.mark.long
        ),
    ],
)
def test_their_tasks_load_and_step_and_mujoco_is_left_as_it_is(gym_id, kwargs):
    keys = {"task.gym_id": gym_id, "task.kwargs": kwargs, "task.episode_steps": 10}
    task = load_experiment("gym", keys | {"task.success_radius": 0.01}).build_task()
    rng, simulation = np.random.default_rng(0), task.simulate(1)
    first = simulation.reset(task.training_pairs(rng, 1), 0)
    second = simulation.step(task.spec.random_actions(rng, 1))
    assert not second.unstable.any()
    assert (first.observation != second.observation).any()
    assert type(mujoco.mjtJoint.mjJNT_HINGE) is mujoco.mjtJoint
