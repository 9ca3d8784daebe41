from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from farreach.core.batches import Encoded, Starved
from farreach.core.task import TaskSpec
from farreach.replay.store import EpisodeStore, row_bytes
from tests.rollouts import SPEC, draw, labelled, replay_of


def shares(values):
    return {key: count / len(values) for key, count in Counter(values.tolist()).items()}


@pytest.mark.parametrize("discount", [0.5, 0.9, 1.0])
def test_future_goals_follow_the_cut_geometric_law_up_to_the_final_state(tmp_path, discount):
    replay = replay_of(tmp_path, [labelled(0, [4, 4])])
    batch = draw(replay, 60_000, "observation", "future_achieved", discount=discount)
    from_start = batch["future_achieved"][batch["observation"][:, 2] == 0, 2]
    weights = discount ** np.arange(1, 5)
    expected = dict(zip([1, 2, 3, 4], weights / weights.sum(), strict=True))
    assert shares(from_start) == pytest.approx(expected, abs=0.015)


def test_only_the_last_step_of_an_ended_episode_is_terminated(tmp_path):
    replay = replay_of(tmp_path, [labelled(0, [3], terminated=True), labelled(1, [3])])
    batch = draw(replay, 200, "observation", "terminated")
    ticket, _, step, _ = batch["observation"].T
    assert (batch["terminated"] == ((ticket == 0) & (step == 2))).all()


def test_unequal_shards_sample_as_one_would(tmp_path):
    rollouts = [labelled(0, [1]), labelled(1, [8, 8]), labelled(2, [3])]
    replay = replay_of(tmp_path, rollouts, shards=2)
    tickets = draw(replay, 40_000, "observation")["observation"][:, 0]
    assert shares(tickets) == pytest.approx({0: 0.05, 1: 0.8, 2: 0.15}, abs=0.01)
    assert shares(tickets[:2000])[1] == pytest.approx(0.8, abs=0.04)  # mixed, not end to end


def test_states_include_final_ones_and_never_the_goal_row(tmp_path):
    steps = draw(replay_of(tmp_path, [labelled(0, [2])]), 9000, "achieved", source="states")
    assert shares(steps["achieved"][:, 2]) == pytest.approx(
        dict.fromkeys(range(3), 1 / 3), abs=0.02
    )


def test_a_request_by_domain_gives_equal_parts_in_order(tmp_path):
    rollouts = [labelled(0, [8], (2,)), labelled(1, [2], (1, 0, 2)), labelled(2, [5], (0,))]
    batch = draw(replay_of(tmp_path, rollouts, 2), 30, "observation", "domain", by_domain=True)
    assert batch["domain"].tolist() == [0] * 10 + [1] * 10 + [2] * 10
    assert (batch["observation"][:, 3] == batch["domain"]).all()


def test_aligned_tuples_are_one_state_in_every_domain(tmp_path):
    rollouts = [labelled(t, [2 + t % 3, 4], (2, 0, 1) if t % 2 else (0,)) for t in range(9)]
    replay = replay_of(tmp_path, rollouts, capacity=100)  # it wraps
    batch = draw(replay, 300, "observation", "future_observation", source="aligned")
    for views in batch.values():
        assert (views[..., :3] == views[:, :1, :3]).all()
        assert (views[..., 3] == [0, 1, 2]).all()
        assert set(views[:, 0, 0]) == {5, 7}


def encode(replay, version, log_weight=lambda pictures: 0 * pictures[:, 0]):
    for shard in replay.shards:
        rollouts = replay.scan(shard, version)
        latents = [each.pictures[:, :1] + 100 * version[1] for each in rollouts]
        encoded = [
            Encoded(each.ticket, latent, log_weight(each.pictures))
            for each, latent in zip(rollouts, latents, strict=True)
        ]
        assert replay.annotate(shard, version, encoded)
        assert replay.scan(shard, version) == []


def test_a_request_gets_latents_of_its_own_version_and_no_unencoded_episode(tmp_path):
    replay = replay_of(tmp_path, [labelled(0, [3])])
    with pytest.raises(Starved):
        draw(replay, 4, "observation", latents=True, version=(0, 1))
    encode(replay, (0, 1))
    replay.insert(0, labelled(1, [3]))
    encode(replay, (0, 2))
    for version, expected in (((0, 1), {100}), ((0, 2), {200, 201})):
        batch = draw(replay, 99, "future_observation", latents=True, version=version)
        assert set(batch["future_observation"][:, 0]) == expected
    encode(replay, (0, 3))
    with pytest.raises(Starved):
        draw(replay, 4, "observation", latents=True, version=(0, 1))


def test_skewed_goals_follow_their_weights_across_shards(tmp_path):
    replay = replay_of(tmp_path, [labelled(0, [3]), labelled(1, [3])], shards=2)
    encode(replay, (0, 0), lambda pictures: np.log(3) * pictures[:, 0])
    goals = draw(replay, 20_000, "achieved", source="skewed", version=(0, 0))["achieved"]
    assert shares(goals[:, 0]) == pytest.approx({0: 0.25, 1: 0.75}, abs=0.01)
    assert goals[:, 2].min() == 0


def test_discrete_actions_come_back_as_whole_numbers(tmp_path):
    rollout = labelled(0, [5])
    rollout = replace(rollout, action=rollout.action[:, 0].astype(int))
    replay = replay_of(tmp_path, [rollout], spec=replace(SPEC, discrete=True, action_size=5))
    batch = draw(replay, 20, "observation", "action")
    assert batch["action"].dtype == np.int64
    assert (batch["action"] == batch["observation"][:, 2]).all()


def test_pictures_are_stored_once_as_bytes_in_the_memory_that_was_computed():
    spec = TaskSpec((48, 48, 3), None, pixels=True, action_size=3, episode_steps=50)
    arrays = {id(column): column for column in EpisodeStore(spec, 10).columns.values()}
    assert sum(column.nbytes for column in arrays.values()) == 10 * row_bytes(spec)
    assert 48 * 48 * 3 < row_bytes(spec) < 48 * 48 * 3 + 32
