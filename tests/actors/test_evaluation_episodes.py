from dataclasses import dataclass, field, replace

import numpy as np
import pytest

from farreach.actors import evaluation
from farreach.actors.evaluation import at_random, idle, run_episodes
from farreach.core.task import Pairs, Scoring, TaskSpec, View

SPEC = TaskSpec((1,), None, pixels=False, action_size=1, episode_steps=10)


class Walk:
    """Points on a line that move by their action, fall past `cliff` and diverge past `chaos`."""

    def __init__(self, task):
        self.task, self.steps, self.closed = task, 0, False

    def reset(self, pairs, seed):
        self.position, self.goal = pairs.start, pairs.goal
        return self.view()

    def desired(self):
        return self.goal

    def step(self, actions):
        self.position, self.steps = self.position + actions, self.steps + 1
        return self.view()

    def view(self):
        at, x = self.position, self.position[:, 0]
        error = np.abs(at - self.goal)[:, 0]
        return View(at, at, at, error, x >= self.task.cliff, x >= self.task.chaos)

    def close(self):
        self.closed = True


@dataclass
class Line:
    ends_at_goal: bool = True
    cliff: float = np.inf
    chaos: float = np.inf
    made: list = field(default_factory=list)

    @property
    def scoring(self):
        return Scoring("m", 0.25, (0, 100), None, self.ends_at_goal)

    def simulate(self, count, domain=0):
        self.made.append(Walk(self))
        return self.made[-1]


def pairs(goals, limits):
    goal = np.array(goals, float)[:, None]
    return Pairs(np.zeros_like(goal), goal, goal[:, 0], np.array(limits))


def march(task, *groups):
    return run_episodes(task, 0, groups, lambda goals: np.ones_like, seed=0)


def test_passing_the_goal_counts_only_where_the_task_ends_there():
    episodes = pairs([3, 5], [5, 5])
    assert march(Line(), episodes).success.tolist() == [True, True]
    at_the_end = march(Line(ends_at_goal=False), episodes)
    assert at_the_end.success.tolist() == [False, True]
    assert at_the_end.error.tolist() == [2, 0]


def test_running_on_tells_who_stays_at_the_goal_and_changes_nothing_else():
    task, episodes = Line(chaos=7), pairs([3, 5, 6, 9], [5, 5, 8, 5])
    plain = march(task, episodes)
    longer = run_episodes(task, 0, [episodes], lambda goals: np.ones_like, 0, staying=True)
    assert longer.stayed.tolist() == [False, True, False, False]
    assert longer.success.tolist() == [True, True, True, False]
    for name in ("success", "error", "steps", "unstable"):
        assert np.array_equal(getattr(longer, name), getattr(plain, name))


def test_each_pair_has_its_own_time_limit():
    outcomes = march(Line(), pairs([4, 4, 9], [3, 4, 20]))
    assert outcomes.success.tolist() == [False, True, True]
    assert outcomes.steps.tolist() == [3, 4, 9]


def test_a_batch_stops_when_its_last_episode_ends():
    task = Line()
    march(task, pairs([2, 3], [50, 50]), pairs([7], [50]))
    assert [(walk.steps, walk.closed) for walk in task.made] == [(3, True), (7, True)]


def test_diverging_is_a_failure_even_onto_the_goal_but_not_after_success():
    outcomes = march(Line(chaos=4), pairs([2, 4, 6], [9, 9, 9]))
    assert outcomes.success.tolist() == [True, False, False]
    assert outcomes.unstable.tolist() == [False, True, True]
    assert outcomes.error.tolist() == [0, 1, 3]


def test_diverging_while_resting_at_the_goal_is_a_failure():
    assert not march(Line(ends_at_goal=False, chaos=4), pairs([3], [9])).success[0]


def test_nothing_counts_after_the_environment_ends_an_episode():
    outcomes = march(Line(cliff=3), pairs([5], [9]))
    assert (outcomes.success[0], outcomes.steps[0], outcomes.error[0]) == (False, 3, 2)


def test_large_groups_are_cut_into_batches_and_keep_their_order(monkeypatch):
    monkeypatch.setattr(evaluation, "BATCH", 2)
    task = Line()
    assert march(task, pairs([5, 1, 4, 2, 3], [9] * 5)).steps.tolist() == [5, 1, 4, 2, 3]
    assert len(task.made) == 3


@pytest.mark.parametrize("discrete", [False, True])
def test_baselines_keep_to_the_action_space(discrete):
    spec, seen = replace(SPEC, action_size=3, discrete=discrete), np.zeros((300, 1))
    actions = at_random(spec, np.random.default_rng(0))(seen)(seen)
    still = idle(spec)(seen)(seen)
    assert actions.shape == still.shape == ((300,) if discrete else (300, 3))
    assert [actions.min(), actions.max()] == pytest.approx(
        [0, 2] if discrete else [-1, 1], abs=0.02
    )
    assert not still.any()


def test_a_failure_is_put_down_to_what_ended_it_first():
    episodes = pairs([2, 9, 9], [9, 3, 9])
    endings = [
        run_episodes(task, 0, [episodes], lambda goals: np.ones_like, 0, staying=True)
        .endings("fall")
        .tolist()
        for task in (Line(cliff=5), Line(cliff=5, chaos=5), Line(cliff=6, chaos=4))
    ]
    assert endings == [
        ["success", "clock", "fall"],
        ["success", "clock", "unstable"],
        ["success", "clock", "unstable"],
    ]
