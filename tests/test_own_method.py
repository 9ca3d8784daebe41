import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import farreach
from farreach.config.load import load_experiment
from farreach.deploy.training.plan import make_plan
from farreach.rundir import checkpoints
from farreach.sweep.cells import grid_cells
from tests.tiny import MAZE

EXAMPLES = Path(__file__).parent.parent / "examples"
OWN_MAZE = MAZE | {"task.maze": str(EXAMPLES / "my-maze.txt"), "budget.updates": 20}
FROM_SCRATCH = """
from __future__ import annotations
from dataclasses import dataclass
import torch
from farreach.methods import Agent, Method, Optimiser, Phase, Request, l2, option

@dataclass(frozen=True)
class Keys:
    rows: int = option(32, "In a batch.", ge=1)

class Cloner(Agent):
    def __init__(self, spec):
        super().__init__(spec)
        self.layer = torch.nn.Linear(2, 2, bias=False)
    def encode(self, observations):
        return observations
    def act(self, codes, goal_codes):
        return self.layer(goal_codes - codes).tanh()
    def gap(self, codes, goal_codes):
        return l2(codes, goal_codes)
    def explore(self, goal_codes, rng):
        return lambda seen: rng.uniform(-1, 1, (len(seen), 2)).astype("float32")

class Cloning(Method):
    Config = Keys
    def __init__(self, config, spec, context):
        super().__init__(config, spec, context)
        self.policy = self.build_policy(config, spec)
        self.optimiser = Optimiser(self.policy.parameters(), 0.2, context.group)
    @classmethod
    def build_policy(cls, config, spec):
        return Cloner(spec)
    def phase(self, update):
        steps = Request(self.config.rows, ("observation", "action", "future_observation"))
        return Phase("clone", self.context.updates, {"steps": steps}, self.update)
    def update(self, batches):
        steps = batches["steps"]
        guess = self.policy.act(steps["observation"], steps["future_observation"])
        loss = (guess - steps["action"]).square().mean()
        self.optimiser.minimise(loss)
        return {"cloning": loss.detach()}
"""


pytestmark = pytest.mark.usefixtures("no_report")


@pytest.fixture
def file(tmp_path):
    return Path(shutil.copy(EXAMPLES / "own_method.py", tmp_path / "my method.py"))


def forget_users_modules():
    for name in [name for name in sys.modules if name.startswith("farreach_user_")]:
        del sys.modules[name]


def weights(run):
    return checkpoints.require_newest(run.path).learner.policy_weights[
        "quasimetric.encoder.0.weight"
    ]


@pytest.mark.long
def test_the_example_trains_on_the_example_maze_and_outlives_its_file(file, tmp_path):
    assert len(file.read_text().splitlines()) < 80
    settings = OWN_MAZE | {"method": f"{file}:SoftCap", "evaluation.interim": 0}
    run = farreach.train("point-maze", settings, out=tmp_path / "a")
    capped = farreach.train("point-maze", settings | {"agent.cap": 1}, out=tmp_path / "b")
    assert not np.array_equal(weights(run), weights(capped))
    file.unlink()
    forget_users_modules()
    assert farreach.resume(run.path, {"budget.updates": 25}).evaluation["updates"] == 25
    assert farreach.evaluate(run.path)["bins"] == run.evaluation["bins"]
    assert farreach.load(run).distance([1, 1], [5, 1]) > 0


@pytest.mark.slow
def test_a_head_alone_is_the_policys_distance(file, tmp_path):
    file.write_text(file.read_text().replace("mrn(x, y, parts=4)", "(x - y).abs().sum(-1)"))
    run = farreach.train("point-maze", MAZE | {"method": f"{file}:SoftCap"}, out=tmp_path / "a")
    there, back = farreach.load(run).distance([[1, 1], [3, 1]], [[3, 1], [1, 1]])
    assert there == pytest.approx(back)


@pytest.mark.slow
def test_a_method_written_from_scratch_learns(tmp_path):
    (tmp_path / "cloning.py").write_bytes(
        b"\xef\xbb\xbf" + FROM_SCRATCH.encode().replace(b"\n", b"\r\n")
    )
    settings = {key: value for key, value in MAZE.items() if not key.startswith("agent.")}
    settings["method"] = f"{tmp_path}/cloning.py:Cloning"
    policy = farreach.load(farreach.train("point-maze", settings, out=tmp_path / "run"))
    assert (policy.act([0, 0], [[1, 0], [0, 1]]).diagonal() > 0.5).all()


def test_a_plan_brings_the_code_to_a_process_that_has_never_seen_it(file):
    sent = pickle.dumps(
        make_plan(load_experiment("point-maze", MAZE | {"method": f"{file}:SoftCap"}))
    )
    file.unlink()
    forget_users_modules()
    plan = pickle.loads(sent)
    assert plan.recipe.method is plan.experiment.method
    assert type(plan.recipe.config) is plan.recipe.method.Config


def test_it_takes_the_presets_values_for_the_method_that_it_extends(file):
    own, parent = (load_experiment("grid", {"method": m}) for m in (f"{file}:SoftCap", "cqm"))
    other = load_experiment("grid", {"method": "tabular"})
    assert own.config.budget == parent.config.budget != other.config.budget


@pytest.mark.slow
def test_a_changed_file_is_another_run(file, tmp_path):
    def paths():
        words = [f"method={file}:SoftCap", "agent.cap=100,400"]
        return {cell.path for cell in grid_cells("point-maze", words, tmp_path / "sweep")}

    settings = MAZE | {"method": f"{file}:SoftCap", "budget.updates": 5}
    farreach.train("point-maze", settings, out=tmp_path / "run")
    before = paths()
    file.write_text(file.read_text().replace("-0.05", "-0.1"))
    assert len(before | paths()) == 4
    with pytest.raises(farreach.InputError, match="another method"):
        farreach.train("point-maze", settings, out=tmp_path / "run", resume=True)


@pytest.mark.parametrize(
    ("before", "after", "name", "message"),
    [
        ("", "", "", r"as in .*my method.py:NAME"),
        ("", "", ":Softcap", "has no 'Softcap'. It defines: SoftCapConfig, SoftCap"),
        ("", "", ":SoftCapConfig", "must be a subclass"),
        ("import torch\n", "import torhc\n", ":SoftCap", "method.py, line 9: ModuleNotFoundError"),
        ("class SoftCap(CQM):", "class SoftCap(CQM)", ":SoftCap", r"SyntaxError.*line 20"),
        ("Config = SoftCapConfig", "Config = 3", ":SoftCap", "must be the dataclass"),
        ("Config = SoftCapConfig", "phase = lambda s, n: 1 / 0", ":SoftCap", "line 21: ZeroDiv"),
    ],
)
def test_a_fault_in_the_file_is_named_before_a_run_starts(
    file, tmp_path, before, after, name, message
):
    file.write_text(file.read_text().replace(before, after))
    with pytest.raises(farreach.InputError, match=message):
        farreach.train("point-maze", MAZE | {"method": f"{file}{name}"}, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
