"""A run directory, for the driver that holds its lease."""

import json
import logging
import os
import sys
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from farreach.config import stored
from farreach.config.code_digest import code_of
from farreach.config.experiment import FORMAT as CONFIG_FORMAT
from farreach.config.experiment import Experiment
from farreach.config.keys import flatten
from farreach.core import machine
from farreach.core.errors import InputError, Interrupted, RunError
from farreach.core.interface.reading import Interface
from farreach.core.storage.bucket import BucketError
from farreach.deploy.monitoring.loggers.chosen import Loggers
from farreach.deploy.training.identity import identity, require_same
from farreach.rundir import checkpoints, finished, manifest, mirror, trust
from farreach.rundir.bucket_lease import BucketLease
from farreach.rundir.lease import Lease
from farreach.rundir.manifest import Stretch
from farreach.rundir.run import FORMAT, Run, is_whole, metric_lines

logger = logging.getLogger(__name__)

_OWN_NAMES = ("config.yaml", "run.json", "metrics.jsonl", "evaluation.json", "report.html")
_OWN_FOLDERS = ("checkpoints", "inputs", "log")


def _json(record: Mapping[str, Any], indent: int | None = None) -> bytes:
    return json.dumps({"format": FORMAT, **record}, indent=indent, allow_nan=False).encode() + b"\n"


def run_id(path: Path) -> str:
    return str(manifest.read(path)["id"])


def recorded(path: Path, experiment: Experiment, resume: bool) -> dict[str, Any] | None:
    """The `run.json` of a run to continue, or None for a new one. Refuses to overwrite anything."""
    if (path / manifest.NAME).exists():
        if not resume:
            raise InputError(f"{path} already holds a run. Choose another --out, or add --resume.")
        record = manifest.read(path)
        require_same(record, experiment)
        return record
    own = (*_OWN_NAMES, *_OWN_FOLDERS, *experiment.inputs)
    if taken := [name for name in own if (path / name).exists()]:
        raise InputError(f"{path} has a {taken[0]} that a run would overwrite. Use another --out.")
    return None


