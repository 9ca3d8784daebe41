import json

import pytest
import torch

from farreach.rundir.run import Run
from tests.command_line import command
from tests.tiny import MAZE


@pytest.mark.long
def test_on_the_cpu_it_runs_small_and_moves_the_checkpoint(tmp_path):
    chosen = ["--run", "point-maze", f"task.maze={MAZE['task.maze']}"]
    status, _, err = command("bench", "gpu", "--device", "cpu", *chosen, "--out", tmp_path)
    assert status == 0, err
    rows = json.loads((tmp_path / "results.json").read_text())["rows"]
    final = Run(tmp_path / "point-maze").evaluation
    assert final["updates"] == 50
    moved = [each["value"] for each in rows if each["name"] == "point-maze-moved"]
    assert moved == [each["success"] for each in final["bins"]]
    assert (rows[0]["metric"], rows[0]["value"] > 0) == ("wall_seconds", True)


def test_without_a_gpu_it_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    status, _, err = command("bench", "gpu", "--out", tmp_path / "out")
    assert (status, (tmp_path / "out").exists()) == (2, False)
    assert "--device cpu" in err
