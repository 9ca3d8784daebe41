"""With the real clients: W&B offline, and MLflow on a store of files. Neither reports home."""

import csv
import json
import logging
import shutil
import socket
import struct
import sys
from pathlib import Path

import pytest

import farreach
from farreach import InputError
from farreach.config.load import load_experiment
from farreach.config.stored import Stored
from farreach.deploy.monitoring.loggers.chosen import Loggers
from farreach.rundir import record
from farreach.sweep.cells import fingerprint
from tests.deploy.training.test_resume import at_update, stop_at
from tests.tiny import MAZE

EXAMPLE = f"{Path(__file__).parents[3] / 'examples/own_logger.py'}:Curves"
FLAKY = """
import farreach

class Flaky(farreach.Logger):
    tries = 0

    def log(self, point):
        self.tries += 1
        if self.tries == 3:
            raise ConnectionError("http://me:hunter22@tracker/ is down")
        print(point.index, flush=True)

    def close(self, outcome):
        print(outcome, self.run.group, flush=True)

class Plain: ...
"""


@pytest.fixture
def copy(finished_run, tmp_path):
    return shutil.copytree(finished_run.path, tmp_path / "study" / "run")


@pytest.fixture(autouse=True)
def said(caplog, monkeypatch, tmp_path):
    monkeypatch.setattr(logging.getLogger("farreach"), "propagate", True)
    for folder in ("CONFIG", "CACHE", "DATA"):
        monkeypatch.setenv(f"WANDB_{folder}_DIR", str(tmp_path / "wandb-home"))
    return caplog


def losses(run):
    trained = [each for each in run.metrics if "step" in each.get("losses", ())]
    return [(each["updates"], each["losses"]["step"]) for each in trained]


def wandb_records(file):
    """What `wandb sync` would send. The file is a LevelDB log after a header of seven bytes."""
    from wandb.proto.wandb_internal_pb2 import Record

    content, at, pending = file.read_bytes(), 7, b""
    while at + 7 <= len(content):
        if (left := -at % 2**15) and left < 7:
            at += left
        _, size, kind = struct.unpack_from("<IHB", content, at)
        pending, at = pending + content[at + 7 : at + 7 + size], at + 7 + size
        if kind in (1, 4):  # a whole record, or its last part
            yield Record.FromString(pending)
            pending = b""


def values(items):
    return {each.key or ".".join(each.nested_key): json.loads(each.value_json) for each in items}


@pytest.mark.long
def test_both_get_the_whole_run_as_one_record_across_a_resume(tmp_path, monkeypatch, said):
    mlflow = pytest.importorskip("mlflow", reason="pip install mlflow-skinny")
    pytest.importorskip("wandb", reason="pip install wandb")
    out = tmp_path / "run"
    keys = {"wandb": True, "mlflow": True, "project": "mazes", "group": "g", "logger_seconds": 200}
    stop_at(monkeypatch, 20, "point-maze", MAZE | {"metrics": keys}, out)
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    client = mlflow.MlflowClient((tmp_path / "mlruns").as_uri())
    monkeypatch.delenv("MLFLOW_ALLOW_FILE_STORE")
    experiment = client.get_experiment_by_name("mazes").experiment_id
    assert [each.info.status for each in client.search_runs([experiment])] == ["KILLED"]
    run = farreach.resume(out, {"budget.updates": 45})
    assert "metrics." not in said.text
    far = run.evaluation["bins"][-1]
    curve = f"success/train/{far['low']:g}-{far['high']:g}"

    (kept,) = client.search_runs([experiment])
    assert (kept.info.status, kept.info.run_name, kept.data.tags["group"]) == (
        "FINISHED",
        "run",
        "g",
    )
    assert (kept.data.params["budget.updates"], kept.data.tags["now.budget.updates"]) == (
        "40",
        "45",
    )
    history = client.get_metric_history(kept.info.run_id, "loss/step")
    assert [(point.step, point.value) for point in history] == losses(run)
    assert kept.data.metrics[curve] == far["success"]
    files = Path(client.download_artifacts(kept.info.run_id, "", str(tmp_path / "wandb-home")))
    assert (files / "report.html").read_bytes() == run.report_path.read_bytes()
    table = json.loads((files / "success_by_distance.json").read_text())
    assert table["data"][-1][-3:] == [far["success"], *far["interval"]]

    first, second = (list(wandb_records(at)) for at in sorted(out.glob("wandb/offline-*/*.wandb")))
    heads = {(at.run.run_id, at.run.project, at.run.run_group) for at in first + second}
    assert heads - {("", "", "")} == {(Stored(run).manifest["id"], "mazes", "g")}
    config = values(item for each in second for item in each.config.update)
    assert config["budget"]["updates"] == 45
    rows = [values(each.history.item) for each in second if each.HasField("history")]
    assert [(at["updates"], at["loss/step"]) for at in rows if "loss/step" in at] == losses(run)
    assert rows[-1][curve] == far["success"]
    assert {"report", "success_by_distance"} <= {
        key.partition(".")[0] for each in second for key in values(each.summary.update)
    }
    (page,) = out.glob("wandb/offline-*/files/media/html/*.html")
    assert page.read_bytes() == run.report_path.read_bytes()


