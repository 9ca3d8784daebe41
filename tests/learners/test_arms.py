import numpy as np
import pytest
import torch

from farreach.learners.arms.inverse import refined
from farreach.learners.base.agent import Agent
from tests.agents import ARM, shaken


def test_a_refined_pose_fulfils_its_goal_and_leaves_a_free_joint_alone():
    def miss(poses):
        angles = 0.1 * poses[..., :2].cumsum(dim=-1)
        return 10 * torch.stack([angles.cos().sum(-1) - 1, angles.sin().sum(-1) - 1], dim=-1)

    near, limits = torch.tensor([[3.0, 9.0, 4.0]]), torch.tensor([[-30.0] * 3, [30.0] * 3])
    poses = refined(miss, torch.cat([near, near + 3]), near, limits, torch.full((3,), 9.0))
    assert miss(poses).abs().max() < 1e-2
    assert poses[:, 2].tolist() == pytest.approx([4, 4], abs=0.1)


class Restless(Agent):
    """Full speed towards the goal with one joint, and for ever with the other."""

    def encode(self, observations):
        return observations

    def act(self, codes, goal_codes):
        ways = (goal_codes - codes[:, :3])[:, 0].sign()
        return torch.stack([ways, torch.ones_like(ways)], dim=1)

    gap = explore = None


def test_any_policy_for_an_arm_comes_to_rest_at_its_goal():
    seen, behaviour = np.zeros((1, 9), np.float32), Restless(ARM).towards(np.float32([[1, 0, 0]]))
    moves = []
    for _ in range(80):
        moves.append(behaviour(seen)[0])
        seen[0, 0] += ARM.servos.sweep * moves[-1][0]
    assert moves[0].tolist() == [1, 1]
    assert seen[0, 0] == pytest.approx(1, abs=1e-4)
    assert np.abs(moves[60:]).sum() < 1e-3


def test_a_jerk_cost_draws_actions_towards_the_present_speeds():
    seen, goals = np.zeros((1, 9), np.float32), np.float32([[1, 0, 0]])
    seen[0, ARM.servos.speeds] = 1, -2
    free, smooth = (shaken("cqm", ARM, {"jerk_cost": at}).towards(goals)(seen) for at in (0, 3))
    assert smooth[0] == pytest.approx((free[0] + 3 * np.array([0.5, -0.5])) / 4, abs=1e-6)
