from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from farreach.actors.actor import Actor
from farreach.config.load import load_experiment
from farreach.core.policy import Collection, Snapshot
from farreach.core.rollout import Grant
from farreach.core.task import Pairs, Scoring, TaskSpec, View


class Wanderer:
    def __init__(self, action_size):
        self.action_size = action_size

    def load(self, weights):
        pass

    def towards(self, goals, rng=None):
        return lambda seen: rng.uniform(-1, 1, (len(seen), self.action_size)).astype("f4")


class Clock:
    """Simulation i sees (i, time). One falls at step 2, and one diverges at step 3 in domain 1."""

    spec = TaskSpec((2,), (1,), pixels=False, action_size=1, episode_steps=4, domains=2)
    scoring = Scoring("m", 0.1, (0, 1), None, ends_at_goal=False)

    def __init__(self, domain=0):
        self.domain = domain

    def simulate(self, count, domain):
        return Clock(domain)

    def training_pairs(self, rng, count):
        return Pairs(*np.zeros((4, count)))

    def reset(self, pairs, seed):
        self.time = -1
        return self.step(None)

    def desired(self):
        return np.full((3, 1), 7.0)

    def step(self, actions):
        self.time += 1
        which = np.arange(3)
        seen = np.stack([which, np.full(3, self.time)], axis=1)
        fell = (which == 0) & (self.time >= 2)
        unstable = (which == 1) & (self.time >= 3) & (self.domain == 1)
        return View(seen, seen[:, 1:], seen, np.ones(3), fell, unstable)


def test_an_episode_ends_on_its_own_last_observation():
    rollout, dropped = Actor(Clock(), Wanderer(1), Collection(), 3, 0).collect(Grant(0, (0,)))
    assert (dropped, rollout.lengths.tolist()) == (0, [2, 4, 4])
    assert rollout.observation[0, :4].tolist() == [[0, 0], [0, 1], [0, 2], [1, 0]]
    assert rollout.observation[0, -1].tolist() == [2, 4]
    assert rollout.terminated.tolist() == [[True, False, False]]


def test_a_tuple_with_an_unstable_step_is_dropped_whole_and_counted():
    rollout, dropped = Actor(Clock(), Wanderer(1), Collection(), 3, 0).collect(Grant(0, (0, 1)))
    assert (dropped, rollout.lengths.tolist(), rollout.steps) == (1, [2, 4], 12)
    assert 1 not in rollout.observation[..., 0]


def test_goals_from_replay_never_touch_the_tasks_sampler(monkeypatch):
    monkeypatch.delattr(Clock, "desired")
    actor = Actor(Clock(), Wanderer(1), Collection(replay_goals=True), 3, 0)
    actor.load(Snapshot(12, {}, goals=np.array([[[10.0], [11.0]], [[20.0], [21.0]]])))
    rollout, _ = actor.collect(Grant(0, (1, 0)))
    assert set(rollout.desired[0].flat) <= {20, 21}
    assert set(rollout.desired[1].flat) <= {10, 11}
    assert rollout.version == 12


def test_every_ticket_simulation_and_seed_has_its_own_stream():
    task = load_experiment("point-maze").build_task()

    def actions(seed, ticket, index=0):
        actor = Actor(task, Wanderer(2), Collection(), 4, seed, index)
        return actor.collect(Grant(ticket, (0,)))[0].action.reshape(4, -1)

    episodes = np.concatenate([actions(0, 0), actions(0, 1), actions(1, 0)])
    assert len(np.unique(episodes, axis=0)) == 12
    assert (actions(0, 1) == actions(0, 1, index=3)).all()  # whichever actor gets the ticket


class Spied:
    """A task whose simulations keep the true states that they pass through."""

    def __init__(self, task):
        self.spec, self.training_pairs = replace(task.spec, episode_steps=12), task.training_pairs
        self._task, self.scoring, self.states = task, task.scoring, {}

    def simulate(self, count, domain):
        simulation = self._task.simulate(count, domain)
        step, states = simulation.step, self.states.setdefault(domain, [])

        def spied(actions):
            view = step(actions)
            states.append(view.state)
            return view

        simulation.step = spied
        return simulation


@pytest.mark.parametrize(("noise", "least", "most"), [(0, 0, 0), (0.05, 1e-4, 0.03)])
def test_aligned_instances_share_their_states_and_not_their_pictures(noise, least, most):
    task = Spied(load_experiment("reach", {"task.action_noise": noise}).build_task())
    with closing(Actor(task, Wanderer(3), Collection(0.15), 2, 0)) as actor:
        rollout, _ = actor.collect(Grant(0, (1, 0, 2)))
    states = np.array([task.states[domain] for domain in range(3)])
    assert np.ptp(states[0], axis=0).max() > 0.02  # the hand did move
    assert least <= np.abs(states - states[0]).max() <= most
    assert rollout.observation.shape == (3, 2 * 13, 48, 48, 3)
    assert (rollout.observation[1:] != rollout.observation[0]).mean(axis=(2, 3, 4)).min() > 0.3
