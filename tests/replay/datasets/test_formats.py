import json
import shutil
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import farreach
from farreach import InputError
from farreach.config.load import load_experiment
from farreach.deploy.training.plan import make_plan
from farreach.replay.datasets.columns import Completed
from farreach.rundir import checkpoints
from tests.datasets import save_d4rl, save_minari, walks
from tests.deploy.training.test_offline import ALONE

h5py = pytest.importorskip("h5py", reason="pip install h5py")
pytest.importorskip("minari", reason="pip install minari")


def plan(data):
    return make_plan(load_experiment("dataset", {"task.dataset": str(data)}))


def refused(data, message):
    with pytest.raises(InputError, match=f"task.dataset '[^']*{data.name}[^']*' .*{message}"):
        plan(data)


@pytest.mark.slow
@pytest.mark.parametrize("separate_goals", [False, True])
def test_the_same_episodes_give_the_same_weights_in_every_format(
    tmp_path, separate_goals, no_report
):
    arrays = walks(episodes=60, steps=42)
    if separate_goals:  # and in units that have to be measured
        places = 500 + 300 * arrays["observations"]
        arrays |= {"achieved_goals": places, "observations": np.c_[places, arrays["actions"]]}
    np.savez(tmp_path / "a.npz", **arrays)
    files = [
        tmp_path / "a.npz",
        save_d4rl(tmp_path / "a.hdf5", arrays, compression="gzip"),
        save_minari(tmp_path / "a-v0", arrays, "arrow" if separate_goals else "hdf5"),
    ]
    weights = []
    for file in files:
        keys = ALONE | {"task.dataset": str(file), "budget.updates": 5, "replay.capacity": 5000}
        run = farreach.train("dataset", keys, out=tmp_path / f"run-{file.name}")
        assert run.evaluation["env_steps"] == 60 * 42
        tensors = checkpoints.require_newest(run.path).learner.tensors
        weights.append({name: values.tobytes() for name, values in tensors.items()})
    assert [each == weights[0] for each in weights] == [True] * 3


class Taken:
    def __init__(self, values):
        self.values, self.shape = values, values.shape

    def take(self, count):
        taken, self.values = np.split(self.values, [count])
        return taken


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(1, 4), st.booleans()), min_size=1), st.integers(1, 9))
def test_last_states_find_their_places_however_the_rows_are_taken(episodes, count):
    rows, closed = np.array(episodes).T
    states = np.arange(sum(rows + closed))
    places = np.cumsum(rows + closed)[closed == 1] - 1
    own = np.delete(states, places)
    column = Completed(Taken(own), Taken(own + 1), places)
    taken = [column.take(len(at)) for at in np.split(states, states[count::count])]
    assert np.concatenate(taken).tolist() == states.tolist()


def test_a_damaged_or_unsuitable_hdf5_file_is_refused_by_name(tmp_path, monkeypatch):
    whole = save_d4rl(tmp_path / "whole.hdf5", walks(), compression="gzip")
    content = whole.read_bytes()
    with h5py.File(whole) as file:
        at = file["observations"].id.get_chunk_info(0).byte_offset + 50
    damaged = content[:-900], content[:at] + b"1234" + content[at + 4 :], b"<html>"
    for index, each in enumerate(damaged):
        (tmp_path / f"{index}.hdf5").write_bytes(each)
        refused(tmp_path / f"{index}.hdf5", "is damaged, or is not an HDF5 file")
    changes = {
        "has no `actions`": None,
        "has NaN in row 0 of `actions`": np.full((400, 2), np.nan),
        "holds `actions` as object": ["left"] * 400,
        "keeps `actions` in another file": h5py.ExternalLink(whole, "actions"),
    }
    for index, (message, actions) in enumerate(changes.items()):
        with h5py.File(changed := shutil.copy(whole, tmp_path / f"odd-{index}.h5"), "a") as file:
            del file["actions"]
            if actions is not None:
                file["actions"] = actions
        refused(changed, message)
    monkeypatch.setitem(sys.modules, "h5py", None)
    refused(whole, "pip install h5py")


def test_a_damaged_or_unsuitable_minari_data_set_is_refused_by_name(tmp_path):
    whole = save_minari(tmp_path / "whole-v0", walks(episodes=4))
    refused(whole / "data/main_data.hdf5", "Give the folder")
    cut, short, lacking, bare = (shutil.copytree(whole, tmp_path / f"{at}-v0") for at in "abcd")
    (cut / "data/main_data.hdf5").write_bytes((whole / "data/main_data.hdf5").read_bytes()[:-900])
    refused(cut, "is damaged, or is not a Minari data set")
    with h5py.File(short / "data/main_data.hdf5", "a") as file:
        file["episode_2/actions"].resize(7, axis=0)
    refused(short, "has 7 `actions` for the 10 steps of episode 2")
    with h5py.File(lacking / "data/main_data.hdf5", "a") as file:
        del file["episode_3"]
    refused(lacking, "is damaged.*episode_3")
    about = json.loads((bare / "data/metadata.json").read_text())
    del about["action_space"]
    (bare / "data/metadata.json").write_text(json.dumps(about))
    refused(bare, "would run the code that it names")


def test_a_minari_data_set_is_found_by_its_id_and_known_by_its_content(tmp_path, monkeypatch):
    def named(text):
        return load_experiment("dataset", {"task.dataset": str(text)}).dataset

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    folder = save_minari(tmp_path / "lab/walks-v1", walks(episodes=3))
    found = named("lab/walks-v1")
    assert (found.path, found.sha256) == (folder, named(folder / "data").sha256)
    with h5py.File(folder / "data/main_data.hdf5", "a") as file:
        file["episode_1/actions"][0] = 0
    with pytest.raises(InputError, match="has changed"):
        found.verify()
    with pytest.raises(InputError, match="minari download lab/walks-v2"):
        named("lab/walks-v2")
