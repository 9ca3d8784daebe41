"""A run in MLflow, which is found again by a tag with the run's id."""

import fcntl
import json
import logging
import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from farreach.deploy.monitoring.loggers.logger import LoggedRun, Logger, Outcome, Point, by_distance

logger = logging.getLogger(__name__)

_ID, _HELD = "farreach.id", "farreach.points"
_STATUS = {"finished": "FINISHED", "stopped": "KILLED", "failed": "FAILED"}


class MlflowLogger(Logger):
    def __init__(self, run: LoggedRun) -> None:
        super().__init__(run)
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
        os.environ.setdefault("MLFLOW_ALLOW_FILE_STORE", "true")
        from mlflow import MlflowClient, entities

        store = os.environ.get("MLFLOW_TRACKING_URI") or (run.path.parent / "mlruns").as_uri()
        self._entities = entities
        self._client = MlflowClient(store)
        experiment = self._experiment()
        found = self._client.search_runs([experiment], f"tags.`{_ID}` = '{run.id}'", max_results=1)
        record = found[0] if found else self._client.create_run(experiment, tags={_ID: run.id})
        self._id, self.held = record.info.run_id, int(record.data.tags.get(_HELD, 0))
        self._client.update_run(self._id, "RUNNING", run.name)
        self._describe(record.data.params, record.data.tags)
        logger.info("MLflow: run %s in %s", self._id, store)

    def log(self, point: Point) -> None:
        now = int(time.time() * 1000)
        metrics = [
            self._entities.Metric(_allowed(name), value, now, point.updates)
            for name, value in point.scalars.items()
        ]
        held = self._entities.RunTag(_HELD, str(point.index + 1))
        self._client.log_batch(self._id, metrics, tags=[held])

    def finish(self, evaluation: Mapping[str, Any], report: Path | None) -> None:
        head, rows = by_distance(evaluation)
        self._client.log_dict(self._id, {"columns": head, "data": rows}, "success_by_distance.json")
        self._client.log_dict(self._id, dict(evaluation), "evaluation.json")
        if report:
            self._client.log_artifact(self._id, str(report))

    def close(self, outcome: Outcome) -> None:
        self._client.set_terminated(self._id, _STATUS[outcome])

    def _experiment(self) -> str:
        name = self.run.project or os.environ.get("MLFLOW_EXPERIMENT_NAME") or "farreach"
        folder = os.open(self.run.path.parent, os.O_RDONLY)
        try:
            with suppress(OSError):  # a store of files would let a sweep's cells each make one
                fcntl.flock(folder, fcntl.LOCK_EX)
            known = self._client.get_experiment_by_name(name)
            return str(known.experiment_id if known else self._client.create_experiment(name))
        finally:
            os.close(folder)

    def _describe(self, had: Mapping[str, str], tagged: Mapping[str, str]) -> None:
        """A parameter cannot be changed, so a key that a resume changes becomes a tag."""
        values = {
            _allowed(key): value if isinstance(value, str) else json.dumps(value)
            for key, value in self.run.config.items()
        }
        tags = {"group": self.run.group} if self.run.group else {}
        for key, value in values.items():
            if had.get(key, value) != value or f"now.{key}" in tagged:
                tags[f"now.{key}"] = value
        self._client.log_batch(
            self._id,
            params=[self._entities.Param(key, at) for key, at in values.items() if key not in had],
            tags=[self._entities.RunTag(*tag) for tag in tags.items()],
        )


def _allowed(name: str) -> str:
    """MLflow takes few signs, and only names that are paths in their shortest form."""
    parts = re.sub(r"[^\w./ -]", "_", name)[:240].split("/")
    return "/".join(part if part.strip(".") else "_" for part in parts)
