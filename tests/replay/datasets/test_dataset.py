import pickle
import zipfile

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from farreach import InputError
from farreach.config.load import load_experiment
from farreach.core.interface.reading import Interface
from farreach.core.task import TaskSpec
from farreach.deploy.training.plan import make_plan
from farreach.replay.datasets import survey as dataset
from farreach.replay.datasets.columns import Unusable
from farreach.replay.datasets.fit import implied_spec, require_fit
from farreach.replay.log.records import decode, encode, entry_of
from tests.datasets import walks
from tests.tiny import MAZE


def read(path, interface=None):
    survey = dataset.survey(path)
    spec = implied_spec(survey, interface)
    rollouts = dataset.rollouts(path, survey, spec)
    return survey, spec, [decode(encode(each), entry_of(each)) for each in rollouts]


def joined(rollouts, field, axis=1):
    return np.concatenate([getattr(each, field) for each in rollouts], axis=axis)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    sizes=st.lists(st.integers(1, 6), min_size=1, max_size=12).filter(lambda at: max(at) > 1),
    piece_bytes=st.integers(1, 400),
    save=st.sampled_from([np.savez, np.savez_compressed]),
    layout=st.sampled_from([np.asarray, np.asfortranarray, lambda at: at.astype(">f4")]),
)
def test_every_step_arrives_once_within_its_own_episode(
    tmp_path, monkeypatch, sizes, piece_bytes, save, layout
):
    monkeypatch.setattr(dataset, "_PIECE_BYTES", piece_bytes)
    monkeypatch.setattr(dataset, "_PIECES", 1)
    rows = np.array([(at, step) for at, size in enumerate(sizes) for step in range(size)], float)
    left = np.repeat(sizes, sizes) - rows[:, 1] - 1
    save(tmp_path / "a.npz", observations=layout(rows), actions=layout(-rows), terminals=left == 0)
    survey, spec, rollouts = read(tmp_path / "a.npz", Interface())
    kept = np.repeat(sizes, sizes) > 1
    assert joined(rollouts, "lengths", 0).tolist() == [size - 1 for size in sizes if size > 1]
    assert np.array_equal(joined(rollouts, "observation")[0], rows[kept])
    assert np.array_equal(joined(rollouts, "desired")[0], rows[kept & (left == 0)])
    assert np.allclose(spec.in_units(joined(rollouts, "action", 0)), -rows[left > 0], atol=1e-5)
    assert not joined(rollouts, "terminated").any()
    assert survey.steps == sum(each.steps for each in rollouts)


def test_with_timeouts_terminals_are_true_endings_and_an_open_episode_is_kept(tmp_path):
    marks = {"terminals": [0, 0, 1.0, 0, 0, 0, 0], "timeouts": [0, 0, 0, 0, 1, 0, 0]}
    np.savez(tmp_path / "a.npz", observations=np.eye(7), actions=[3, 4, 5, 3, 4, 5, 3], **marks)
    _, spec, rollouts = read(tmp_path / "a.npz")
    assert joined(rollouts, "lengths", 0).tolist() == [2, 1, 1]
    assert joined(rollouts, "terminated").tolist() == [[True, False, False]]
    assert (spec.discrete, spec.action_size) == (True, 3)
    assert spec.in_units(joined(rollouts, "action", 0)).tolist() == [3, 4, 3, 5]


@pytest.mark.parametrize("discrete", [False, True])
def test_the_unused_last_action_may_be_zero_where_the_task_takes_no_zero(tmp_path, discrete):
    def fit(actions):
        np.savez(tmp_path / "a.npz", observations=np.eye(3), actions=actions, terminals=[0, 0, 1])
        survey = dataset.survey(tmp_path / "a.npz")
        require_fit(survey, spec)
        return joined(list(dataset.rollouts(tmp_path / "a.npz", survey, spec)), "action", 0)

    bounds = {"action_low": (1,), "action_high": () if discrete else (2,)}
    spec = TaskSpec((3,), None, False, 2 if discrete else 1, 9, discrete, **bounds)
    assert spec.in_units(fit([1, 2, 0])).ravel().tolist() == [1, 2]
    with pytest.raises(Unusable, match="has `actions`"):
        fit([0, 2, 1])


@pytest.mark.parametrize("actions", [[1.0, 2, 0, 0, 0], [1, 2, 0, 0, 0]])
def test_bounds_come_from_the_actions_that_were_taken(tmp_path, actions):
    np.savez(tmp_path / "a.npz", observations=np.eye(5), actions=actions, terminals=[0, 0, 1, 1, 1])
    spec = read(tmp_path / "a.npz")[1]
    ends = np.array([0, spec.action_size - 1] if spec.discrete else [-1.0, 1.0])
    assert spec.in_units(ends).tolist() == [1, 2]


