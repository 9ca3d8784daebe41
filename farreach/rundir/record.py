"""`cell.json`: what a sweep knows of a run beyond the run's own files."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from farreach.core.staging import Stage
from farreach.rundir.run import FORMAT, read_record

NAME = "cell.json"
LOG = "train.log"


@dataclass(frozen=True)
class CellRecord:
    cpu_seconds: float | None = None  # of all attempts; unknown if the workers were on a cluster
    error: str | None = None  # what ended the latest attempt, if it failed


def read(folder: Path) -> CellRecord:
    path = folder / NAME
    if not path.exists():
        return CellRecord()
    stored = read_record(path.read_bytes(), path)
    return CellRecord(stored.get("cpu_seconds"), stored.get("error"))


def update(folder: Path, more_seconds: float | None, error: str | None = None) -> None:
    seconds = read(folder).cpu_seconds
    if more_seconds is not None:
        seconds = round((seconds or 0) + more_seconds, 2)
    text = json.dumps({"format": FORMAT, **asdict(CellRecord(seconds, error))})
    Stage(folder).write(folder / NAME, f"{text}\n".encode())


def why_unfinished(folder: Path) -> str:
    """For a cell without a result."""
    if error := read(folder).error:
        return f"failed: {error}"
    return "stopped, or still running" if folder.exists() else "not started"
