"""The commands and the Python of the README and the tutorials. The cluster's is in test_on_ray."""

import json
import shutil

import pytest

import farreach
from tests.docs.lessons import ROOT, follow
from tests.tiny import MAZE, VISUAL_MAZE

SMALL = {key: value for key, value in MAZE.items() if key != "task.maze"}
SMALL |= {"budget.updates": 10, "evaluation.episodes": 1, "evaluation.interim_episodes": 1}
PUSH = {key: value for key, value in VISUAL_MAZE.items() if not key.startswith("task.")}
PUSH |= {"budget.warmup_steps": 400, "replay.capacity": 2000, "evaluation.bins": "[0.05]"}


def small(arguments):
    if "push-far" in arguments:
        return PUSH
    if arguments[0] == "train":
        return VISUAL_MAZE if "visual-maze" in arguments else SMALL
    if "--video" in arguments:  # an untrained ball would be filmed for a minute in the far bins
        return {"evaluation.episodes": 1, "evaluation.bins": "[2]"}
    return {"evaluation.episodes": 1} if arguments[0] == "eval" else {}


@pytest.fixture(autouse=True)
def in_a_clone(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.long
def test_the_readme(no_report, tmp_path):
    variables = follow("README.md", small)
    assert variables["action"] in variables["policy"].action_space
    tasks = {json.loads(at.read_text())["task"] for at in tmp_path.glob("runs/*/evaluation.json")}
    assert tasks == {"point-maze", "visual-maze", "push-far"}


@pytest.mark.long
def test_your_own_robot_arm(no_report):
    brief = {"runtime": "inline", "budget.updates": 2, "budget.warmup_steps": 100}
    brief |= {"actors.simulations": 2, "evaluation.episodes": 1, "task.episode_steps": 5}
    variables = follow("docs/tutorials/own-arm.md", lambda words: brief if "train" in words else {})
    assert variables["data"].time == pytest.approx(12)


@pytest.mark.long
def test_a_first_maze(no_report, tmp_path):
    assert follow("docs/tutorials/first-maze.md", small)["done"]
    assert (tmp_path / "far.gif").read_bytes().startswith(b"GIF")
    assert "init_from: inputs/first" in farreach.Run("runs/changed").config_path.read_text()
    moved = (ROOT / "benchmarks/corridors-moved.txt").read_text()
    assert (tmp_path / "changed.txt").read_text() == moved