def test_pictures_and_goals_of_their_own_are_kept(tmp_path):
    arrays = walks(episodes=2)
    pictures = np.random.default_rng(0).integers(256, size=(22, 8, 8, 3), dtype=np.uint8)
    changes = {"observations": pictures, "achieved_goals": arrays["observations"]}
    np.savez(tmp_path / "a.npz", **arrays | changes)
    _, spec, rollouts = read(tmp_path / "a.npz")
    assert (spec.pixels, spec.goal_shape) == (True, (2,))
    assert np.array_equal(joined(rollouts, "observation")[0], pictures)
    assert np.array_equal(joined(rollouts, "desired")[0], arrays["observations"][[10, 21]])


def poisoned(name, value):
    values = walks()[name].astype(float)
    values[17] = value
    return {name: values}


def plan(path, preset="point-maze", **keys):
    return make_plan(load_experiment(preset, {"task.dataset": str(path), **keys}))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"actions": None}, "has no `actions`.*holds observations, terminals"),
        (poisoned("observations", np.nan), "NaN in row 17 of `observations`"),
        (poisoned("actions", 1e300), "too large value in row 17 of `actions`"),
        (poisoned("terminals", np.nan), "NaN in row 17 of `terminals`"),
        (poisoned("actions", 2), "has `actions` from .* this task takes"),
        ({"actions": np.zeros((439, 2))}, "439 rows of `actions` and 440 of `observations`"),
        ({"timeouts": np.zeros(3)}, "3 rows of `timeouts`"),
        ({"terminals": np.ones(440)}, "has no steps"),
        ({"terminals": np.zeros((440, 5))}, "`terminals` of shape"),
        ({"observations": np.zeros((0, 2))}, "empty `observations`"),
        ({"observations": np.zeros((440, 3))}, r"shape \(3,\), and this task's are \(2,\)"),
        ({"actions": np.full(440, "left")}, "`actions` as <U4"),
    ],
)
def test_a_faulty_array_is_refused_by_name(tmp_path, changes, message):
    arrays = {name: at for name, at in (walks() | changes).items() if at is not None}
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=f"task.dataset '.*a.npz' .*{message}"):
        plan(tmp_path / "a.npz", **MAZE)


def test_pickled_arrays_are_refused_and_never_loaded(tmp_path, monkeypatch):
    np.savez(tmp_path / "a.npz", **walks(), infos=np.array([{"goal": 1}]))
    monkeypatch.delattr(pickle, "load")
    with pytest.raises(InputError, match="`infos` as pickled objects"):
        plan(tmp_path / "a.npz", "dataset")


def test_files_that_are_missing_cut_short_or_of_another_kind_are_refused(tmp_path):
    np.savez(tmp_path / "whole.npz", **walks())
    content = (tmp_path / "whole.npz").read_bytes()
    (tmp_path / "cut.npz").write_bytes(content[:-200])
    (tmp_path / "flipped.npz").write_bytes(content[:900] + b"1234" + content[904:])
    np.save(tmp_path / "one.npy", np.zeros(3))
    with (
        zipfile.ZipFile(tmp_path / "whole.npz") as whole,
        zipfile.ZipFile(tmp_path / "short.npz", "w") as short,
    ):
        for name in whole.namelist():
            short.writestr(name, whole.read(name)[:-8])
    for name in ("cut.npz", "flipped.npz", "one.npy", "short.npz"):
        with pytest.raises(InputError, match=r"is damaged, or is not an \.npz file"):
            plan(tmp_path / name, "dataset")
    with pytest.raises(InputError, match=r"Cannot read task\.dataset"):
        plan(tmp_path / "absent.npz", "dataset")
    with pytest.raises(InputError, match="is not a file"):
        plan(tmp_path, "dataset")


def test_data_that_replay_cannot_hold_is_refused_with_the_size_that_can(tmp_path):
    np.savez(tmp_path / "a.npz", **walks())
    with pytest.raises(InputError, match=r"Set replay\.capacity=480,"):
        plan(tmp_path / "a.npz", "dataset", **{"replay.capacity": 479})
    assert plan(tmp_path / "a.npz", "dataset", **{"replay.capacity": 480}).shard_rows == 240


@pytest.mark.parametrize(
    ("preset", "changes", "message"),
    [
        ("grid", {}, "not cells of this task's grid"),
        ("grid", {"observations": np.ones((440, 2)), "actions": np.full(440, 5)}, "0 to 4"),
        ("ant", {"observations": np.ones((440, 29))}, "has no `achieved_goals`"),
        ("reach", {}, "which of this task's 3 training domains"),
    ],
)
def test_data_must_suit_its_task(tmp_path, preset, changes, message):
    np.savez(tmp_path / "a.npz", **walks() | changes)
    with pytest.raises(InputError, match=message):
        plan(tmp_path / "a.npz", preset)
