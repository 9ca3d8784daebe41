"""A run directory, for reading."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from farreach.core.errors import InputError
from farreach.core.storage.bucket import is_url
from farreach.rundir import mirror

FORMAT = 1  # of `metrics.jsonl`, `evaluation.json` and `run.json`
UNFINISHED = "This run has not finished"  # how the notice on such a page starts, in every release
EVALUATIONS = "evaluations"  # the folder of those that `eval --save` keeps
_HEAD_BYTES = 2**15  # of a page, within which its notices lie


@dataclass(frozen=True)
class Run:
    """The files of a run, finished or not. It is accepted wherever a run's `path` is.

    Given `s3://BUCKET/PREFIX`, `path` is a local copy, which lasts as long as this process.
    """

    path: Path

    def __post_init__(self) -> None:
        path = mirror.fetch(self.path) if is_url(self.path) else Path(self.path).expanduser()
        object.__setattr__(self, "path", path)
        if not self.config_path.is_file():
            raise InputError(
                f"{self.path} is not a run directory: it has no config.yaml. "
                "Give the folder that `farreach train` printed."
            )

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def url(self) -> str | None:
        """Its `s3://` URL, if it is in a bucket."""
        return mirror.shown(self.path) if mirror.bucket_of(self.path) else None

    @property
    def config_path(self) -> Path:
        """The path of `config.yaml`."""
        return self.path / "config.yaml"

    @property
    def report_path(self) -> Path:
        """The path of `report.html`."""
        return self.path / "report.html"

    @property
    def has_final_report(self) -> bool:
        """Whether the report exists, and was made after the run had its result."""
        if not self.report_path.is_file():
            return False
        with self.report_path.open("rb") as page:
            return f'"notice">{UNFINISHED}'.encode() not in page.read(_HEAD_BYTES)

    @property
    def evaluation(self) -> dict[str, Any] | None:
        """The content of `evaluation.json`, or None until the run has finished."""
        path = self.path / "evaluation.json"
        return read_record(path.read_bytes(), path) if path.exists() else None

    @property
    def metrics(self) -> list[dict[str, Any]]:
        """The records of `metrics.jsonl`. A last line that a crash cut short is left out."""
        return [read_record(line, self.path / "metrics.jsonl") for line in metric_lines(self.path)]

    # These import when they are called, since listing runs needs none of it.

    def metrics_frame(self) -> Any:
        """A pandas frame with a row for each loss and measure, each time that it was logged."""
        from farreach.analysis.results import frames, numbers

        return frames.frame(numbers.metric_rows(self.metrics), numbers.METRIC_COLUMNS)

    def evaluation_frame(self, name: str | None = None) -> Any:
        """A row for each measure of the run's result, or of the evaluation saved as `name`."""
        from farreach.analysis.results import frames, numbers
        from farreach.rundir.evaluations import opened

        if (evaluation := (self if name is None else opened(self, name)).evaluation) is None:
            raise InputError(
                f"{self.path} has not finished. `metrics_frame` has its scores so far."
            )
        return frames.frame(numbers.measure_rows(evaluation))

    def episode_frame(self, name: str) -> Any:
        """A row for each episode of the evaluation saved as `name`."""
        from farreach.analysis.results import frames
        from farreach.rundir.evaluations import EPISODES, opened

        return frames.episode_frame(opened(self, name).path / EPISODES)


def metric_lines(run: Path) -> list[bytes]:
    path = run / "metrics.jsonl"
    return path.read_bytes().split(b"\n")[:-1] if path.exists() else []


def is_whole(line: bytes) -> bool:
    try:
        return {"format", "kind", "updates"} <= set(json.loads(line))
    except (ValueError, TypeError):
        return False


def read_record(text: bytes | str, origin: Path, newest: int = FORMAT) -> dict[str, Any]:
    """A JSON object in a format that this release knows."""
    try:
        record: dict[str, Any] = json.loads(text)
        version = record["format"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{origin} is damaged: {error}.") from None
    if version not in range(1, newest + 1):
        raise InputError(f"{origin} has format {version!r}, not {newest}. Upgrade farreach.")
    return record
