"""A run directory, for the driver that holds its lease."""

import json
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from farreach.config.experiment import FORMAT as CONFIG_FORMAT
from farreach.config.experiment import Experiment
from farreach.core import extras, machine
from farreach.core.errors import InputError, RunError
from farreach.deploy.monitoring.tensorboard_logger import TensorBoardLogger
from farreach.deploy.training.identity import identity, require_same
from farreach.rundir import checkpoints
from farreach.rundir.lease import Lease
from farreach.rundir.run import FORMAT, Run, read_record

_OWN_NAMES = ("config.yaml", "run.json", "metrics.jsonl", "evaluation.json", "report.html")
_OWN_FOLDERS = ("checkpoints", "inputs", "log")


def _json(record: Mapping[str, Any], indent: int | None = None) -> bytes:
    return json.dumps({"format": FORMAT, **record}, indent=indent, allow_nan=False).encode() + b"\n"


def run_id(path: Path) -> str:
    return str(read_record((path / "run.json").read_bytes(), path / "run.json")["id"])


def recorded(path: Path, experiment: Experiment, resume: bool) -> dict[str, Any] | None:
    """The `run.json` of a run to continue, or None for a new one. Refuses to overwrite anything."""
    manifest = path / "run.json"
    if resume and manifest.exists():
        record = read_record(manifest.read_bytes(), manifest)
        require_same(record, experiment)
        return record
    if manifest.exists():
        raise InputError(f"{path} already holds a run. Choose another --out, or add --resume.")
    if taken := [name for name in (*_OWN_NAMES, *_OWN_FOLDERS) if (path / name).exists()]:
        raise InputError(f"{path} has a {taken[0]} that a run would overwrite. Use another --out.")
    return None


class RunWriter:
    def __init__(self, path: Path, experiment: Experiment, resume: bool) -> None:
        self.path, self._experiment = path, experiment
        recorded(path, experiment, resume)  # before waiting for a lease, and again once it is held
        if experiment.config.metrics.tensorboard:
            extras.require("tensorboard", "metrics.tensorboard")
        self._journal: int | None = None
        self._tensorboard: TensorBoardLogger | None = None
        try:
            self.lease = Lease(path, experiment.config.supervision.lease_seconds)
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
            "config_format": CONFIG_FORMAT,
            "identity": identity(experiment),
        }
        self.id: str = self._manifest["id"]

    def begin(self) -> None:
        """Write what describes the run. From here on, the directory holds one."""
        if not self.resumed:
            self.write("run.json", _json(self._manifest, indent=2))
        for name, content in self._experiment.files().items():
            self.write(name, content)
        # A new file, so that an earlier driver that wakes appends to one that is gone.
        journal = self.path / "metrics.jsonl"
        whole, newline, _ = (journal.read_bytes() if journal.exists() else b"").rpartition(b"\n")
        self.write(journal.name, whole + newline)
        self._journal = os.open(journal, os.O_WRONLY | os.O_APPEND)
        self.lease.check()
        self.open_tensorboard()

    def open_tensorboard(self) -> None:
        if self._experiment.config.metrics.tensorboard:
            with self._explained():
                self._tensorboard = TensorBoardLogger(
                    self.path / "tensorboard", Run(self.path).metrics
                )

    def write(self, name: str, content: bytes) -> None:
        with self._explained():
            (self.path / name).parent.mkdir(exist_ok=True)
            self.lease.stage.write(self.path / name, content)

    def note(self, kind: str, record: Mapping[str, Any]) -> None:
        assert self._journal is not None
        with self._explained():
            os.write(self._journal, _json({"kind": kind, **record}))
            if self._tensorboard:
                self._tensorboard.add({"kind": kind, **record})

    def save_checkpoint(self, checkpoint: checkpoints.Checkpoint) -> None:
        keep = self._experiment.config.checkpoints.keep
        with self._explained():
            checkpoints.save(checkpoint, self.path, self.lease.stage, keep)

    def save_evaluation(self, evaluation: Mapping[str, Any]) -> None:
        self.write("evaluation.json", _json(evaluation, indent=2))

    def shelve_result(self, updates: int) -> None:
        """A finished run is trained further: keep its result under another name."""
        for name in ("report.html", "evaluation.json"):
            with suppress(FileNotFoundError):
                self.write(f"earlier/{updates}-{name}", (self.path / name).read_bytes())
                self.lease.stage.remove(self.path / name)

    def close(self) -> None:
        if self._journal is not None:
            os.close(self._journal)
        if self._tensorboard:
            with suppress(OSError):  # `note` has flushed every event, or has said why not
                self._tensorboard.close()
        self.lease.release()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.lease.check()
            raise RunError(
                f"Cannot write to {self.path}: {error.strerror}. Mend that, then resume the run."
            ) from None