class RunWriter:
    def __init__(self, path: Path, experiment: Experiment, resume: bool) -> None:
        self.path, self._experiment = path, experiment
        recorded(path, experiment, resume)  # before waiting for a lease, and again once it is held
        self._loggers = Loggers(experiment)
        self._journal: int | None = None
        self._finished = False
        limits, bucket = experiment.config.supervision, mirror.bucket_of(path)
        self.bucket = bucket and replace(bucket, patience=limits.bucket_seconds)
        if (
            bucket
            and experiment.config.metrics.mlflow
            and not os.environ.get("MLFLOW_TRACKING_URI")
        ):
            raise InputError("Beside a bucket there is no mlruns/ folder. Set MLFLOW_TRACKING_URI.")
        self.lease: Lease | BucketLease
        try:
            if self.bucket:
                self.lease = BucketLease(path, self.bucket, limits.lease_seconds)
            else:
                self.lease = Lease(path, limits.lease_seconds)
        except BucketError as error:
            raise InputError(str(error)) from None
        except OSError as error:
            raise InputError(f"Cannot write a run to {path}: {error.strerror}.") from None
        try:
            record = recorded(path, experiment, resume)
        except InputError:
            self.lease.release()
            raise
        self.resumed = record is not None
        self.name: str = experiment.config.name or path.resolve().name[:63]
        self._manifest = record or {
            "id": uuid.uuid4().hex,
            "name": self.name,
            "versions": machine.versions(),
            "hardware": machine.hardware(),
            "history": [],
            "checkpointed": False,
        }

    @property
    def id(self) -> str:
        return str(self._manifest["id"])

    def amend(self, **fields: Any) -> None:
        """Of `run.json`, before `begin`."""
        self._manifest |= fields
        if self.resumed:
            self._remember_code()
            self._record()

    def begin(self, updates: int = 0) -> None:
        """Write what describes the run, which trains on from `updates` and has no result now."""
        values = flatten(self._experiment.document())
        history = self._history()
        latest = Stretch(updates, stored.chosen(values, stored.SHAPING), code_of(self._experiment))
        if history and history[-1].code not in (None, latest.code):
            logger.warning("The code has changed. The run records both versions, and goes on.")
        if (self.path / "config.yaml").exists():
            with self._explained():
                if shelf := finished.shelve(Run(self.path), self.lease.stage):
                    logger.info("The result so far is kept in %s.", shelf)
                checkpoints.prune(self.path, self.lease.stage, updates)
        self._remember_code()
        self._manifest.pop("result", None)
        self._record(
            config_format=CONFIG_FORMAT,
            identity=identity(self._experiment),
            history=[asdict(each) for each in manifest.continued(history, latest)],
            checkpointed=updates > 0,
            interface=asdict(self._experiment.interface or Interface()),
        )
        for name, content in self._experiment.files().items():
            self.write(name, content)
        # A new file, so that an earlier driver that wakes appends to one that is gone.
        self.rewrite_metrics()
        self._journal = os.open(self.path / "metrics.jsonl", os.O_WRONLY | os.O_APPEND)
        self.lease.check()
        self.open_loggers()

    def rewrite_metrics(self) -> None:
        """With its whole lines alone."""
        lines = filter(is_whole, metric_lines(self.path))
        self.write("metrics.jsonl", b"".join(line + b"\n" for line in lines))

    def open_loggers(self) -> None:
        with self._explained():
            self._loggers.open(self.path, self.id, self.name)

    def write(self, name: str, content: bytes) -> None:
        with self._explained():
            (self.path / name).parent.mkdir(exist_ok=True)
            self.lease.stage.write(self.path / name, content)

    def note(self, kind: str, record: Mapping[str, Any]) -> None:
        assert self._journal is not None
        with self._explained():
            line = _json({"kind": kind, **record})
            while line:  # as a disk fills, it first takes a part with no error
                line = line[os.write(self._journal, line) :]
            self._loggers.add({"kind": kind, **record})

    def save_checkpoint(self, checkpoint: checkpoints.Checkpoint) -> None:
        if self._finished:  # the evaluated one stays, byte for byte
            return
        keep = self._experiment.config.checkpoints.keep
        with self._explained():
            self._sync()
            checkpoints.save(checkpoint, self.path, self.lease.stage, keep)
        if not self._manifest["checkpointed"]:
            self._record(checkpointed=True)

    def save_evaluation(self, evaluation: Mapping[str, Any]) -> None:
        keys = stored.chosen(flatten(self._experiment.document()), stored.BEHIND_RESULT)
        with self._explained():
            self._sync()
            digest = checkpoints.digest(checkpoints.path_of(self.path, evaluation["updates"]))
            if (page := self.path / "report.html").exists():  # of the run when it was under way
                self.lease.stage.remove(page)
        self._record(result={"checkpoint_sha256": digest, "keys": keys})
        self.write("evaluation.json", _json(evaluation, indent=2))
        self._finished = True

    def close(self) -> None:
        if self._journal is not None:
            os.close(self._journal)
        stopped = isinstance(sys.exception(), Interrupted | KeyboardInterrupt)
        done = (self.path / "evaluation.json").exists()
        try:
            if not isinstance(sys.exception(), BucketError):
                with suppress(RunError):  # the result and the checkpoints took their records along
                    self._sync()
            self.lease.release()
        finally:
            self._loggers.close("finished" if done else "stopped" if stopped else "failed")
        mirror.publish(self.path / "wandb")  # an offline record is whole only now

    def _sync(self) -> None:
        if isinstance(self.lease, BucketLease):
            self.lease.sync()

    def _history(self) -> list[Stretch]:
        if "history" in self._manifest:
            return [Stretch(**each) for each in self._manifest["history"]]
        begun = (self.path / "config.yaml").exists()
        return stored.Stored(Run(self.path)).history if begun else []

    def _remember_code(self) -> None:
        inputs = self._experiment.inputs
        for reference in stored.code_references(flatten(self._experiment.document())):
            if file := stored.file_of(reference, inputs):
                trust.remember(self.id, inputs[file])

    def _record(self, **fields: Any) -> None:
        self._manifest |= fields
        self.write(manifest.NAME, _json(self._manifest, indent=2))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.lease.check()
            raise RunError(
                f"Cannot write to {self.path}: {error.strerror}. Mend that, then resume the run."
            ) from None
