from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from farreach.replay.log.records import Damaged, LogError, decode, encode, entry_of, most_bytes
from tests.rollouts import SPEC, labelled


def with_pictures(shape, changing, seed=0):
    """Two views, in which this share of each picture's values is drawn anew."""
    rollout, rng = labelled(0, [20, 9], domains=(0, 1)), np.random.default_rng(seed)
    whole = (*rollout.observation.shape[:2], *shape)
    backdrop, fresh = rng.integers(256, size=shape), rng.integers(256, size=whole)
    pictures = np.where(rng.random(whole) < changing, fresh, backdrop).astype(np.uint8)
    return replace(rollout, observation=pictures, achieved=None)


@given(st.integers(1, 9), st.integers(1, 9), st.sampled_from([0, 0.05, 1]), st.integers(0, 99))
def test_pictures_of_any_size_come_back_exactly(height, width, changing, seed):
    rollout = with_pictures((height, width, 3), changing, seed)
    pictures = decode(encode(rollout), entry_of(rollout)).observation
    assert pictures.dtype == np.uint8
    assert np.array_equal(pictures, rollout.observation)


@pytest.mark.parametrize(("changing", "share"), [(0.005, 0.15), (1, 1.05)])
def test_a_record_is_small_where_little_moves_and_hardly_grows_where_all_does(changing, share):
    rollout = with_pictures((48, 48, 3), changing)
    assert len(encode(rollout)) < share * rollout.observation.nbytes


def test_damage_among_the_changes_is_noticed():
    rollout = with_pictures((48, 48, 3), 0.5)
    record = bytearray(encode(rollout))
    record[len(record) // 2] ^= 1
    with pytest.raises(LogError, match="damaged"):
        decode(bytes(record), entry_of(rollout))


@pytest.mark.slow
def test_a_bit_that_flips_anywhere_is_noticed_or_changes_nothing():
    rollout = labelled(0, [2])
    rollout = replace(rollout, state=rollout.observation)
    record = encode(rollout)
    directory = record.index(b"PK\1\2")  # no checksum covers it
    for place in (*range(0, directory, 7), *range(directory, len(record))):
        damaged = bytearray(record)
        damaged[place] ^= 1 << place % 8
        with suppress(Damaged):
            assert encode(decode(bytes(damaged), entry_of(rollout))) == record, place


@given(st.integers(1, 30), st.integers(1, 30))
def test_no_record_is_larger_than_was_foreseen(height, width):
    rollout = with_pictures((height, width, 3), changing=1)
    spec = replace(SPEC, observation_shape=(height, width, 3), pixels=True, goal_shape=None)
    assert len(encode(rollout)) <= most_bytes(spec, rows=2 * (20 + 2 + 9 + 2))
