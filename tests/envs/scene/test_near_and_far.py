"""Training on near goals, and goals that are places of an object."""

from pathlib import Path

import numpy as np
import pytest

from farreach.config.load import load_experiment
from farreach.core.errors import InputError
from farreach.trained.evaluator import Trial
from tests.scenes import between, idle_drift, pairs_of, scene_task

PUSHER = Path(__file__).parents[3] / "examples" / "pusher.yaml"
ARM = """<mujoco>
  <compiler angle="radian"/><option gravity="0 0 0"/>
  <default><geom size=".02" contype="0" conaffinity="0"/><motor ctrlrange="-1 1"/></default>
  <worldbody><camera pos="0 0 2"/>
    <body><joint name="shoulder" type="ball" range="0 2"/><geom/>
      <body pos=".4 0 0"><joint name="elbow" range="-2 2"/><geom/><site name="tip" pos=".4 0 0"/>
  </body></body></worldbody>
  <actuator>
    <motor joint="shoulder" gear="0 1 0"/><motor joint="shoulder" gear="0 0 1"/>
    <motor joint="elbow"/>
  </actuator>
</mujoco>"""
STARTS = [between("shoulder", [0, -1, -1], [0, 1, 1]), between("elbow", -2, 2)]


@pytest.mark.slow
def test_training_goals_are_near_and_each_bin_beyond_is_filled_and_given_time(tmp_path):
    task = scene_task(tmp_path, ARM, starts=STARTS, success_radius=0.01, train_radius=0.05)
    assert task.scoring.train_radius == 0.05
    assert task.scoring.edges == (0.01, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6)
    near = pairs_of(task, 40)
    errors = task.simulate(40).reset(near, 0).error
    assert 0.01 < errors.min() < 0.02 < 0.04 < errors.max() <= 0.05
    assert (near.time_limit == task.spec.episode_steps).all()
    assert np.abs(near.goal[:, 1]).max() < 1e-12  # no motor turns the shoulder about x
    groups, edges = Trial(task, 5, 0).groups, task.scoring.edges
    for pairs, low, high in zip(groups, edges[:-1], edges[1:], strict=True):
        errors = task.simulate(5).reset(pairs, 0).error
        assert low < errors.min() <= errors.max() <= high
    assert groups[-1].time_limit == pytest.approx(50 * groups[-1].distance / 0.05, abs=1)


def test_near_goals_keep_to_their_ranges(tmp_path):
    ranges = {"starts": [between("elbow", -1, 0.2)], "goals": [between("elbow", 0, 2)]}
    goals = pairs_of(scene_task(tmp_path, ARM, train_radius=0.2, **ranges), 40).goal[:, 4]
    assert goals.min() >= 0


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"train_radius": 0.04}, "train_radius must be above success_radius"),
        ({"train_radius": 2}, "none would be left to test beyond it"),
        ({"train_radius": 0.1, "goals": [between("elbow", 1, 2)]}, "only 0 of 500 goals"),
        ({"observed_sites": ["top"]}, "task.observed_sites: the scene has no site 'top'"),
        ({"observed_sites": ["tip"], "observation": "pixels"}, "no effect on pictures"),
    ],
)
def test_a_key_that_cannot_take_effect_is_refused(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        scene_task(tmp_path, ARM, **keys).require_sound()


@pytest.mark.slow
def test_the_examples_puck_lies_still_until_the_finger_pushes_it():
    task = load_experiment(PUSHER).build_task()
    pairs = pairs_of(task, 32)
    assert idle_drift(task, pairs) < 1e-3
    simulation = task.simulate(32)
    views = [simulation.reset(pairs, 0)]
    assert simulation.desired() == pytest.approx(pairs.goal[:, 2:5])
    views += map(simulation.step, task.spec.held_actions(np.random.default_rng(0), 50, 32))
    seen, pucks = (np.array([getattr(v, name) for v in views]) for name in ("observation", "state"))
    assert seen[..., -3:] == pytest.approx(seen[..., -6:-3] - pucks, abs=1e-6)
    nearest = np.linalg.norm(seen[..., -3:], axis=-1).min(axis=0)
    moved = np.linalg.norm(pucks[-1] - pucks[0], axis=1) > 0.005
    assert moved.any()
    assert nearest[moved].max() < 0.04 + 0.018 + 0.005


def test_an_objects_goal_in_mid_air_is_refused_unless_it_is_to_be_carried():
    keys = {"goals": [between("puck", [0.3, -0.1, 0.07], [0.4, 0.1, 0.07])], "train_radius": None}
    with pytest.raises(InputError, match=r"body 'puck' gives way.*held_goals=false"):
        load_experiment(PUSHER, {"task": keys}).build_task()
    task = load_experiment(PUSHER, {"task": keys | {"held_goals": False}}).build_task()
    assert (pairs_of(task).goal[:, 4] == 0.07).all()
