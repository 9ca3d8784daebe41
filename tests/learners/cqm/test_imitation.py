import numpy as np
import pytest
import torch

import farreach
from farreach.core.task import TaskSpec
from farreach.learners.base.learner import Recipe
from farreach.learners.cqm.choice import choose
from farreach.learners.cqm.config import CQMConfig
from farreach.learners.cqm.method import CQM

AXES, ROWS, EPISODES, STRIDE = 5, 31, 300, 0.1


def step(observations, actions):
    """An observation is a place, and then the last action."""
    return np.hstack([observations[:, :AXES] + STRIDE * actions, actions])


def at_rest(rng, count):
    return np.hstack([rng.uniform(-1, 1, (count, AXES)), np.zeros((count, AXES))])


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Each episode heads for a place of its own, and a third of the actions are random."""
    rng, rows = np.random.default_rng(0), []
    seen, targets = at_rest(rng, EPISODES), at_rest(rng, EPISODES)
    for _ in range(ROWS):
        actions = (3 * (targets - seen)[:, :AXES]).clip(-1, 1)
        actions = np.where(
            rng.random((EPISODES, 1)) < 1 / 3, at_rest(rng, EPISODES)[:, :AXES], actions
        )
        rows.append((seen, actions))
        seen = step(seen, actions)
    observations, actions = (np.concatenate(np.stack(each, 1)) for each in zip(*rows, strict=True))
    path = tmp_path_factory.mktemp("imitation") / "data.npz"
    terminals = np.tile(np.arange(ROWS) == ROWS - 1, EPISODES)
    np.savez(path, observations=observations, actions=actions, terminals=terminals)
    return path


@pytest.fixture(scope="module")
def run(data):
    keys = {"runtime": "inline", "learners.device": "cpu", "task.dataset": str(data)}
    keys |= {"budget.updates": 400, "agent.batch_size": 64, "agent.low_level_hidden": [64, 64]}
    return farreach.train("dataset", keys, out=data.with_name("run"))


@pytest.mark.parametrize(
    ("actions", "offline", "chosen"),
    [(5, True, "imitation"), (5, False, "subgoal"), (4, True, "greedy")],
)
def test_auto_takes_it_only_for_a_data_set_with_too_many_actions_to_try(actions, offline, chosen):
    assert choose("auto", TaskSpec((9,), None, False, actions, 20), offline=offline) == chosen


@pytest.mark.slow
def test_it_reaches_new_goals_from_rest(run):
    policy, rng = farreach.load(run.path), np.random.default_rng(1)
    seen, goals = at_rest(rng, 50), at_rest(rng, 50)
    before = np.linalg.norm((goals - seen)[:, :AXES], axis=1)
    for _ in range(ROWS):
        seen = step(seen, policy.act(seen, goals))
    assert run.evaluation["controller"] == "imitation"
    assert np.median(np.linalg.norm((goals - seen)[:, :AXES], axis=1) / before) < 0.1


@pytest.mark.slow
def test_it_does_not_see_what_only_echoes_the_last_action(run):
    policy, rng = farreach.load(run.path), np.random.default_rng(2)
    seen, goals = at_rest(rng, 8), at_rest(rng, 8)
    moving = np.hstack([seen[:, :AXES], goals[:, :AXES]])
    assert np.array_equal(policy.act(seen, goals), policy.act(moving, goals))


def test_the_keys_of_the_trap_loss_are_refused(data, tmp_path):
    keys = {"task.dataset": str(data), "agent.trap_weight": 5}
    with pytest.raises(farreach.InputError, match="the imitation controller does not use it"):
        farreach.train("dataset", keys, out=tmp_path / "run")


def test_the_bodys_part_of_a_goal_counts_only_once_the_objects_are_in_place():
    spec = TaskSpec((3,), None, False, AXES, 20)
    method = Recipe(CQM, CQMConfig(controller="imitation"), spec, 0, 10, 1).specimen()
    here, moves = torch.randn(2, 400, 3, generator=torch.Generator().manual_seed(0))
    moves[::2, 2] = 0  # the object
    method.phase(0).update({"steps": {"observation": here, "next_observation": here + moves / 10}})

    def actions(*goal):
        goals = torch.tensor([goal])
        steps = lambda points: 10 * (points - goals[:, None]).norm(dim=2)  # noqa: E731
        return method.policy.controller.act(torch.zeros(1, 3), goals, steps).tolist()

    assert actions(1.0, 1.0, 0.6) == actions(-1.0, 2.0, 0.6) != actions(1.0, 1.0, 0.7)
    assert actions(1.0, 1.0, 0.4) != actions(-1.0, 2.0, 0.4)
