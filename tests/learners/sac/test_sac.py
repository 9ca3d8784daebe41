import numpy as np
import pytest
import torch
from torch.distributions import Normal, TanhTransform, TransformedDistribution

from farreach.core.errors import InputError
from farreach.core.task import TaskSpec
from farreach.learners.base.group import Group
from farreach.learners.base.method import Context
from farreach.learners.networks.perceptrons import Perceptrons
from farreach.learners.sac.agent import SoftControlConfig, mix_goals, soft_target, squash
from farreach.learners.sac.hindsight import SAC, SACConfig

SPEC = TaskSpec((3,), (2,), pixels=False, action_size=2, episode_steps=20)


def build(**keys):
    torch.manual_seed(0)
    context = Context(400, Group(), torch.Generator().manual_seed(0))
    return SAC(SACConfig(**{"hidden": (32, 32), "batch_size": 64} | keys), SPEC, context)


def observe(positions):
    return torch.cat([positions, torch.ones(len(positions), 1)], dim=1)


def point_batches(size):
    """A point near (100, 100) that moves by up to 2 a step; its goal leaves a coordinate out."""
    here, own, future, replay = 100 + 5 * torch.randn(4, size, 2)
    actions = 2 * torch.rand(size, 2) - 1
    steps = {
        "observation": observe(here),
        "achieved": here,
        "action": actions,
        "next_observation": observe(here + 2 * actions),
        "next_achieved": here + 2 * actions,
        "terminated": torch.zeros(size, dtype=torch.bool),
        "future_achieved": future,
        "desired": own,
    }
    return {"sample": steps, "steps": steps, "goals": {"achieved": replay}}


@pytest.mark.slow
def test_sac_learns_to_approach_goals_far_from_the_origin():
    method = build(discount=0.7, learning_rate=3e-3)
    for update in range(300):
        method.phase(update).update(point_batches(64))
    positions, goals = 100 + 5 * torch.randn(2, 100, 2)
    idle = (positions - goals).norm(dim=1).mean()
    policy = SAC.build_policy(method.config, SPEC)
    policy.load({name: value.numpy() for name, value in method.policy.state_dict().items()})
    far = policy.distance(observe(positions).numpy(), goals.numpy())
    assert far.mean() > policy.distance(observe(goals).numpy(), goals.numpy()).mean()
    control = policy.towards(goals.numpy())
    for _ in range(20):
        positions += 2 * torch.from_numpy(control(observe(positions).numpy()))
    assert (positions - goals).norm(dim=1).mean() < 0.25 * idle


def test_the_reward_follows_the_relabelled_goal(monkeypatch):
    method, batches = build(future_goals=1.0, replay_goals=0.0), point_batches(8)
    steps = batches["steps"]
    steps["future_achieved"] = steps["next_achieved"] + torch.tensor([3.0, 4.0])
    monkeypatch.setattr(method.trainer, "update", lambda transitions: transitions)
    assert method.phase(1).update(batches).rewards.tolist() == pytest.approx([-5] * 8, abs=1e-4)


def test_the_sparse_reward_and_its_end_follow_the_relabelled_goal(monkeypatch):
    method = build(future_goals=1.0, replay_goals=0.0, reward="sparse", goal_radius=1.0)
    batches = point_batches(3)
    steps = batches["steps"]
    steps["future_achieved"] = steps["next_achieved"] + torch.tensor([[0.7], [0.8], [0.8]])
    steps["terminated"] = torch.tensor([False, False, True])
    monkeypatch.setattr(method.trainer, "update", lambda transitions: transitions)
    relabelled = method.phase(1).update(batches)
    assert relabelled.rewards.tolist() == [0, -1, -1]
    assert relabelled.terminated.tolist() == [True, False, True]


def test_ending_an_episode_is_no_escape_from_negative_rewards():
    rewards, values = torch.tensor([-1.0, -1.0]), torch.tensor([-4.0, -4.0])
    target = soft_target(rewards, values, torch.tensor([False, True]), 0.9)
    assert target.tolist() == pytest.approx([-4.6, -10.0])


def test_goals_are_mixed_by_their_shares():
    config = SoftControlConfig(future_goals=0.3, replay_goals=0.5)
    own, future, replay = torch.arange(3)[:, None, None].expand(3, 20000, 1)
    goals = mix_goals(config, own, future, replay, torch.Generator().manual_seed(0))
    assert (goals[:, 0].bincount() / 20000).tolist() == pytest.approx([0.2, 0.3, 0.5], abs=0.015)


def test_the_squashed_density_is_that_of_torchs_own_distribution():
    generator = torch.Generator().manual_seed(0)
    mean, log_std, noise = 0.5 * torch.randn(3, 50, 4, dtype=torch.float64, generator=generator)
    actions, log_density = squash(mean, log_std, noise)
    reference = TransformedDistribution(Normal(mean, log_std.exp()), TanhTransform())
    torch.testing.assert_close(log_density, reference.log_prob(actions).sum(1))
    assert squash(mean + 1e3, log_std, noise)[1].isfinite().all()


@pytest.mark.parametrize("outputs", [1, 4, 32])
def test_batched_networks_equal_separate_ones(outputs):
    networks, inputs = Perceptrons(2, [3, 5, outputs]), torch.randn(7, 3)
    (first, second), (first_bias, second_bias) = networks.weights, networks.biases
    second_bias.data.normal_()
    for twin in range(2):
        expected = (inputs @ first[twin] + first_bias[twin]).relu() @ second[twin]
        torch.testing.assert_close(networks(inputs)[twin], expected + second_bias[twin])


def test_exploration_is_correlated_in_time():
    control = build().policy.towards(np.zeros((500, 2)), np.random.default_rng(0))
    first, second = (control(np.zeros((500, 3))).ravel() for _ in range(2))
    assert 0.8 < np.corrcoef(first, second)[0, 1] < 0.95


def test_pictures_are_refused():
    with pytest.raises(InputError, match="pa-sf"):
        SAC.build_policy(SACConfig(), TaskSpec((48, 48, 3), None, True, 2, 50))
