"""Finds runs, sorts them into experiments, and gives their numbers as CSV."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from farreach.analysis.figures.canvas import styled
from farreach.analysis.figures.files import csv_text
from farreach.analysis.pages.comparison import comparison_page
from farreach.analysis.pages.page import Page
from farreach.analysis.results import numbers
from farreach.analysis.results.pooling import Failure, Pool, Result, pools_by_task
from farreach.analysis.results.tables import Record
from farreach.config import inputs, keys, yaml_text
from farreach.config.upgrade import upgraded
from farreach.core.errors import InputError
from farreach.rundir import record
from farreach.rundir.checkpoints import stored_spec
from farreach.rundir.run import Run

# Keys and sections in which seeds of one experiment may differ. Any other keeps runs apart.
INCIDENTAL = (
    "seed",
    "name",
    "runtime",
    "actors.count",
    "actors.cpus",
    "replay.shards",
    "replay.redis_url",
    "learners.count",
    "learners.cpus",
    "learners.device",
    "checkpoints",
    "ray",
    "supervision",
    "metrics",
)


def members(path: Path) -> list[Path]:
    """A run or a cell by itself, or those in a folder such as a sweep's."""
    marks = ("config.yaml", record.NAME)
    inside = sorted({found.parent for mark in marks for found in path.glob(f"*/{mark}")})
    # A `config.yaml` beside runs is the user's own, unless the folder has a run's record too.
    if inside and not (path / "run.json").exists():
        return inside
    return [path if (path / record.NAME).exists() else Run(path).path]


def compare(paths: Iterable[Path]) -> tuple[Page, list[Pool]]:
    """Reads only stored results, so it needs neither the runs' weights nor their tasks."""
    results, failures = [], []
    for path in {path.resolve(): path for path in paths}.values():
        if not (path / "config.yaml").exists():
            failures.append(Failure(str(path), record.why_unfinished(path)))
        elif (evaluation := Run(path).evaluation) and evaluation["bins"]:
            results.append(result_of(Run(path), evaluation))
        elif evaluation:
            failures.append(Failure(str(path), "it has no environment, and so no success figures"))
        else:
            why, run = record.why_unfinished(path), Run(path)
            failures.append(Failure(str(path), why, _values(run).get("seed"), _settings(run)))
    if not results:
        states = "; ".join(f"{failure.name} ({failure.why})" for failure in failures)
        raise InputError(
            f"None of these runs has a result: {states}. Let one finish, or give "
            "`farreach report` a single run to see its latest checkpoint."
        )
    pools = pools_by_task(results, failures)
    with styled():
        return comparison_page(pools, failures), pools


def result_of(run: Run, evaluation: Record) -> Result:
    return Result(str(run.path), evaluation["seed"], _settings(run), evaluation)


def csv_files(pools: Sequence[Pool]) -> dict[str, bytes]:
    tables = {
        "summary.csv": numbers.summary_rows(pools),
        "runs.csv": numbers.run_rows(pools),
        "training.csv": [
            row
            for pool in pools
            for result in pool.results
            for row in numbers.training_rows(pool, result, Run(Path(result.name)).metrics)
        ],
    }
    return {name: csv_text(rows).encode() for name, rows in tables.items()}


def _values(run: Run) -> dict[str, Any]:
    document = yaml_text.parse(run.config_path.read_bytes(), str(run.config_path))
    values = keys.flatten(document) if isinstance(document, dict) else {}
    if not {"method", "task.name"} <= values.keys():
        raise InputError(f"{run.config_path} is damaged: it names no method or no task.")
    return upgraded(values, stored_spec(run.path)) if values.pop("format", None) == 1 else values


def _settings(run: Run) -> dict[str, str]:
    settings = {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
        for key, value in _values(run).items()
        if not keys.within(key, INCIDENTAL)
    }
    if digest := settings.pop("task.dataset_sha256", None):
        settings["task.dataset"] = f"{Path(settings['task.dataset']).name} (sha256:{digest[:10]})"
    # Two runs may each have an `inputs/maze.txt`, with different walls.
    for path in sorted(run.path.glob("inputs/*")):
        digest = hashlib.sha256(inputs.read_file(path, "the input")).hexdigest()
        settings[f"inputs/{path.name}"] = f"sha256:{digest[:10]}"
    return settings
