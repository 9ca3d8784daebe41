import pytest
import torch

from farreach.learners.base.group import Group
from farreach.learners.base.optimiser import Optimiser
from farreach.learners.networks.dynamics import InverseDynamics


@pytest.mark.slow
def test_the_action_to_a_goal_is_learned_though_most_steps_end_at_a_wall():
    def throws(count):
        states, actions = 2 * torch.rand(2, count, 2) - 1
        return states, actions, (states + 2 * actions).clamp(-1, 1)

    torch.manual_seed(0)
    inverse = InverseDynamics(2, 2)
    inverse.features.calibrate(*throws(4096)[::2], Group())
    optimiser = Optimiser(inverse.parameters(), 3e-3, Group(), 300)
    for _ in range(300):
        optimiser.minimise(inverse.loss(*throws(256)))
    starts, goals = 2 * torch.rand(2, 500, 2) - 1
    assert ((starts + 2 * inverse(starts, goals) - goals).norm(dim=1) < 0.15).float().mean() > 0.95
