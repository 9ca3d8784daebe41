import torch

from farreach.config.load import load_experiment
from farreach.learners import curved
from farreach.learners.group import Group
from tests.test_checking import REACHER


def test_latents_that_fill_every_axis_cost_less_than_flat_ones_at_any_scale():
    full = torch.randn((2, 16, 2, 4), generator=torch.Generator().manual_seed(0))
    flat = full[..., :2].repeat(1, 1, 1, 2)
    filled, larger, folded = (curved.volume_loss(each, Group()) for each in (full, 30 * full, flat))
    assert filled < folded - 1
    assert torch.isclose(filled, larger, atol=1e-4)


def test_steps_may_point_any_way_but_must_be_as_long_as_their_actions():
    actions, there = torch.tensor([[1.0, 0], [0, -1]]), torch.tensor([[0, 0.6, 0.8], [1, 0, 0]])
    latents = torch.stack([torch.zeros(2, 3), there], dim=1)[None]
    right, long = (curved.stretch_loss(each, actions, Group()) for each in (latents, 2 * latents))
    assert right < 1e-6 < long


def test_near_its_goal_the_agent_follows_its_model_where_that_turns_the_action():
    torch.manual_seed(0)
    experiment = load_experiment(REACHER)
    policy = experiment.method.build_policy(experiment.config.agent, experiment.build_task().spec)
    turned = torch.tensor([[0.0, 0, 0, 1], [-1, 0, 0, 0]])  # where each action moves the latent
    dynamics = policy.pilot.dynamics
    optimiser = torch.optim.Adam(dynamics.parameters(), 0.01)
    for _ in range(100):
        here, actions = torch.zeros(32, 4), 2 * torch.rand(32, 2) - 1
        optimiser.zero_grad()
        dynamics.loss(here, actions, actions @ turned).backward()
        optimiser.step()
    latents = torch.tensor([[0.0, 0, 0, 0], [-0.5, 0, 0, -0.5], [0, 0, 9, 0]])
    codes = torch.cat([latents, policy.pilot.encode(latents)], dim=1)
    at, near, far = policy.act(codes[:1].expand(3, -1), codes)
    assert (at.tolist(), near.tolist(), far.abs().tolist()) == ([0, 0], [-0.5, 0.5], [1, 1])
