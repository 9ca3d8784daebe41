"""What a logger is given, and what it may do with it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from farreach.analysis.measures.horizon import generalisation

Outcome = Literal["finished", "stopped", "failed"]
_MEASURES = ("success", "error", "eta", "reach", "bellman_error", "triangle_violations", "unstable")


@dataclass(frozen=True)
class LoggedRun:
    id: str  # the same after a resume
    name: str
    path: Path
    config: Mapping[str, Any]  # by dotted key, with no secret
    project: str | None = None
    group: str | None = None


@dataclass(frozen=True)
class Point:
    index: int  # of its line in `metrics.jsonl`, from 0
    record: Mapping[str, Any]

    @property
    def updates(self) -> int:
        return int(self.record["updates"])

    @property
    def scalars(self) -> dict[str, float]:
        """The values of the curves. One that is undefined is left out."""
        record = self.record
        if record["kind"] == "train":
            found = {f"loss/{name}": value for name, value in record["losses"].items()}
            found["train/env_steps"] = record["env_steps"]
        else:
            measures = {**record, **generalisation(record)} if "bins" in record else record
            found = {f"evaluation/{name}": measures.get(name) for name in _MEASURES}
        for bin in record.get("bins", ()):
            found[f"success/{bin['split']}/{bin['low']:g}-{bin['high']:g}"] = bin["success"]
        for domain in record.get("domains", ()):
            for name in ("error", "ler", "probe"):
                found[f"{name}/{domain['split']}/{domain['name']}"] = domain[name]
        return {name: value for name, value in found.items() if value is not None}


class Logger:
    """The base class of `metrics.logger`. One is made whenever a run starts or resumes."""

    held = 0
    """The points that it has from before. It is given the rest, in their order."""

    def __init__(self, run: LoggedRun) -> None:
        self.run = run

    def log(self, point: Point) -> None:
        """Called for each line of `metrics.jsonl`, in order."""

    def finish(self, evaluation: Mapping[str, Any], report: Path | None) -> None:
        """Called once the run has its result, with the content of `evaluation.json`."""

    def close(self, outcome: Outcome) -> None:
        """Called last, with `finished`, `stopped` or `failed`."""


def by_distance(evaluation: Mapping[str, Any]) -> tuple[list[str], list[list[Any]]]:
    """Success by distance, as a table's head and its rows."""
    names = ["split", "low", "high", "episodes", "successes", "success"]
    rows = [
        [*(bin[name] for name in names), *(bin["interval"] or (None, None))]
        for bin in evaluation["bins"]
    ]
    return [*names, "interval_low", "interval_high"], rows
