"""The tabular methods and `cqm`, trained on short walks along a hairpin."""

import numpy as np
import pytest
import torch

import farreach
from farreach.config.load import load_experiment
from farreach.core.task import TaskSpec
from farreach.learners.base.group import Group
from farreach.learners.base.learner import Recipe
from farreach.learners.baselines.tabular import Tabular, TabularConfig
from tests.rollouts import draw, labelled, replay_of

HAIRPIN = "...........\n##########.\n...........\n"


@pytest.fixture
def train(tmp_path, no_report):
    (tmp_path / "maze.txt").write_text(HAIRPIN)
    keys = {
        "runtime": "inline",
        "learners.device": "cpu",
        "task": {"maze": str(tmp_path / "maze.txt"), "episode_steps": 4, "time_limit": 80},
        "task.bins": [4, 12, 22],
        "budget.warmup_steps": 4000,
        "evaluation": {"episodes": 40, "interim": 0, "critic_batch": 32},
    }
    return lambda method, more: farreach.train(
        "grid", keys | {"method": method} | more, out=tmp_path / method
    )


def successes(run):
    return [bin["success"] for bin in run.evaluation["bins"]]


@pytest.mark.slow
def test_relaxation_alone_takes_the_same_walks_to_far_goals(train):
    keys = {"budget.updates": 10, "agent.temperature": 0.5}
    plain, relaxed = train("tabular", keys), train("tabular-relaxed", keys)
    assert successes(relaxed) == [1, 1, 1]
    assert successes(plain)[0] > 0.8 > 0.3 > successes(plain)[-1]
    before, after = plain.evaluation, relaxed.evaluation
    assert before["invariance"]["ratio"] < 0.9 < after["invariance"]["ratio"]
    assert before["triangle_violations"] > after["triangle_violations"] == 0
    assert before["env_steps"] == after["env_steps"] == 4000
    assert before["training_pairs"] == after["training_pairs"]
    assert 3 <= after["training_pairs"]["longest"] <= 4
    assert farreach.evaluate(relaxed) == after
    assert farreach.load(relaxed).distance([0, 0], [0, 2]) >= 22
    with pytest.raises(farreach.InputError, match="lattice"):
        farreach.evaluate(relaxed, {"task.maze": "winding"})


@pytest.mark.slow
def test_cqm_learns_discrete_actions(train):
    run = train("cqm", {"budget.updates": 400, "agent.batch_size": 64})
    assert min(successes(run)) > 0.8
    assert run.evaluation["triangle_violations"] == 0
    assert farreach.load(run).act([[0, 0], [3, 2]], [5, 0]).shape == (2,)


def test_only_the_first_visit_to_a_cell_counts():
    spec = TaskSpec((1,), None, False, 2, 4, discrete=True, lattice=(4,))
    method = Recipe(Tabular, TabularConfig(), spec, 0, 1, 1).build(Group(), torch.Generator())
    batch = {
        "observation": torch.zeros(2, 1),
        "action": torch.tensor([1, 0]),
        "onward_observation": torch.tensor([[1.0, 2, 1, 2], [0, 0, 0, 1]])[..., None],
    }
    method.phase(0).update({"stretches": batch})
    policy = method.policy
    policy.load({name: value.numpy() for name, value in policy.state_dict().items()})
    assert policy.distance(np.zeros((4, 1)), np.arange(4.0)[:, None]).tolist() == [0, 2.5, 2, 5]
    assert policy.moves[0].tolist() == [0, 1]


def test_a_stretch_never_leaves_its_episode_while_the_ring_wraps(tmp_path):
    rollouts = [labelled(ticket, [2, 5]) for ticket in range(5)]
    replay = replay_of(tmp_path, rollouts, capacity=25)
    batch = draw(replay, 300, "observation", "onward_observation", span=4)
    start, onward = batch["observation"][:, None], batch["onward_observation"]
    assert (onward[..., :2] == start[..., :2]).all()
    length = np.where(start[..., 1], 5, 2)
    assert np.array_equal(onward[..., 2], np.minimum(start[..., 2] + [1, 2, 3, 4], length))


def test_a_table_is_refused_for_a_task_without_cells():
    experiment = load_experiment("point-maze", {"method": "tabular"})
    with pytest.raises(farreach.InputError, match="needs a grid"):
        experiment.method.build_policy(experiment.config.agent, experiment.build_task().spec)
