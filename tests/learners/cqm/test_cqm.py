from dataclasses import replace

import numpy as np
import pytest

import farreach
from farreach.config.stored import Stored
from farreach.core.interface.body import Body
from farreach.core.task import TaskSpec
from farreach.learners.cqm.choice import choose
from farreach.learners.cqm.config import CQMConfig
from farreach.learners.cqm.method import CQM
from farreach.rundir import finished

RING = """
#######
#..>..#
#.###.#
#.....#
#######
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cqm")
    (folder / "ring.txt").write_text(RING)
    keys = {
        "runtime": "inline",
        "learners.device": "cpu",
        "task.maze": str(folder / "ring.txt"),
        "task.train_radius": 2,
        "agent.batch_size": 64,
        "budget.updates": 900,
        "budget.warmup_steps": 5000,
        "budget.steps_per_update": 8,
        "evaluation.episodes": 40,
        "evaluation.interim": 0,
    }
    return farreach.train("point-maze", keys, out=folder / "run")


@pytest.mark.slow
def test_it_reaches_goals_far_beyond_those_it_trained_on(run):
    bins = run.evaluation["bins"]
    assert bins[-1]["low"] >= 2 * run.evaluation["train_radius"]
    assert min(each["success"] for each in bins) >= 0.7


def test_the_way_back_through_a_one_way_door_is_longer_and_is_taken(run):
    policy, before, behind = farreach.load(run.path), (2, 1), (4, 1)
    there, back = policy.distance([before, behind], [behind, before])
    assert 5 < there < 15  # ten steps at full speed
    assert back > 2 * there
    assert policy.act([before, behind], [behind, before])[:, 0].tolist() == [1, 1]


@pytest.mark.slow
def test_it_comes_to_rest_at_its_goal(run):
    last, ever = run.evaluation["last_step_bins"], run.evaluation["bins"]
    assert sum(each["successes"] for each in last) >= 0.97 * sum(at["successes"] for at in ever)
    places = [(1, 1), (2.5, 3), (5, 2)]
    assert np.abs(farreach.load(run.path).act(places, places)).max() < 0.15
    assert "At the last step" in run.report_path.read_text()


def test_a_final_approach_goes_straight_to_a_near_goal_but_not_against_a_door(run):
    experiment, weights = Stored(run).experiment(), finished.weights(run)
    starts, goals = np.array([(4, 1), (3.7, 1)]), np.array([(5, 1.25), (2.4, 1)])

    def actions(steps):
        policy = CQM.build_policy(replace(experiment.agent, final_approach=steps), weights.spec)
        policy.load(weights.learner.policy_weights)
        return policy.towards(goals)(starts)

    usual, approaching = actions(0), actions(8)
    assert np.abs(usual).tolist() == [[1, 1], [1, 1]]
    assert approaching[0] == pytest.approx([1, 0.25], abs=0.1)
    assert approaching[1].tolist() == usual[1].tolist()


STATES = TaskSpec((2,), None, False, 2, 40)


@pytest.mark.parametrize(
    ("change", "chosen"),
    [
        ({}, "greedy"),
        ({"action_size": 8, "discrete": True}, "greedy"),
        ({"goal_shape": (1,)}, "subgoal"),
        ({"action_size": 8}, "subgoal"),
        (
            {
                "observation_shape": (29,),
                "goal_shape": (2,),
                "action_size": 8,
                "body": Body.radial(8, 0.1, legs=4),
            },
            "heading",
        ),
    ],
)
def test_auto_takes_the_controller_that_suits_the_task(change, chosen):
    assert choose("auto", replace(STATES, **change)) == chosen


@pytest.mark.parametrize(
    ("controller", "change", "message"),
    [
        ("auto", {"observation_shape": (48, 48, 3), "pixels": True}, "use pa-cqm"),
        ("greedy", {"goal_shape": (1,)}, "one state vector. This task suits subgoal"),
        ("greedy", {"action_size": 8}, "at most 4 continuous"),
        ("heading", {}, "a body with legs"),
        (
            "gready",
            {},
            "one of auto, servo, heading, greedy, imitation, subgoal, actor, not 'gready'",
        ),
    ],
)
def test_a_controller_that_cannot_act_on_the_task_is_refused(controller, change, message):
    with pytest.raises(farreach.InputError, match=message):
        CQM.build_policy(CQMConfig(controller=controller), replace(STATES, **change))


def test_exploration_repeats_from_its_generator_and_keeps_its_direction():
    policy, zeros = (
        CQM.build_policy(CQMConfig(), TaskSpec((2,), None, False, 2, 40)),
        np.zeros((500, 2)),
    )

    def actions(seed):
        control = policy.towards(zeros, np.random.default_rng(seed))
        return np.array([control(zeros)[:, 0] for _ in range(2)])

    assert np.array_equal(actions(0), actions(0))
    assert not np.array_equal(actions(0), actions(1))
    assert np.abs(actions(0)).max() == 1
    assert 0.85 < np.corrcoef(actions(0))[0, 1] < 0.99
