"""The records of `metrics.jsonl` as TensorBoard's events."""

import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from farreach.analysis.measures.horizon import generalisation

Record = Mapping[str, Any]
_SUFFIX = ".farreach"  # tells our event files from any others in the folder
_MEASURES = ("success", "error", "eta", "reach", "bellman_error", "triangle_violations", "unstable")


class TensorBoardLogger:
    """An event file for each driver. None is deleted, since TensorBoard would wait for it.

    As a driver starts, and whenever training goes back to a checkpoint, it has TensorBoard purge
    the curves and writes what still holds. So no curve doubles back.
    """

    def __init__(self, folder: Path, earlier: Iterable[Record]) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self._records: list[Record] = []
        for record in earlier:
            self._keep(record)
        # TensorBoard takes the first purge that it reads for the run's start, and ignores it.
        self._writer = SummaryWriter(str(folder), purge_step=0, filename_suffix=_SUFFIX)
        self._rewrite()

    def add(self, record: Record) -> None:
        if self._keep(record):
            self._rewrite()
        else:
            self._write([record])

    def close(self) -> None:
        self._writer.close()

    def _keep(self, record: Record) -> bool:
        """Whether it takes the place of earlier records."""
        kept = [old for old in self._records if not _undone(old, record)]
        undid = len(kept) < len(self._records)
        self._records = [*kept, record]
        return undid

    def _rewrite(self) -> None:
        from tensorboard.compat.proto.event_pb2 import Event, SessionLog

        # What `purge_step` writes, but into the same file.
        assert self._writer.file_writer
        self._writer.file_writer.add_event(Event(session_log=SessionLog(status=SessionLog.START)))
        # So that TensorBoard's relative time is training time, without the pauses.
        self._origin: float = time.time() - (self._records[-1]["seconds"] if self._records else 0)
        self._write(self._records)

    def _write(self, records: Iterable[Record]) -> None:
        for record in records:
            at = record["updates"], self._origin + record["seconds"]
            for tag, value in _scalars(record).items():
                if value is not None:
                    self._writer.add_scalar(tag, value, *at)
        self._writer.flush()


def _undone(old: Record, new: Record) -> bool:
    if old["updates"] == new["updates"]:
        return bool(old["kind"] == new["kind"] in ("train", "evaluation"))
    # An evaluation may end after later updates have been recorded.
    return bool(old["updates"] > new["updates"] and new["kind"] != "evaluation")


def _scalars(record: Record) -> dict[str, float | None]:
    if record["kind"] == "train":
        losses = {f"loss/{name}": value for name, value in record["losses"].items()}
        return losses | {"train/env_steps": record["env_steps"]}
    measures = {**record, **generalisation(record)} if "bins" in record else record
    scalars = {f"evaluation/{name}": measures.get(name) for name in _MEASURES}
    for bin in record.get("bins", ()):
        scalars[f"success/{bin['split']}/{bin['low']:g}-{bin['high']:g}"] = bin["success"]
    for domain in record.get("domains", ()):
        for name in ("error", "ler", "probe"):
            scalars[f"{name}/{domain['split']}/{domain['name']}"] = domain[name]
    return scalars
