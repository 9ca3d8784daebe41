"""Whose stored code is run."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

import farreach
from farreach.reporting.comparing import compare
from tests.command_line import command
from tests.tiny import MAZE, words

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_report")]

EXAMPLES = Path(__file__).parents[2] / "examples"
TELLS = "\nimport os\nos.environ['RAN'] = 'yes'\n"
SHORT = {"budget.updates": 5, "evaluation.interim": 0}
COMMANDS = (["resume"], ["eval"], ["report"], ["export", "--out", "policy.onnx"])


@pytest.fixture
def ran(monkeypatch, tmp_path):
    """Whether a user's file has run since this was last asked."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RAN", "")

    def ask():
        for name in [name for name in sys.modules if name.startswith("farreach_user_")]:
            del sys.modules[name]
        return bool(os.environ.pop("RAN", ""))

    ask()
    return ask


@pytest.fixture
def run(tmp_path, ran):
    (tmp_path / "mine.py").write_text((EXAMPLES / "own_method.py").read_text() + TELLS)
    keys = MAZE | SHORT | {"method": "mine.py:SoftCap"}
    path = farreach.train("point-maze", keys, out=tmp_path / "runs/run").path
    assert ran()
    return path


@pytest.fixture
def become_another_user(tmp_path, monkeypatch):
    """One who has unpacked the run, and so owns its files."""
    return lambda: monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another user"))


@pytest.mark.long
def test_its_code_runs_for_its_trainer_and_for_others_only_when_they_say_so(
    run, ran, become_another_user, monkeypatch
):
    farreach.load(shutil.copytree(run, run.with_name("moved")))
    assert ran()
    become_another_user()
    for name, *flags in COMMANDS:
        status, _, said = command(name, run, *flags)
        assert (status, "--trust-code" in said, "inputs/mine.py" in said) == (2, True, True)
        assert not ran()
        assert (command(name, run, *flags, "--trust-code")[0], ran()) == (0, True)
    monkeypatch.setenv("FARREACH_TRUST_CODE", "0")
    with pytest.raises(farreach.InputError, match="trust_code=True"):
        farreach.load(run)
    farreach.load(run, trust_code=True)
    monkeypatch.setenv("FARREACH_TRUST_CODE", "1")
    farreach.load(run)


def test_listing_matching_and_comparing_run_nothing(run, ran, finished_run, monkeypatch):
    monkeypatch.setenv("FARREACH_TRUST_CODE", "1")
    assert command("sweep", "point-maze", *words(MAZE), "--dry-run", "--out", run.parent)[0] == 0
    assert len(compare([run, finished_run.path])[1]) == 2
    assert farreach.Run(run).evaluation["updates"] == 5
    assert not ran()


def test_other_code_in_a_run_that_came_back_is_not_trusted(run, ran):
    with (run / "inputs/mine.py").open("a") as file:
        file.write("# changed\n")
    with pytest.raises(farreach.InputError, match="another method"):
        farreach.load(run)
    record = json.loads((run / "run.json").read_text())
    (run / "run.json").write_text(json.dumps(record | {"identity": {}}))
    for read in (farreach.load, farreach.evaluate):
        with pytest.raises(farreach.InputError, match="--trust-code"):
            read(run)
    assert not ran()


@pytest.mark.parametrize(
    "lines",
    [
        "task: {name: gym, gym_id: 'inputs/theirs.py:Id-v0'}",
        "task: {name: gym, gym_id: 'theirs:Id-v0'}",
        "task: {name: gym, gym_id: 'package.theirs:Id-v0'}",
        "task: {name: gym, gym_id: 'inputs/package.zip:package:Id-v0'}",
        "task: {name: gym, gym_id: Id-v0, distance: 'theirs.py:distance'}",
        "task: {name: grid}\nby_method: {'theirs.py:Mine': {}}",
    ],
)
def test_no_key_of_a_stored_config_gets_code_run(tmp_path, ran, lines):
    for name in ("inputs/theirs.py", "theirs.py", "package/__init__.py", "inputs/package.zip"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(TELLS)
    (tmp_path / "config.yaml").write_text(f"method: cqm\n{lines}\n")
    with pytest.raises(farreach.InputError, match=r"--trust-code|which no run writes"):
        farreach.resume(tmp_path)
    assert not ran()


def test_a_policy_loads_without_its_environments_code(tmp_path, ran, become_another_user):
    (tmp_path / "puck.py").write_text((EXAMPLES / "own_env.py").read_text() + TELLS)
    keys = {key: at for key, at in MAZE.items() if not key.startswith("task.maze")} | SHORT
    run = farreach.train("gym", keys | {"task.gym_id": "puck.py:Puck-v0"}, out=tmp_path / "run")
    assert farreach.evaluate(run)["updates"] == 5
    become_another_user()
    ran()
    farreach.load(run)
    with pytest.raises(farreach.InputError, match=r"inputs/puck\.py.*--trust-code"):
        farreach.evaluate(run)
    assert not ran()
