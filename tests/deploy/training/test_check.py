from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from farreach.config.load import load_experiment
from farreach.core.errors import InputError
from farreach.deploy.training.check import check
from tests.command_line import command
from tests.tiny import MAZE

REACHER = Path(__file__).parents[3] / "examples" / "reacher.yaml"
QUICK = {"task.action_repeat": 2, "task.episode_steps": 3, "evaluation.held_out": "validation"}


@pytest.mark.slow
def test_a_check_trains_inline_and_leaves_only_each_domains_view(tmp_path):
    keys = ["agent.encoder_updates=3", "agent.batch_size=16", "learners.count=2"]
    keys += [f"{key}={value}" for key, value in QUICK.items()]
    keys += ["task.picture_size=16"]
    status, out, _ = command("train", REACHER, *keys, "--check", "--out", tmp_path)
    assert status == 0
    assert "pa-cqm made 20 updates" in out
    paths = sorted(tmp_path.iterdir())
    assert len(paths) == 15
    assert paths[0].name == "00-train-workshop.png"
    assert len({np.asarray(Image.open(path)).tobytes() for path in paths}) == 15


@pytest.mark.slow
def test_views_come_before_the_refusal_of_a_camera_that_sees_nothing_move(tmp_path):
    blind = {"task.camera_target": [0, 0, 9], "task.camera_position": [0, 0, 1]}
    with pytest.raises(InputError, match="sees nothing move"):
        list(check(load_experiment(REACHER, QUICK | blind), tmp_path))
    assert len(list(tmp_path.glob("*.png"))) == 15


@pytest.mark.slow
def test_a_task_without_pictures_is_checked_and_writes_nothing(tmp_path):
    *_, last = check(load_experiment("point-maze", MAZE), tmp_path / "out")
    assert "cqm made 20 updates" in last
    assert not (tmp_path / "out").exists()
