import numpy as np
import pytest
import torch

import farreach
from farreach.core.task import TaskSpec
from farreach.learners.cqm.agent import CQMAgent
from farreach.methods import CQM, CQMConfig, l2
from farreach.rundir import checkpoints
from tests.datasets import walks


@pytest.mark.slow
def test_the_agent_stops_at_the_edge_of_its_data(tmp_path, no_report):
    arrays = walks()
    np.savez(tmp_path / "a.npz", **arrays)
    keys = {"runtime": "inline", "learners.device": "cpu", "agent.batch_size": 32}
    keys |= {"task.dataset": str(tmp_path / "a.npz"), "budget.updates": 150}
    saved = checkpoints.require_newest(farreach.train("dataset", keys, out=tmp_path / "run").path)

    def farthest_from_data(support_weight):
        policy, places = (
            CQM.build_policy(CQMConfig(support_weight=support_weight), saved.spec),
            np.full((4, 2), 2, np.float32),
        )
        policy.load(saved.learner.policy_weights)
        control = policy.towards(places + np.float32([(6, 6), (6, -6), (-6, 6), (-6, -6)]))
        for _ in range(40):
            places += 0.2 * control(places)
        return np.linalg.norm(places[:, None] - arrays["observations"], axis=2).min(axis=1).max()

    assert farthest_from_data(8) < 0.7 < 2 < farthest_from_data(1e-9)


def test_a_lookahead_goes_straight_keeps_off_strange_ground_and_leaves_it_only_for_the_goal():
    def action(goal, strange):
        agent = CQMAgent(
            CQMConfig(support_weight=8, lookahead=4), TaskSpec((2,), None, False, 2, 40), l2
        )
        agent.quasimetric.embed, agent.quasimetric.size = lambda states: states, 2
        agent.controller.dynamics.forward = lambda states, actions: states + actions
        agent.controller.support.forward = lambda states: 10.0 * strange(states)
        return agent.towards(np.float32([goal]))(np.zeros((1, 2), np.float32))[0].tolist()

    def speck(states):
        return (states == torch.tensor([2.0, 0.0])).all(dim=-1)

    assert action((4, 0), lambda states: states[..., 0] < -9) == [1, 0]
    assert action((50, 1), speck) == [1, 1]  # though the straight way ends beyond it
    assert action((4, 0), lambda states: states[..., 0] > 0) == [1, 0]
