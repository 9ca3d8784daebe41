import shutil

import numpy as np
import pytest

import farreach
from farreach import InputError
from farreach.config.load import load_experiment
from farreach.deploy.training.durable_log import log_reader
from farreach.replay.datasets.survey import rollouts, survey
from farreach.rundir import checkpoints
from farreach.trained.episodes import logged, require_writable, rows_of
from tests.command_line import command
from tests.envs.gym.test_forms import rollout, task
from tests.replay.datasets.test_dataset import joined

minari = pytest.importorskip("minari", reason="pip install minari")


@pytest.mark.slow
def test_the_episodes_are_the_policys_own_and_minari_loads_them(
    finished_run, tmp_path, monkeypatch
):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    out = "mine-v0"
    status, said, _ = command("collect", finished_run.path, "--out", out, "--episodes", "11")
    assert (status, said.strip()) == (0, str(out))
    data, policy = minari.load_dataset("mine-v0"), farreach.load(finished_run)
    assert (data.total_episodes, data.total_steps) == (11, 110)
    for episode in data:
        assert np.allclose(policy.act(episode.observations)[:-1], episode.actions, atol=1e-5)
        assert all(action in data.action_space for action in episode.actions)
        assert episode.truncations.tolist() == [False] * 9 + [True]
    plain, noisy, other = (
        np.load(farreach.collect(finished_run, tmp_path / f"{at}.npz", episodes=11, **options))
        for at, options in enumerate([{}, {"explore": True}, {"seed": 1}])
    )
    assert np.array_equal(plain["actions"][plain["valids"]], np.vstack([at.actions for at in data]))
    assert not np.array_equal(plain["actions"], noisy["actions"])
    assert not np.array_equal(plain["observations"][0], other["observations"][0])


@pytest.mark.parametrize("name", ["replay.npz", "replay-v0"])
def test_replay_comes_back_from_its_file_as_it_was(finished_run, tmp_path, name):
    config = load_experiment(finished_run.config_path).config
    held = list(logged(log_reader(config, finished_run.path)))
    path = farreach.collect(finished_run, tmp_path / name, replay=True)
    read = list(rollouts(path, survey(path), checkpoints.require_newest(finished_run.path).spec))
    for field, axis in {"observation": 1, "terminated": 1, "action": 0, "lengths": 0}.items():
        assert np.array_equal(joined(read, field, axis), joined(held, field, axis))


@pytest.mark.parametrize("form", ["with speed", "speed alone", "channels first", "alpha", "floats"])
def test_rows_are_in_the_environments_own_form_and_units(form):
    told = task(form=form, units=300.0, origin=5000.0)
    made = rollout(told)
    (rows,) = rows_of(made, told.spec)
    seen, goal = told.spec.readings
    assert not goal.plain
    assert np.abs(rows["achieved_goals"] - 5000).max() <= 301
    assert np.allclose(goal([rows["achieved_goals"]]), made.achieved[0], atol=1e-4)
    assert rows["observations"].shape[1:] == seen.parts[0].shape
    parts = [rows["observations"], rows["achieved_goals"]][: len(seen.parts)]
    assert np.allclose(seen(parts), made.observation[0], atol=1e-4)


@pytest.mark.slow
def test_what_cannot_be_written_is_refused_and_nothing_is_left(finished_run, tmp_path):
    with pytest.raises(InputError, match="cannot hold this environment's `observation/joints`"):
        require_writable(task(form="further keys").spec)
    run = shutil.copytree(finished_run.path, tmp_path / "run")
    (tmp_path / "mine.npz").write_text("mine")
    for message, name, options in [
        ("exists already", "mine.npz", {}),
        ("folder NAME-v0", "a.hdf5", {}),
        ("at least 1", "a.npz", {"episodes": 0}),
        ("plays no episodes", "a.npz", {"episodes": 3, "replay": True}),
        ("and not seed", "a.npz", {"overrides": {"seed": 1}}),
    ]:
        with pytest.raises(InputError, match=message):
            farreach.collect(run, tmp_path / name, **options)
    max(run.glob("log/*.npz")).write_bytes(b"damaged")
    with pytest.raises(farreach.RunError, match="is damaged"):
        farreach.collect(run, tmp_path / "a-v0", replay=True)
    shutil.rmtree(run / "log")
    with pytest.raises(InputError, match="no replay to write"):
        farreach.collect(run, tmp_path / "a.npz", replay=True)
    assert sorted(at.name for at in tmp_path.iterdir()) == ["mine.npz", "run"]
    assert (tmp_path / "mine.npz").read_text() == "mine"
