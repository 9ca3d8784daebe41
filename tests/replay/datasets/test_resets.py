"""Files as other tools write them. Each must give exactly the steps that were taken."""

import numpy as np
import pytest

from farreach.core.interface.reading import Interface
from farreach.replay.datasets import survey as dataset
from farreach.replay.datasets.fit import implied_spec

COUNT, STEPS = 60, 30
RNG = np.random.default_rng


def episodes(move=lambda places, actions: places + 0.1 * actions, side=3.0, size=2):
    """States and actions as (episode, time, ...), with a last action that leads nowhere."""
    rng = RNG(0)
    actions = rng.uniform(-1, 1, (COUNT, STEPS + 1, 2)).astype(np.float32)
    states = [rng.uniform(-side, side, (COUNT, size))]
    for step in range(STEPS):
        states.append(move(states[-1], actions[:, step]))
    return np.stack(states, axis=1).astype(np.float32), actions


def at(*steps, every=1, length=STEPS + 1):
    marks = np.zeros((COUNT, length), bool)
    marks[::every, list(steps)] = True
    return marks


def read(folder, interface=Interface(), by_marks=False, **arrays):  # noqa: B008
    flat = {name: values.reshape(-1, *values.shape[2:]) for name, values in arrays.items()}
    np.savez(folder / "a.npz", **flat)
    survey = dataset.survey(folder / "a.npz", by_marks)
    spec = implied_spec(survey, interface)
    made = list(dataset.rollouts(folder / "a.npz", survey, spec))
    states = np.concatenate([each.observation[0] for each in made])
    actions = spec.in_units(np.concatenate([each.action for each in made]))
    return survey, states, actions


def assert_whole(found, states, actions):
    survey, seen, taken = found
    assert survey.sizes[survey.sizes > 1].tolist() == [states.shape[1]] * COUNT
    assert np.array_equal(seen, states.reshape(-1, states.shape[2]))
    assert np.allclose(taken, actions[:, : states.shape[1] - 1].reshape(-1, 2), atol=1e-5)


@pytest.mark.parametrize(
    "marks",
    [
        {"terminals": at()},
        {"terminals": at(-1, every=5)},
        {"terminals": at(0)},
        {"terminals": at(-2)},
        {"terminals": at(-2, -1), "valids": ~at(-1)},
        {"terminals": at(-2, -1)},
        {"terminals": at(7, 8, 9, 20, every=2), "timeouts": at(-1)},
    ],
    ids=["none", "no timeouts", "first rows", "a row early", "valids", "compact", "AntMaze"],
)
def test_episodes_end_at_their_resets_whatever_the_marks_say(tmp_path, marks):
    states, actions = episodes()
    found = read(tmp_path, observations=states, actions=actions, **marks)
    assert_whole(found, states, actions)
    assert not found[0].terminated.any()


@pytest.mark.parametrize(("every", "true_endings"), [(1, 0), (5, COUNT // 5)])
def test_next_observations_give_each_episode_its_last_state(tmp_path, every, true_endings):
    states, actions = episodes()
    found = read(
        tmp_path,
        observations=states[:, :-1],
        next_observations=states[:, 1:].astype(np.float64),
        actions=actions[:, :-1],
        terminals=at(-1, every=every, length=STEPS),
    )
    assert_whole(found, states, actions)
    assert found[0].terminated.sum() == true_endings


@pytest.mark.parametrize("every", [1, 5])
def test_a_next_observation_that_is_the_next_start_is_no_step(tmp_path, every):
    states, actions = episodes()
    later = np.roll(states.reshape(-1, 2), -1, axis=0).reshape(states.shape)
    arrays = {"observations": states, "next_observations": later, "actions": actions}
    assert_whole(read(tmp_path, **arrays, terminals=at(-1, every=every)), states, actions)


def teleporting(places, actions):
    moved = places + 0.1 * actions
    return np.where(np.abs(moved[:, :1] % 2 - 1) < 0.02, moved + np.array([2.5, -3]), moved)


def turning(angles, actions):
    return (angles + 0.1 + 0.2 * actions + np.pi) % (2 * np.pi) - np.pi


def bouncing(states, actions):
    places, speeds = states[:, :2], 0.99 * states[:, 2:] + 0.05 * actions
    speeds = np.where(np.abs(places + 0.02 * speeds) > 3, -speeds, speeds)
    return np.hstack([places + 0.02 * speeds, speeds])


@pytest.mark.parametrize(("move", "size"), [(teleporting, 2), (turning, 2), (bouncing, 4)])
def test_leaps_that_the_task_makes_are_steps(tmp_path, move, size):
    states, actions = episodes(move, size=size)
    assert np.abs(np.diff(states, axis=1)).max() > 2
    found = read(tmp_path, observations=states, actions=actions, terminals=at(-1))
    assert_whole(found, states, actions)


def test_unmarked_episodes_of_any_length_are_parted(tmp_path):
    states, actions = episodes(side=50)
    sizes = RNG(1).integers(5, STEPS, COUNT)
    kept = np.arange(STEPS + 1) < sizes[:, None]
    rows = {"observations": states, "actions": actions, "terminals": at()}
    survey = read(tmp_path, **{name: values[kept][None] for name, values in rows.items()})[0]
    assert (survey.sizes.tolist(), survey.unmarked) == (sizes.tolist(), COUNT - 1)


def test_rewards_tell_a_failure_from_an_end_at_the_goal(tmp_path):
    states, actions = episodes()
    ended, won = at(-1, every=2), at(-1, every=4)
    arrays = {"observations": states, "actions": actions, "terminals": ended}
    arrays["timeouts"] = at(-1) & ~ended
    assert not read(tmp_path, **arrays)[0].fails
    survey = read(tmp_path, **arrays, rewards=1.0 * won)[0]
    assert survey.fails
    assert np.array_equal(survey.terminated, (ended & ~won)[:, -1])


def test_a_run_of_the_first_release_keeps_its_episodes(tmp_path):
    states, actions = episodes()
    arrays = {"observations": states, "actions": actions, "terminals": at(-1, every=5)}
    assert read(tmp_path, by_marks=True, **arrays)[0].episodes == COUNT // 5 + 1


def test_a_file_in_other_units_and_far_from_its_origin_loses_no_digits(tmp_path):
    states, actions = episodes()
    surveyed = states.astype(np.float64) * [1000, 1] + [0, 5e8]
    seen = read(tmp_path, None, observations=surveyed, actions=actions, terminals=at(-1))[1]
    moves = np.diff(seen.reshape(states.shape), axis=1).reshape(-1, 2)
    gains = np.median(moves / actions[:, :-1].reshape(-1, 2), axis=0)
    assert gains[0] == pytest.approx(gains[1], rel=0.1)
    assert np.allclose(moves / gains, actions[:, :-1].reshape(-1, 2), atol=1e-3)
