"""The loggers that a run's keys ask for."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from farreach.config.experiment import Experiment
from farreach.config.keys import flatten
from farreach.core import extras
from farreach.core.errors import InputError, redacted
from farreach.core.user_code import Source, split
from farreach.deploy.monitoring.loggers.logger import LoggedRun, Logger, Outcome, Point
from farreach.deploy.monitoring.loggers.tensorboard import TensorBoardLogger
from farreach.deploy.monitoring.loggers.tracker import Tracker
from farreach.rundir import record

_BUILT_IN = {"wandb": "WandbLogger", "mlflow": "MlflowLogger"}  # by key, extra and module


class Loggers:
    """TensorBoard's events are files of the run, which its driver writes. The rest are trackers."""

    def __init__(self, experiment: Experiment) -> None:
        """Refuses one that could never work."""
        self._experiment, self._metrics = experiment, experiment.config.metrics
        for name in ("tensorboard", *_BUILT_IN):
            if getattr(self._metrics, name):
                extras.require(name, f"metrics.{name}")
        self._wanted = {
            name: (f"{__package__}.{name}:{kind}", b"")
            for name, kind in _BUILT_IN.items()
            if getattr(self._metrics, name)
        }
        if (reference := self._metrics.logger) and (parts := split(reference)):
            source = Source(parts[0], experiment.inputs[parts[0]])
            own = source.take(parts[1])
            if not (isinstance(own, type) and issubclass(own, Logger)):
                raise InputError(f"metrics.logger: {parts[1]} is no subclass of farreach.Logger.")
            self._wanted["logger"] = reference, source.content
        self._tensorboard: Logger | None = None
        self._trackers: list[Tracker] = []

    def open(self, path: Path, run_id: str, name: str) -> None:
        """Once `metrics.jsonl` is the file that this driver appends to."""
        metrics, path = self._metrics, path.resolve()
        config = _public(flatten(self._experiment.document()))
        sweep = path.parent.name if (path / record.NAME).exists() else None
        run = LoggedRun(run_id, name, path, config, metrics.project, metrics.group or sweep)
        if metrics.tensorboard:
            self._tensorboard = TensorBoardLogger(run)
        for key, (reference, code) in self._wanted.items():
            self._trackers.append(Tracker(key, reference, code, run, metrics.logger_seconds))

    def add(self, record: Mapping[str, Any]) -> None:
        if self._tensorboard:
            self._tensorboard.log(Point(self._tensorboard.held, record))

    def close(self, outcome: Outcome) -> None:
        if self._tensorboard:
            with suppress(OSError):  # `add` has flushed every event, or has said why not
                self._tensorboard.close(outcome)
        for tracker in self._trackers:
            tracker.end(outcome)
        for tracker in self._trackers:
            tracker.wait()


def _public(value: Any) -> Any:
    """`task.kwargs` may hold a URL with a password."""
    if isinstance(value, dict):
        return {key: _public(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_public(inner) for inner in value]
    return redacted(value) if isinstance(value, str) else value