@pytest.mark.long
def test_a_server_that_never_answers_stops_no_run_and_can_be_caught_up(
    tmp_path, monkeypatch, said, no_report
):
    mlflow = pytest.importorskip("mlflow", reason="pip install mlflow-skinny")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.create_server(("127.0.0.1", 0)) as server:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{server.getsockname()[1]}")
        server.settimeout(200)
        callers = []
        # Training ends only once the client is known to be waiting for an answer.
        at_update(monkeypatch, 20, lambda: callers.append(server.accept()[0]))
        keys = {"mlflow": True, "logger_seconds": 0.1}
        run = farreach.train("point-maze", MAZE | {"metrics": keys}, out=tmp_path / "run")
    assert run.evaluation["updates"] == 40
    assert "metrics.mlflow does not have all of this run" in said.text
    with callers[0] as caller, caller.makefile("rb") as request:  # which its process's end closes
        assert b"/mlflow/experiments/" in request.read()
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    farreach.resume(run, {"metrics.logger_seconds": 200})
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    client = mlflow.MlflowClient((tmp_path / "mlruns").as_uri())
    (kept,) = client.search_runs([client.get_experiment_by_name("farreach").experiment_id])
    assert kept.data.metrics["loss/step"] == losses(run)[-1][1]


@pytest.mark.slow
def test_a_logger_that_fails_once_loses_nothing_and_a_sweep_is_its_group(copy, tmp_path, said):
    (tmp_path / "mine.py").write_text(FLAKY)
    record.update(copy, 1.0, None)
    run = farreach.resume(copy, {"metrics.logger": f"{tmp_path}/mine.py:Flaky"})
    output = (copy / "loggers/logger.log").read_text()
    lines = output.splitlines()
    assert [int(line) for line in lines if line.isdigit()] == list(range(len(run.metrics)))
    assert lines[-1] == "finished study"
    assert "metrics.logger failed, and the run goes on. ConnectionError" in said.text
    assert "hunter22" not in said.text + output


@pytest.mark.slow
def test_the_example_is_kept_with_its_run_and_trusted_as_its_code(
    copy, tmp_path, monkeypatch, no_report
):
    run = farreach.resume(copy, {"metrics.logger": EXAMPLE, "budget.updates": 45})
    with (copy / "curves.csv").open() as file:
        rows = [row for row in csv.reader(file) if row[1] == "loss/step"]
    assert [(int(row[0]), float(row[2])) for row in rows] == losses(run)
    assert (
        Stored(run).verified().experiment().config.metrics.logger == "loggers/own_logger.py:Curves"
    )
    farreach.resume(run, {"metrics.logger": None, "budget.updates": 46})
    assert load_experiment(copy / "earlier/45/config.yaml").config.metrics.logger
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another user"))
    with pytest.raises(InputError, match="trust-code"):
        farreach.resume(copy / "earlier/45")


def test_a_logger_is_no_part_of_what_a_sweep_compares():
    plain, logged = (
        load_experiment("point-maze", {"metrics.logger": at}) for at in (None, EXAMPLE)
    )
    assert fingerprint(plain) == fingerprint(logged)


def test_one_that_could_never_work_is_refused_before_the_run(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(FLAKY)
    for module in ("wandb", "mlflow"):
        monkeypatch.setitem(sys.modules, module, None)
    for message, keys in {
        "pip install wandb": {"wandb": True},
        "pip install mlflow-skinny": {"mlflow": True},
        "named as FILE.py:CLASS": {"logger": "wandb"},
        "no subclass of farreach.Logger": {"logger": f"{tmp_path}/mine.py:Plain"},
        "are for a tracker": {"group": "g"},
    }.items():
        with pytest.raises(InputError, match=message):
            Loggers(load_experiment("point-maze", {"metrics": keys}))
