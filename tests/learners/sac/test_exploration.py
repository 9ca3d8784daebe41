import numpy as np
import pytest
import torch

from farreach.core.task import TaskSpec
from farreach.learners.networks.perceptrons import Perceptrons
from farreach.learners.sac.agent import SoftAgent, gaussian_of, sampled
from farreach.learners.sac.hindsight import SACConfig, StateAgent


@pytest.mark.parametrize("least", [0.0, 0.3, 4.0])
def test_an_actors_draw_in_numpy_is_the_one_that_torch_would_make(least):
    torch.manual_seed(0)
    actor, features, noise = (
        Perceptrons(1, [5, 16, 16, 6]),
        torch.randn(500, 5),
        torch.randn(500, 3),
    )
    with torch.no_grad():
        for bias in actor.biases:
            bias.normal_()
        mean, log_std = gaussian_of(actor, 40 * features)
    assert (log_std.min(), log_std.max()) == (-5, 1)
    expected = (mean + log_std.exp().clamp(min=least) * noise).tanh().numpy()
    found = sampled(actor.first()(40 * features.numpy()), noise.numpy(), least)
    assert found.dtype == np.float32
    assert found == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_what_an_actor_sees_in_numpy_is_what_it_would_in_torch(dtype):
    torch.manual_seed(0)
    agent = StateAgent(SACConfig(), TaskSpec((2, 3), (2,), False, 2, 20))
    agent.calibrate(3 + 2 * torch.randn(50, 2, 3), torch.randn(50, 2))
    goal_codes = agent.encode_goal(torch.randn(7, 2))
    fast, plain = agent.sight(goal_codes), SoftAgent.sight(agent, goal_codes)
    for seen in np.random.default_rng(0).normal(size=(2, 7, 2, 3)).astype(dtype):
        assert fast(seen).dtype == np.float32
        assert fast(seen) == pytest.approx(plain(seen), abs=1e-6)
