import pickle
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import farreach
from farreach.bench.child import Child
from farreach.config.load import load_experiment
from farreach.deploy.training.plan import make_plan
from tests.tiny import LEARNS, MAZE, words

EXAMPLE = Path(__file__).parents[1] / "examples" / "own_task.py"
TINY = {key: value for key, value in MAZE.items() if not key.startswith("task.")}
TINY["replay.capacity"] = 2000


def written(folder, old="", new=""):
    assert old in EXAMPLE.read_text()
    (folder / "lake.py").write_text(EXAMPLE.read_text().replace(old, new))
    return {"task.name": f"{folder / 'lake.py'}:Lake"}


@pytest.mark.long
def test_the_example_trains_outlives_its_file_and_is_run_only_if_trusted(
    tmp_path, monkeypatch, no_report
):
    assert len(EXAMPLE.read_text().splitlines()) < 80
    monkeypatch.chdir(tmp_path)
    run = farreach.train("point-maze", TINY | written(tmp_path) | {"task.current": 0.05})
    assert run.path.name.startswith("Lake-cqm-")
    assert [bin["high"] for bin in run.evaluation["bins"]] == [3, 6, 12]
    with pytest.raises(farreach.InputError, match=r"another task\.name"):
        farreach.resume(run, written(tmp_path, "SPEED = 5.0", "SPEED = 6.0"))
    (tmp_path / "lake.py").unlink()
    assert farreach.evaluate(run) == run.evaluation
    assert farreach.evaluate(run, {"task.current": -0.1}) != run.evaluation
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another user"))
    with pytest.raises(farreach.InputError, match=r"would run the Python in .*lake\.py"):
        farreach.evaluate(run)
    assert farreach.load(run).action_space.shape == (2,)  # which needs no task


@pytest.mark.slow
def test_an_experiment_brings_the_task_to_a_process_that_has_never_seen_it(tmp_path):
    sent = pickle.dumps(load_experiment("point-maze", written(tmp_path) | {"task.current": 0.05}))
    (tmp_path / "lake.py").unlink()
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).build_task().config)"
    printed = subprocess.check_output([sys.executable, "-c", code], input=sent)
    assert printed.strip() == b"LakeConfig(current=0.05)"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("class Lake(Task)", "class Lake", "subclass of farreach.tasks.Task"),
        ("def simulate", "def simulated", "Lake must define simulate"),
        ("    current: float", "    dataset: float", r"Every task has the key task\.dataset"),
        ("    spec = ", "    specs = ", "`spec` must be a TaskSpec"),
        ("(0.4, 3, 6, 12)", "(0.4, 6, 3)", "`scoring.edges` must rise"),
        ("(low < distance) & ", "", r"must give distances in \(3, 6\]|\(0.4, 3\]"),
        ("rng.uniform", "np.random.default_rng().uniform", "from its `rng` alone"),
        ("self.places = ahead", "self.places[:] = ahead", "changes an earlier `View.state` in"),
        ("self.places.astype(np.float32)", "self.places", "must be float32, not float64"),
        ("TaskSpec((2,)", "TaskSpec((3,)", r"shape \(7, 3\), not \(7, 2\)"),
        ("SPEED * actions", "np.random.default_rng().random() * actions", "the same episodes"),
        ("SPEED * actions", "SPED * actions", r"lake\.py, line \d+: NameError"),
    ],
)
def test_a_broken_promise_is_named_before_a_run_starts(tmp_path, old, new, message):
    with pytest.raises(farreach.InputError, match=message):
        make_plan(load_experiment("point-maze", written(tmp_path, old, new)))


@pytest.mark.long
def test_on_ray_it_learns_until_it_succeeds_and_is_tracked(tmp_path):
    logger = EXAMPLE.with_name("own_logger.py")
    keys = {key: value for key, value in LEARNS.items() if not key.startswith("task.")}
    keys |= written(tmp_path) | {"budget.until_success": 0.5, "evaluation.interim": 29}
    keys |= {"budget.updates": 3000, "evaluation.episodes": 2, "ray.dashboard": "false"}
    keys |= {"metrics.mlflow": "true", "metrics.logger": f"{logger}:Curves"}
    with closing(Child(["point-maze", *words(keys)], tmp_path / "run")) as child:
        child.require_success()
    result = farreach.Run(tmp_path / "run").evaluation
    assert "actor-0" in child.workers
    assert result["stopped"]["updates"] == result["updates"] < 3000
    assert list(tmp_path.glob("mlruns/*/*/artifacts/report.html"))
    assert f"{result['updates']}," in (tmp_path / "run/curves.csv").read_text()
