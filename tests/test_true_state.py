"""The simulator's state reaches the baselines that are defined with an oracle, and no other."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from farreach.actors.actor import Actor
from farreach.config.load import load_experiment
from farreach.core.rollout import Grant
from farreach.registry import METHODS
from farreach.replay.log import records as log
from tests.rollouts import draw, file_log, labelled, replay_of


def test_only_misa_and_dbc_ask_for_it_and_the_list_says_so():
    methods = {name: entry.load() for name, entry in METHODS.items()}
    asking = {name for name, each in methods.items() if each.collection(each.Config()).true_state}
    assert asking == {"misa", "dbc"}
    assert asking == {name for name, entry in METHODS.items() if "oracle" in entry.summary}


def collect(name):
    experiment = load_experiment("reach", {"method": name})
    task, method, config = experiment.build_task(), experiment.method, experiment.config.agent
    task.spec = replace(task.spec, episode_steps=3)
    policy = method.build_policy(config, task.spec)
    with closing(Actor(task, policy, method.collection(config), 2, 0)) as actor:
        return actor.collect(Grant(0, (0,)))[0], task


def test_another_method_finds_it_neither_in_the_log_nor_in_replay(tmp_path):
    rollout, task = collect("pa-sf")
    replay = replay_of(tmp_path, [rollout], capacity=20, spec=task.spec)
    (record,) = tmp_path.glob("log/*.npz")
    assert "state" not in np.load(record)
    assert log.decode(record.read_bytes(), log.entry_of(rollout)).state is None
    for field in ("state", "next_state", "future_state"):
        with pytest.raises(KeyError, match="state"):
            draw(replay, 1, field)


def test_an_oracles_rollout_holds_where_the_hand_was():
    rollout, task = collect("dbc")
    episodes = rollout.state.reshape(2, 4, 3)
    np.testing.assert_allclose(episodes[:, 0], [task.scene.start] * 2)
    moved, pushed = episodes[:, 1] - episodes[:, 0], rollout.action[::3]
    np.testing.assert_allclose(moved, 0.02 * pushed, atol=0.005)


def test_states_stay_with_their_observations_in_a_ring_that_wraps_and_is_rebuilt(tmp_path):
    rollouts = [labelled(ticket, [3, 5], (ticket % 3, 2)) for ticket in range(5)]
    writer = file_log(tmp_path).admit(0, 1)
    for rollout in rollouts:
        writer.append(
            log.entry_of(rollout), log.encode(replace(rollout, state=-rollout.observation))
        )
    moments = ("", "next_", "future_")
    fields = [when + what for when in moments for what in ("state", "observation")]
    batch = draw(replay_of(tmp_path, [], capacity=55), 200, *fields)
    for when in moments:
        np.testing.assert_array_equal(batch[f"{when}state"], -batch[f"{when}observation"])
