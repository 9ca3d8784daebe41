"""Several versions of a user's code in one process."""

import importlib
import sys

import gymnasium
import pytest

from farreach.config.load import load_experiment
from farreach.envs.gym.loading import distance_function, maker

CODE = """
import gymnasium, pathlib, sys
sys.path.append(str(pathlib.Path(__file__).parent))
import edited_bare

class Env(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(9)

    def reset(self, seed=None, options=None):
        from . import late
        return (VERSION, late.VERSION, edited_bare.VERSION), {}

def distance(achieved, desired):
    import edited.late
    return edited.late.VERSION

if "Edited-v0" not in gymnasium.registry:
    gymnasium.register("Edited-v0", ENTRY, max_episode_steps=VERSION)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "edited").mkdir()
    yield tmp_path / "edited"
    gymnasium.registry.pop("Edited-v0", None)
    for name in [name for name in sys.modules if name.startswith("edited")]:
        del sys.modules[name]


def save(folder, version, entry="Env"):
    for name in ("late.py", "edited_bare.py"):
        (folder / name).write_text(f"VERSION = {version}")
    (folder / "__init__.py").write_text(f"VERSION = {version}" + CODE.replace("ENTRY", entry))
    return load_experiment(
        "gym", {"task.gym_id": "edited:Edited-v0", "task.distance": "edited:distance"}
    )


def make(experiment):
    return maker(experiment.config.task.gym_id, experiment.inputs)({})


@pytest.mark.parametrize("entry", ["Env", "'edited:Env'"])
def test_each_archive_runs_its_own_code_whatever_was_imported_since(folder, entry):
    first, second = save(folder, 1, entry), save(folder, 2, entry)
    envs = [make(first), make(second), make(first)]
    assert [env.reset()[0] for env in envs] == [(1, 1, 1), (2, 2, 2), (1, 1, 1)]
    assert [env.spec.max_episode_steps for env in envs] == [1, 2, 1]
    distances = [distance_function(at.config.task.distance, at.inputs) for at in (first, second)]
    assert [distance(0, 0) for distance in distances] == [1, 2]


def test_the_users_own_import_is_neither_run_nor_replaced(folder):
    save(folder, 3)
    sys.path.insert(0, str(folder.parent))
    own = importlib.import_module("edited")
    assert make(save(folder, 4)).reset()[0] == (4, 4, 4)
    assert sys.modules["edited"] is own
    assert gymnasium.spec("Edited-v0").entry_point is own.Env


def test_an_edited_file_replaces_an_id_that_it_registers_only_if_it_is_new(folder):
    for steps in (5, 6):
        (folder / "one.py").write_text(
            "import gymnasium\nif 'Edited-v0' not in gymnasium.registry: gymnasium.register("
            f"'Edited-v0', 'tests.outside_envs:Slider', max_episode_steps={steps})"
        )
        experiment = load_experiment("gym", {"task.gym_id": "edited/one.py:Edited-v0"})
        assert make(experiment).spec.max_episode_steps == steps
