"""Finds runs, sorts them into experiments, and gives their numbers as CSV."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from farreach.analysis.figures.canvas import styled
from farreach.analysis.figures.files import csv_text
from farreach.analysis.pages.comparison import comparison_page
from farreach.analysis.pages.page import Page
from farreach.analysis.results import numbers
from farreach.analysis.results.pooling import Failure, Pool, Result, pools_by_task
from farreach.analysis.results.tables import Record
from farreach.config import keys
from farreach.config.stored import Stored
from farreach.core.errors import InputError
from farreach.rundir import record
from farreach.rundir.manifest import undigested_notices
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
    "replay.redis_durable",
    "learners.count",
    "learners.cpus",
    "learners.device",
    "checkpoints",
    "ray",
    "supervision",
    "metrics",
)
_FARREACH = "code of farreach"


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
    distinct = {path.resolve(): path for path in paths}.values()
    runs = {at: Stored(Run(at)).verified() for at in distinct if (at / "config.yaml").exists()}
    settings = dict(zip(runs, _settings_with_code(list(runs.values())), strict=True))
    results, failures, undigested = [], [], []
    for path in distinct:
        if path not in runs:
            failures.append(Failure(str(path), record.why_unfinished(path)))
        elif (evaluation := Run(path).evaluation) and evaluation["bins"]:
            results.append(Result(str(path), evaluation["seed"], settings[path], evaluation))
            undigested += [str(path)] if runs[path].undigested else []
        elif evaluation:
            failures.append(Failure(str(path), "it has no environment, and so no success figures"))
        else:
            why, seed = record.why_unfinished(path), runs[path].values.get("seed")
            failures.append(Failure(str(path), why, seed, settings[path]))
    if not results:
        states = "; ".join(f"{failure.name} ({failure.why})" for failure in failures)
        raise InputError(
            f"None of these runs has a result: {states}. Let one finish, or give "
            "`farreach report` a single run to see its latest checkpoint."
        )
    pools = pools_by_task(results, failures)
    with styled():
        page = comparison_page(pools, failures)
    return replace(page, notices=[*page.notices, *undigested_notices(undigested)]), pools


def result_of(run: Run, evaluation: Record) -> Result:
    return Result(str(run.path), evaluation["seed"], _settings(Stored(run)), evaluation)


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


def _settings(run: Stored) -> dict[str, str]:
    settings = {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
        for key, value in run.values.items()
        if not keys.within(key, INCIDENTAL)
    }
    if digest := settings.pop("task.dataset_sha256", None):
        settings["task.dataset"] = f"{Path(settings['task.dataset']).name} (sha256:{digest[:10]})"
    # Two runs may each have an `inputs/maze.txt`, with different walls.
    for name, content in run.files.items():
        settings[name] = f"sha256:{hashlib.sha256(content).hexdigest()[:10]}"
    return settings | {f"{key} before": values for key, values in run.earlier.items()}


def _settings_with_code(runs: Sequence[Stored]) -> list[dict[str, str]]:
    """A run whose code is not known goes with its fellow seeds, if they all had the same."""
    plain = [_settings(run) for run in runs]
    codes = [_code(run) for run in runs]
    known = [(settings, code) for settings, code in zip(plain, codes, strict=True) if code]

    def assumed(settings: dict[str, str]) -> dict[str, str]:
        fellows = [code for other, code in known if other == settings]
        fellows = fellows or [{_FARREACH: code[_FARREACH]} for _, code in known]
        alike = fellows and all(code == fellows[0] for code in fellows)
        return fellows[0] if alike else {_FARREACH: "not recorded"}

    return [own | (code or assumed(own)) for own, code in zip(plain, codes, strict=True)]


def _code(run: Stored) -> dict[str, str]:
    names = sorted({name for code in run.codes for name in code})
    versions = {
        name: dict.fromkeys(code.get(name, "")[:10] for code in run.codes) for name in names
    }
    return {f"code of {name}": ", then ".join(digests) for name, digests in versions.items()}
