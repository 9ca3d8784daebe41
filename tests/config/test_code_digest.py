"""A run knows the code that trained it, so that no other code takes its result."""

import importlib
import json
import shutil
import sys
from pathlib import Path

import pytest

import farreach
from farreach.config import code_digest
from farreach.config.code_digest import code_of
from farreach.config.load import load_experiment
from farreach.registry import STUDIES, Entry
from farreach.reporting.comparing import compare
from farreach.sweep.cells import grid_cells
from tests.command_line import command
from tests.tiny import MAZE, words

EXAMPLES = Path(__file__).parents[2] / "examples"
NEVER = "raise SystemExit('a digest runs nothing')\n"


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Files in a folder that Python searches, as that of an editable install."""
    monkeypatch.chdir(tmp_path)
    for folder in ("library", "site-packages"):
        (tmp_path / folder).mkdir()
        monkeypatch.syspath_prepend(tmp_path / folder)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        importlib.invalidate_caches()

    yield write
    sys.modules.pop("my_helper", None)


@pytest.fixture
def upgrade(monkeypatch):
    return lambda: monkeypatch.setattr(code_digest, "_farreach", lambda: "0123456789abcdef")


@pytest.mark.parametrize("gym_id", ["env.py:A-v0", "beside:A-v0", "installed.env:A-v0"])
def test_the_digest_follows_the_users_imports_and_nothing_else(write, gym_id):
    start = NEVER + "import json, numpy, other_peoples\nfrom rink import physics"
    counted = {
        "library/rink/__init__.py": NEVER + "register(entry_point='rink.deep.puck:Puck')",
        "library/rink/physics.py": "def late():\n    from .constants import G",
        "library/rink/constants.py": "importlib.import_module('my_helper')",
        "library/rink/deep/puck.py": "",
        "library/my_helper.py": "",
    }
    ignored = {"library/rink/plots.py": "", "site-packages/other_peoples.py": ""}
    starts = ("env.py", "beside/__init__.py", "site-packages/installed/env.py")
    write(counted | ignored | dict.fromkeys(starts, start))
    if gym_id.startswith("installed"):
        counted[starts[2]] = start
    experiment = load_experiment("gym", {"task.gym_id": gym_id})
    for name, text in (counted | ignored).items():
        before = code_of(experiment)
        write({name: f"{text}\nCHANGED = 1"})
        assert (code_of(experiment) != before) == (name in counted), name


def test_farreachs_digest_is_of_the_code_that_trains_and_scores(tmp_path, monkeypatch):
    monkeypatch.setattr(farreach, "__file__", str(tmp_path / "__init__.py"))
    files = ("trained/evaluator.py", "learners/heads.py", "envs/maze/mazes/a.txt", "cli/jobs.py")
    digests = []
    for name in files:
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
        digests.append(code_digest._farreach.__wrapped__())
    assert len(set(digests)) == 3
    assert digests[2] == digests[3]


@pytest.mark.slow
def test_after_a_helper_changes_a_sweep_trains_anew_and_seeds_do_not_pool(write, no_report):
    method = (EXAMPLES / "own_method.py").read_text() + "\nimport my_helper\n"
    write({"mine.py": method, "library/my_helper.py": "DRAG = 1"})
    keys = MAZE | {"method": "mine.py:SoftCap", "budget.updates": 5, "evaluation.interim": 0}
    first = farreach.train("point-maze", keys, out="runs/first").path
    assert grid_cells("point-maze", words(keys), Path("runs"))[0].path == first

    write({"library/my_helper.py": "DRAG = 20"})
    status, out, said = command("sweep", "point-maze", *words(keys), "--dry-run", "--out", "runs")
    assert (status, "not started" in out, "code of my_helper has changed" in said) == (
        0,
        True,
        True,
    )
    with pytest.raises(farreach.InputError, match="changed since this process imported it"):
        farreach.train("point-maze", keys | {"seed": 1}, out="runs/second")
    del sys.modules["my_helper"]
    second = farreach.train("point-maze", keys | {"seed": 1}, out="runs/second").path
    assert [[*pool.differences] for pool in compare([first, second])[1]] == [
        ["code of my_helper"]
    ] * 2


@pytest.mark.slow
def test_after_an_upgrade_a_run_opens_and_resumes_but_is_no_result_of_the_new_code(
    finished_run, tmp_path, upgrade, monkeypatch, no_report
):
    monkeypatch.setitem(STUDIES, "toy", Entry("tests.studies.test_reproduction:STUDY", ""))
    old = shutil.copytree(finished_run, tmp_path / "runs/old")

    def study():
        assert command("reproduce", "toy", "--no-train", "--out", tmp_path)[0] == 0
        return len(json.loads((tmp_path / "results.json").read_text())["missing"])

    assert study() == 2
    upgrade()
    assert study() == 3
    assert "code of farreach has changed" in (tmp_path / "report.html").read_text()
    assert not grid_cells("point-maze", words(MAZE), old.parent)[0].finished
    assert farreach.evaluate(old)["bins"] == finished_run.evaluation["bins"]

    new = farreach.train("point-maze", MAZE | {"seed": 1}, out=tmp_path / "new").path
    mixed = shutil.copytree(old, tmp_path / "mixed")
    (mixed / "evaluation.json").unlink()
    max(mixed.glob("checkpoints/*")).unlink()
    assert farreach.resume(mixed).evaluation["updates"] == 40
    before, after, both = (
        at.differences["code of farreach"] for at in compare([old, new, mixed])[1]
    )
    assert both == f"{before}, then {after}"
