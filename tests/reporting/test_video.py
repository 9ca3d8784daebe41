import json
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from PIL import Image, ImageColor, ImageSequence

import farreach
from farreach.analysis.figures import video as video_files
from farreach.analysis.figures.canvas import AMBER
from farreach.config.load import load_experiment
from farreach.reporting.video import film
from farreach.trained.evaluator import Evaluator
from tests.command_line import command

av = pytest.importorskip("av", reason="pip install av")


class Lamp(gymnasium.Env):
    """Its picture is a red that brightens with each step."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    observation_space = action_space = spaces.Box(-1, 1, (2,))

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return np.zeros(2, "f4"), {"goal": np.ones(2, "f4")}

    def step(self, action):
        self.steps += 1
        return np.zeros(2, "f4"), 0.0, False, False, {"success": self.steps == 3}

    def render(self):
        if self.render_mode == "rgb_array":
            return np.full((21, 30, 3), (60 * self.steps, 0, 0), np.uint8)
        return None


class Dark(Lamp):
    metadata = {"render_modes": []}  # noqa: RUF012


@pytest.fixture
def untrained_film(monkeypatch, tmp_path):
    """The pictures of each frame, with its status line."""
    for kind in (Lamp, Dark):
        name = f"{kind.__name__}-v0"
        spec = gymnasium.envs.registration.EnvSpec(name, kind, max_episode_steps=5)
        monkeypatch.setitem(gymnasium.registry, name, spec)
    monkeypatch.setattr(video_files, "frame", lambda pictures, title, status: (pictures, status))
    monkeypatch.setattr(video_files, "gif", list)
    monkeypatch.setattr("farreach.envs.gym.loading.lend_backend", lambda: None)  # it sets MUJOCO_GL

    def make(preset, keys):
        experiment = load_experiment(preset, keys | {"evaluation.episodes": 1})
        monkeypatch.setattr("farreach.reporting.video.EPISODES", 1)
        return film(experiment, Evaluator(experiment), tmp_path / "film.gif")

    return make


@pytest.mark.slow
@pytest.mark.parametrize("name", ["film.mp4", "film.GIF"])
def test_a_maze_video_shows_the_ball_moving(finished_run, tmp_path, monkeypatch, name):
    monkeypatch.setattr("farreach.reporting.video.EPISODES", 1)
    monkeypatch.setattr("farreach.reporting.video._FRAMES", 5)
    path = tmp_path / "new" / name
    status, said, _ = command("eval", finished_run.path, "--json", "--video", path)
    assert (status, json.loads(said)["bins"]) == (0, finished_run.evaluation["bins"])
    if name.endswith("mp4"):
        with av.open(path) as file:
            frames = [each.to_ndarray(format="rgb24") for each in file.decode(video=0)]
    else:
        with Image.open(path) as file:
            frames = [np.array(each.convert("RGB")) for each in ImageSequence.Iterator(file)]
    amber = np.array(ImageColor.getrgb(AMBER))
    first, last = (np.argwhere(np.abs(frames[at] - amber).max(2) < 40).mean(0) for at in (0, -1))
    assert np.linalg.norm(first - last) > 3


def test_an_outside_environment_is_drawn_by_its_own_render(untrained_film):
    frames = untrained_film("gym", {"task.gym_id": "Lamp-v0"})
    assert [pictures[0][0, 0, 0] for pictures, _ in frames[:5]] == [0, 60, 120, 180, 180]
    assert frames[-1][1].startswith("Step 3: reached")
    with pytest.raises(farreach.InputError, match=r"cannot be drawn.*rgb_array"):
        untrained_film("gym", {"task.gym_id": "Dark-v0"})


def test_an_arm_that_is_seen_by_state_is_filmed_beside_its_goal(untrained_film):
    frames = untrained_film("reach-state", {"method": "random", "task.action_noise": 0.5})
    (start, goal), (end, same_goal) = (np.hsplit(frames[at][0][0], 2) for at in (0, -1))
    assert (start != end).any()
    assert (start != goal).any()
    assert (goal == same_goal).all()


def test_a_wrong_suffix_and_a_missing_extra_are_named(finished_run, tmp_path, monkeypatch):
    with pytest.raises(farreach.InputError, match=r"must end in \.mp4 or \.gif"):
        farreach.evaluate(finished_run, video=tmp_path / "film.avi")
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(farreach.InputError, match="pip install av"):
        farreach.evaluate(finished_run, video=tmp_path / "film.mp4")
