"""The records of `metrics.jsonl` as TensorBoard's events."""

import json
import time
from collections.abc import Iterable, Mapping
from typing import Any

from farreach.deploy.monitoring.loggers.logger import LoggedRun, Logger, Outcome, Point
from farreach.rundir.run import is_whole, metric_lines

Record = Mapping[str, Any]
_SUFFIX = ".farreach"  # tells our event files from any others in the folder


class TensorBoardLogger(Logger):
    """An event file for each driver. None is deleted, since TensorBoard would wait for it.

    As a driver starts, and whenever training goes back to a checkpoint, it has TensorBoard purge
    the curves and writes what still holds. So no curve doubles back.
    """

    def __init__(self, run: LoggedRun) -> None:
        from torch.utils.tensorboard import SummaryWriter

        super().__init__(run)
        folder = run.path / "tensorboard"
        self._points: list[Point] = []
        for index, line in enumerate(filter(is_whole, metric_lines(run.path))):
            self._keep(Point(index, json.loads(line)))
        # TensorBoard takes the first purge that it reads for the run's start, and ignores it.
        self._writer = SummaryWriter(str(folder), purge_step=0, filename_suffix=_SUFFIX)
        self._rewrite()

    def log(self, point: Point) -> None:
        if self._keep(point):
            self._rewrite()
        else:
            self._write([point])

    def close(self, outcome: Outcome) -> None:
        self._writer.close()

    def _keep(self, point: Point) -> bool:
        """Whether it takes the place of earlier points."""
        kept = [old for old in self._points if not _undone(old.record, point.record)]
        undid = len(kept) < len(self._points)
        self._points, self.held = [*kept, point], point.index + 1
        return undid

    def _rewrite(self) -> None:
        from tensorboard.compat.proto.event_pb2 import Event, SessionLog

        # What `purge_step` writes, but into the same file.
        assert self._writer.file_writer
        self._writer.file_writer.add_event(Event(session_log=SessionLog(status=SessionLog.START)))
        # So that TensorBoard's relative time is training time, without the pauses.
        trained = self._points[-1].record["seconds"] if self._points else 0
        self._origin: float = time.time() - trained
        self._write(self._points)

    def _write(self, points: Iterable[Point]) -> None:
        for point in points:
            at = point.updates, self._origin + point.record["seconds"]
            for tag, value in point.scalars.items():
                self._writer.add_scalar(tag, value, *at)
        self._writer.flush()


def _undone(old: Record, new: Record) -> bool:
    if old["updates"] == new["updates"]:
        return bool(old["kind"] == new["kind"] in ("train", "evaluation"))
    # An evaluation may end after later updates have been recorded.
    return bool(old["updates"] > new["updates"] and new["kind"] != "evaluation")
