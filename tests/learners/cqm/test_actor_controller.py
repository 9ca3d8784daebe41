import pytest
import torch

import farreach
from farreach.config.load import load_experiment
from farreach.core.task import TaskSpec
from farreach.deploy.training.plan import make_plan
from farreach.learners.base.group import Group
from farreach.learners.cqm.approach import Approach
from farreach.learners.cqm.choice import choose
from farreach.methods import CQM, CQMConfig

SPEC = TaskSpec((4,), (2,), pixels=False, action_size=2, episode_steps=20)


@pytest.mark.parametrize(
    ("preset", "chosen"),
    [
        ("push-state", "actor"),
        ("pickup-state", "actor"),
        ("push-far", "actor"),
        ("reach-state", "subgoal"),
    ],
)
def test_auto_takes_it_where_random_actions_seldom_move_the_goal(preset, chosen):
    plan = make_plan(load_experiment(preset, {"method": "cqm"}))
    assert plan.experiment.config.agent.controller == chosen


def test_an_object_that_it_cannot_move_is_refused():
    with pytest.raises(farreach.InputError, match="only from states, with continuous actions"):
        choose("auto", TaskSpec((4,), (2,), False, 5, 20, discrete=True), by_contact=True)


def test_the_approach_finds_the_hand_among_the_senses_and_takes_it_to_the_object():
    torch.manual_seed(0)
    hand, thing, actions = 2 * torch.rand(3, 20_000, 2) - 1
    clutter, turned = torch.randn(20_000, 1), torch.tensor([[0.0, -0.1], [0.1, 0.0]])

    def sensed(hand):
        return torch.cat([clutter[: len(hand)], 100 * thing[: len(hand)], hand + 7], dim=1)

    approach = Approach(5, 2, 2)
    assert approach.behaviour() is None
    approach.calibrate(sensed(hand), thing)
    step = sensed(hand), actions, sensed(hand + actions @ turned)
    approach.observe(step, thing, (hand - thing).norm(dim=1) < 0.15, Group(), 1)
    act, hand = approach.behaviour(), hand[:50]
    for _ in range(25):
        hand = hand + torch.tensor(act(sensed(hand), thing[:50])[0]).float() @ turned
    assert (hand - thing[:50]).norm(dim=1).max() < 0.1


@pytest.mark.parametrize("subgoals", [True, False])
def test_a_goal_behind_a_wall_is_aimed_at_only_without_subgoals(subgoals):
    controller = CQM.build_policy(CQMConfig(controller="actor", subgoals=subgoals), SPEC).controller
    controller.low_level.act = lambda senses, offsets: offsets
    controller.subgoal_distance.fill_(0.1)
    goals = torch.tensor([[0.5, 0.0], [0.5, 0.0]])

    def cost(points):  # the second row's way leads first to y = 3
        ends = torch.tensor([[0.5, 0.0], [0.0, 3.0]])
        return 10 * (points - ends[:, None]).norm(dim=-1)

    free, walled = controller.act(torch.zeros(2, 6), goals, cost)
    assert torch.equal(free, goals[0])
    assert (walled[1] > 10 * walled[0].abs()) == subgoals


@pytest.mark.long
def test_it_learns_to_pick_up_a_cube(tmp_path, no_report):
    keys = {"method": "cqm", "runtime": "inline", "learners.device": "cpu"}
    keys |= {"budget.updates": 600, "budget.steps_per_update": 48}
    keys |= {"evaluation.episodes": 20, "evaluation.interim": 0}
    result = farreach.train("pickup-state", keys, out=tmp_path / "run").evaluation
    assert result["error"] < 0.5 * result["idle_error"]
