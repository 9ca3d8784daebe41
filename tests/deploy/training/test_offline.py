import json
import shlex
import shutil
import subprocess

import numpy as np
import pytest

import farreach
from farreach import InputError
from farreach.config.load import load_experiment
from farreach.deploy.runtimes.demands import plan_demands
from farreach.deploy.training.plan import make_plan
from farreach.sweep.cells import grid_cells
from tests.command_line import command
from tests.datasets import walks
from tests.deploy.training.test_resume import assert_identical, stop_at
from tests.tiny import MAZE, words

ALONE = {key: value for key, value in MAZE.items() if not key.startswith("task.")}


@pytest.fixture
def data(tmp_path):
    np.savez(tmp_path / "walks.npz", **walks())
    return tmp_path / "walks.npz"


@pytest.mark.slow
def test_a_task_scores_what_its_data_taught_and_no_actor_runs(data, tmp_path, no_report):
    (tmp_path / "floor.txt").write_text(".....\n" * 5)
    keys = MAZE | {"task.maze": str(tmp_path / "floor.txt")}
    keys |= {"task.dataset": str(data), "budget.steps_per_update": 1e6}
    plan = make_plan(load_experiment("point-maze", keys))
    roles = {at.role: at.count for at in plan_demands(plan, gpus=False)}
    assert roles == {"shard": 2, "learner": 1, "actor": 0, "evaluator": 1}
    run = farreach.train("point-maze", keys, out=tmp_path / "run")
    result = run.evaluation
    assert (result["updates"], result["env_steps"], result["train_radius"]) == (40, 400, None)
    data.unlink()
    assert farreach.evaluate(run)["bins"] == result["bins"] != []


@pytest.mark.slow
def test_an_environment_that_may_fail_scores_what_data_without_failures_taught(data, no_report):
    keys = ALONE | {"task.dataset": str(data), "task.gym_id": "farreach/PointMaze-v0"}
    keys |= {"task.kwargs": {"maze": str(data.with_name("floor.txt")), "max_episode_steps": 10}}
    data.with_name("floor.txt").write_text(".....\n" * 5)
    run = farreach.train("gym", keys, out=data.with_name("run"))
    assert run.evaluation["controller"] == "greedy"
    assert farreach.evaluate(run)["bins"] == run.evaluation["bins"] != []
    assert farreach.collect(run, data.with_name("more.npz"), episodes=2).exists()


@pytest.mark.slow
def test_alone_it_gives_a_policy_in_the_datas_units_and_no_success(tmp_path):
    arrays = walks(episodes=30)
    np.savez(tmp_path / "a.npz", **arrays | {"actions": 10 + 5 * arrays["actions"]})
    keys = ALONE | {"task.dataset": tmp_path / "a.npz", "budget.updates": 150}
    status, out, _ = command("train", "dataset", *words(keys), "--out", tmp_path / "run")
    assert status == 0
    assert "success was not measured" in out
    assert "success was not measured" in (tmp_path / "run/report.html").read_text()
    actions = farreach.load(tmp_path / "run").act([2, 2], [[2.7, 1.3], [1.3, 2.7]])
    assert actions.tolist() == [[15, 5], [5, 15]]
    for arguments in (["eval"], ["report", tmp_path / "run"]):
        status, _, err = command(*arguments, tmp_path / "run")
        assert status == 2
        assert "has no environment" in err


@pytest.mark.slow
def test_a_stopped_run_resumes_to_the_same_weights_from_a_moved_file(
    data, tmp_path, monkeypatch, no_report
):
    keys = ALONE | {"task.dataset": str(data)}
    whole = farreach.train("dataset", keys, out=tmp_path / "whole")
    stop_at(monkeypatch, 15, "dataset", keys, tmp_path / "cut")
    for record in sorted((tmp_path / "cut/log").iterdir())[::3]:  # as if it died while filling
        record.unlink()
    moved = data.rename(tmp_path / "moved.npz")
    with pytest.raises(InputError, match=r"Cannot read task\.dataset"):
        farreach.resume(tmp_path / "cut")
    np.savez(data, **walks(seed=1))
    with pytest.raises(InputError, match="has changed"):
        farreach.resume(tmp_path / "cut")
    with pytest.raises(InputError, match=r"Cannot resume with another task\.dataset"):
        farreach.resume(tmp_path / "cut", {"task.dataset": str(data)})
    assert_identical(whole, farreach.resume(tmp_path / "cut", {"task.dataset": str(moved)}))


@pytest.mark.slow
def test_it_resumes_from_redis_and_names_the_command_that_frees_its_log(
    data, tmp_path, monkeypatch, no_report, start_redis, caplog
):
    redis, keys = start_redis(), ALONE | {"task.dataset": str(data)}
    whole = farreach.train("dataset", keys, out=tmp_path / "whole")
    stop_at(monkeypatch, 15, "dataset", keys | {"replay.redis_url": redis.url}, tmp_path / "cut")
    caplog.set_level("INFO", "farreach")
    assert_identical(whole, farreach.resume(tmp_path / "cut"))
    (advice,) = (line for line in caplog.messages if "To free it" in line)
    program, *unlink = shlex.split(advice.partition("run there: ")[2])
    client = [program, "-p", str(redis.port)]
    assert subprocess.check_output([*client, *unlink]) == b"2\n"
    assert subprocess.check_output([*client, "dbsize"]) == b"0\n"


@pytest.mark.slow
def test_a_run_that_collected_its_own_data_cannot_go_on_from_a_file(finished_run, data, tmp_path):
    shutil.copytree(finished_run, tmp_path / "run")
    with pytest.raises(InputError, match=r"Cannot resume with another task\.dataset"):
        farreach.resume(tmp_path / "run", {"task.dataset": str(data), "budget.updates": 50})


def test_a_sweep_knows_a_data_set_by_its_content(data, tmp_path):
    def cell(path):
        return grid_cells("dataset", [f"task.dataset={path}"], tmp_path / "sweep")[0].path

    first = cell(data)
    assert cell(shutil.copy(data, tmp_path / "copy.npz")) == first
    np.savez(data, **walks(episodes=41))
    assert cell(data) != first


def test_a_file_in_a_config_is_beside_that_config(data, tmp_path):
    (tmp_path / "own.yaml").write_text("preset: dataset\ntask: {dataset: walks.npz}\n")
    experiment = load_experiment(tmp_path / "own.yaml")
    assert (experiment.dataset.path, list(experiment.files())) == (data, ["config.yaml"])


def test_submit_says_where_the_head_needs_the_file(data):
    flags = ["--kubernetes", "--image", "farreach", "--dry-run", "--json"]
    status, out, err = command("submit", "dataset", f"task.dataset={data}", "--data=/runs", *flags)
    assert status == 0
    assert "not sent. The head must have a copy of walks.npz at /runs/walks.npz" in err
    assert "dataset: /runs/walks.npz" in json.loads(out)[1]["data"]["config.yaml"]
