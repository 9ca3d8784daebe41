from dataclasses import replace

import gymnasium
import numpy as np
import pytest
import torch

import farreach
from farreach.core.task import TaskSpec
from farreach.learners.encoders.locator import PictureLocator, StateLocator
from farreach.methods import CQM, CQMConfig
from tests.outside_envs import SIDE, Slider

SPEC = TaskSpec((3,), (2,), pixels=False, action_size=2, episode_steps=20)
QUICK = {
    "task.gym_id": "tests.outside_envs:Slider-v0",
    "task.domains": [{"name": "a", "split": "train"}, {"name": "b", "kwargs": {"gain": 0.8}}],
    "runtime": "inline",
    "learners.device": "cpu",
    "agent.batch_size": 64,
    "budget": {"updates": 250, "warmup_steps": 2000, "steps_per_update": 0},
    "evaluation": {"episodes": 40, "interim": 0, "critic_batch": 8},
}


@pytest.mark.slow
def test_it_learns_an_outside_environment_and_acts_in_its_units(tmp_path):
    run = farreach.train("gym", QUICK, out=tmp_path / "run")
    result, page = run.evaluation, run.report_path.read_text()
    chance = sum(bin["successes"] for bin in result["random_bins"]) / 40
    assert chance < 0.4 < 0.8 < result["success"]
    assert result["drift"]["b"]["mean"] > 0
    assert "Drift between domains" in page
    assert "their distance is the straight line between goals" in page

    policy, env, arrivals = (
        farreach.load(run),
        gymnasium.make("Slider-v0", disable_env_checker=True),
        0,
    )
    for seed in range(10):
        (seen, _), ended = env.reset(seed=seed), False
        while not ended:  # the environment refuses an action that is out of its bounds
            seen, _, *ends, info = env.step(policy.act(seen["observation"], seen["desired_goal"]))
            ended = any(ends)
        arrivals += info["success"]
    assert arrivals >= 8


def test_a_goal_that_is_a_linear_part_of_the_state_is_read_exactly():
    states = torch.randn(500, 3, generator=torch.Generator().manual_seed(0)) * 100
    states[:, 0] = 7
    places, locator = states[:, [2, 1]] / 2 + 1, StateLocator(SPEC, 2)
    locator.calibrate(states[:400], places[:400])
    assert (locator(states[400:]) - places[400:]).abs().max() < 1e-3


@pytest.mark.slow
def test_a_goal_is_learned_from_pictures():
    torch.manual_seed(0)
    places = np.random.default_rng(0).uniform(size=(96, 2)).astype("f4")
    pictures = torch.from_numpy(np.stack(list(map(Slider().picture, places))))
    locator = PictureLocator(replace(SPEC, observation_shape=(SIDE, SIDE, 3), pixels=True), 2)
    locator.calibrate(pictures, places := torch.from_numpy(places))
    optimiser = torch.optim.Adam(locator.parameters(), 3e-3)
    for step in range(120):
        rows = slice(step % 8, 64, 8)
        optimiser.zero_grad()
        (locator(pictures[rows]) - places[rows]).abs().mean().backward()
        optimiser.step()
    assert (locator(pictures[64:]) - places[64:]).abs().mean() < 0.08  # a guess misses by 0.25


@pytest.mark.parametrize(
    "change",
    [
        {"discrete": True},
        {"goal_shape": (1,)},
        {"observation_shape": (2, 3), "goal_shape": None},
        {"observation_shape": (SIDE, SIDE, 3), "pixels": True, "goal_shape": (3,)},
    ],
)
def test_it_acts_whatever_the_shapes(change):
    spec, rng = replace(SPEC, **change), np.random.default_rng(0)
    seen = rng.uniform(0, 9, (5, *spec.observation_shape)).astype("u1" if spec.pixels else "f4")
    goals, agent = (
        rng.normal(size=(5, *(spec.goal_shape or seen.shape[1:]))),
        CQM.build_policy(CQMConfig(), spec),
    )
    for chance in (None, rng):
        assert agent.towards(goals, chance)(seen).shape == spec.random_actions(rng, 5).shape
    located = agent.embed(seen).reshape(goals.shape)
    assert agent.distance(seen, located).max() < 1e-3 < agent.distance(seen, located + 5).min()
