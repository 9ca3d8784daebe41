import subprocess
import sys

import pytest

from farreach.bench import learner
from farreach.bench.recording import record
from farreach.config.load import load_experiment
from farreach.deploy.training.plan import make_plan
from tests.tiny import REACH

BARE = """
import pathlib, sys
sys.modules.update(dict.fromkeys("ray mujoco pydantic yaml scipy safetensors psutil PIL".split()))
from farreach.bench.learner import measure
for row in measure(pathlib.Path(sys.argv[1]), "cpu", seconds=0.01):
    print(row["name"], row["value"] > 0)
"""


@pytest.mark.slow
def test_saved_batches_run_with_torch_and_numpy_alone(tmp_path):
    plan = make_plan(load_experiment("reach", REACH))
    learner.save(tmp_path / "batches.npz", "pa-sf", plan.recipe, record(plan))
    printed = subprocess.check_output(
        [sys.executable, "-c", BARE, tmp_path / "batches.npz"], text=True
    )
    names, positive = zip(*map(str.split, printed.splitlines()), strict=True)
    assert len(set(names)) == 2  # the encoder's phase and the policy's
    assert set(positive) == {"True"}
