import json
import shutil
import subprocess
import sys

import pytest

from farreach.registry import METHODS, PRESETS, STUDIES, TASKS
from tests import command_line
from tests.tiny import MAZE, words


@pytest.fixture
def farreach():
    return command_line.command


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "farreach", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "train" in done.stdout
    assert "typer" in imported
    assert not imported & {"torch", "ray", "numpy", "mujoco", "pydantic", "kubernetes"}


def test_list_has_a_line_for_everything(farreach):
    status, out, _ = farreach("list")
    lines = [line.split(maxsplit=1) for line in out.splitlines() if line.startswith(" ")]
    assert status == 0
    assert [name for name, _ in lines] == [*PRESETS, *TASKS, *METHODS, *STUDIES]


@pytest.mark.slow
def test_train_prints_the_table_and_keeps_a_whole_run(farreach, tmp_path):
    status, out, err = farreach("train", "point-maze", *words(MAZE), "--out", tmp_path)
    assert status == 0
    assert "0-4" in out
    assert "Planning invariance: " in out  # on one line, though the headline takes two
    assert f"Report: {tmp_path / 'report.html'}" in out
    assert "Metrics: http://127.0.0.1:" in err
    assert (tmp_path / "inputs/hook.txt").read_text().startswith("#######")
    assert "torch" in json.loads((tmp_path / "run.json").read_text())["versions"]
    evaluation = json.loads((tmp_path / "evaluation.json").read_text())
    assert (evaluation["format"], evaluation["updates"]) == (1, 40)
    assert evaluation["env_steps"] == 160 + 16 * 35  # the warm-up, then the ratio


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "point-mase"], "nearest known one is 'point-maze'"),
        (["train", "ANT"], "nearest known one is 'ant'"),
        (["train", "absent.yaml"], "Cannot read the config"),
        (["train", "point-maze", "--out", "gs://bucket/run"], "--out is a URL"),
        (["train", "point-maze", "--out", "s3://bucket"], "s3://BUCKET/PREFIX"),
        (["train", "point-maze", "--resume"], "--out"),
        (["train", "point-maze", "ray.address=auto"], "replay.redis_url"),
        (["train", "point-maze", "replay.capacity=1e13"], "GiB of memory"),
        (["train", "point-maze", "learners.device=cuda", "learners.count=64"], "64"),
        (["eval", "."], "not a run directory"),
        (["resume", "."], "not a run directory"),
        (["report", "."], "not a run directory"),
    ],
)
def test_bad_input_exits_2_with_one_message_and_writes_nothing(
    farreach, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    status, out, err = farreach(*arguments)
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert message in err
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_neither_train_nor_eval_overwrites_a_run(farreach, finished_run, tmp_path):
    run = shutil.copytree(finished_run, tmp_path / "run")
    before = contents(run)
    status, _, err = farreach("train", "point-maze", *words(MAZE), "--out", run)
    assert status == 2
    assert "already holds a run" in err
    assert json.loads(farreach("eval", run, "--json")[1]) == finished_run.evaluation
    more = json.loads(farreach("eval", run, "evaluation.episodes=7", "--json")[1])
    assert more["bins"][0]["episodes"] == 7
    assert farreach("eval", run, "seed=4")[0] == 2
    assert contents(run) == before


@pytest.mark.slow
def test_a_users_own_config_in_out_is_not_overwritten(farreach, tmp_path):
    (tmp_path / "config.yaml").write_text("preset: point-maze  # mine\n")
    status, _, err = farreach("train", tmp_path / "config.yaml", "--out", tmp_path, "--resume")
    assert status == 2
    assert "config.yaml that a run would overwrite" in err


@pytest.mark.long
def test_report_writes_one_run_or_a_comparison(farreach, finished_run, tmp_path):
    other = shutil.copytree(finished_run, tmp_path / "other")
    for name, runs in (("one.html", [other]), ("two.html", [other, finished_run.path])):
        figures = (tmp_path / name).with_suffix("")
        status, out, _ = farreach("report", *runs, "--out", tmp_path / name, "--figures", figures)
        assert (figures / "success-against-true-distance.pdf").exists()
        assert "loss/" in (figures / "training.csv").read_text()
        assert (status, out.strip()) == (0, str(tmp_path / name))
        assert "cqm" in (tmp_path / name).read_text()
    assert farreach("report", other, "--out", other / "evaluation.json")[0] == 2


def test_doctor_names_what_fails_and_tries_the_rest(farreach, monkeypatch):
    def refuse(**_):
        raise OSError("no room for sockets")

    monkeypatch.setattr("farreach.deploy.runtimes.private_ray.private_ray", refuse)
    status, out, _ = farreach("doctor")
    assert status == 1
    assert "ok    physics" in out
    assert "FAIL  ray        no room for sockets" in out
