"""Finds runs, sorts them into experiments, and gives their numbers as CSV."""

import hashlib
import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from farreach.analysis.figures.canvas import styled
from farreach.analysis.figures.files import csv_text
from farreach.analysis.pages.comparison import comparison_page
from farreach.analysis.pages.page import Page
from farreach.analysis.results import numbers
from farreach.analysis.results.frames import Frame, frame
from farreach.analysis.results.pooling import Failure, Pool, Result, pools_by_task
from farreach.analysis.results.tables import Record
from farreach.config import keys
from farreach.config.stored import Stored
from farreach.core.errors import InputError
from farreach.reporting.labels import labelled
from farreach.rundir import evaluations, record
from farreach.rundir.manifest import undigested_notices
from farreach.rundir.run import Run, is_whole, metric_lines

logger = logging.getLogger(__name__)

# Keys and sections in which seeds of one experiment may differ. Any other keeps runs apart.
INCIDENTAL = (
    "seed",
    "name",
    "runtime",
    "actors.count",
    "actors.max",
    "actors.cpus",
    "replay.shards",
    "replay.redis_url",
    "replay.redis_durable",
    "learners.count",
    "learners.cpus",
    "learners.gpus",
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


def compare(
    paths: Iterable[Path], saved: str | None = None, labels: Mapping[str, str] | None = None
) -> tuple[Page, list[Pool]]:
    """Reads only stored results, so it needs neither the runs' weights nor their tasks.

    `saved` names an evaluation that takes the place of each run's own.
    """
    pools, failures, undigested = _pooled(paths, saved)
    pools = labelled(pools, labels or {})
    with styled():
        page = comparison_page(pools, failures)
    notices = [*page.notices, *undigested_notices(undigested)]
    if saved:
        notices.append(f"Scores are of the evaluation {saved}. Learning curves are the runs' own.")
    return replace(page, notices=notices), pools


def sweep_frame(*folders: str | PathLike[str], evaluation: str | None = None) -> Frame:
    """A pandas frame with a row for each run and measure, and a column for each key that differs.

    `folders` are sweeps, other folders of runs, or runs. `evaluation` names a saved one.
    """
    if not folders:
        raise InputError("sweep_frame needs a folder of runs.")
    paths = [member for folder in folders for member in members(Path(folder).expanduser())]
    pools, failures, _ = _pooled(paths, evaluation)
    for failure in failures:
        logger.warning("%s is left out: %s", failure.name, failure.why)
    return frame(numbers.run_rows(pools))


def _pooled(
    paths: Iterable[Path], saved: str | None
) -> tuple[list[Pool], list[Failure], list[str]]:
    """With the runs that have no result, and the names of those whose code is not known."""
    distinct = {path.resolve(): path for path in paths}.values()
    runs = {at: Stored(Run(at)).verified() for at in distinct if (at / "config.yaml").exists()}
    settings = dict(zip(runs, _settings_with_code(list(runs.values())), strict=True))
    results, failures, undigested = [], [], []
    for path in distinct:
        if path not in runs:
            failures.append(Failure(str(path), record.why_unfinished(path)))
            continue
        if (evaluation := Run(path).evaluation) is None:
            why, seed = record.why_unfinished(path), runs[path].values.get("seed")
            failures.append(Failure(str(path), why, seed, settings[path]))
            continue
        result = _result(runs[path], settings[path], evaluation, saved)
        if result.evaluation["bins"]:
            results.append(result)
            undigested += [str(path)] if runs[path].undigested else []
        else:
            failures.append(Failure(str(path), "it has no environment, and so no success figures"))
    if not results:
        states = "; ".join(f"{failure.name} ({failure.why})" for failure in failures)
        raise InputError(
            f"None of these runs has a result: {states}. Let one finish, or give "
            "`farreach report` a single run to see its latest checkpoint."
        )
    # A seed without a result is still one of its fellows, however those were evaluated.
    for place, failure in enumerate(failures):
        fellows = (at.settings for at in results if settings[Path(at.name)] == failure.settings)
        failures[place] = replace(failure, settings=next(fellows, failure.settings))
    return pools_by_task(results, failures), failures, undigested


def result_of(run: Run, evaluation: Record, saved: str | None = None) -> Result:
    stored = Stored(run)
    return _result(stored, _settings(stored), evaluation, saved)


def _result(run: Stored, settings: dict[str, str], evaluation: Record, saved: str | None) -> Result:
    values = {key: at for key, at in run.values.items() if key != "task.dataset_sha256"}
    if saved is not None:
        other = Stored(evaluations.opened(run.run, saved))
        evaluation, changed = other.run.evaluation or {}, {}
        for key, text in _settings(other).items():
            if keys.within(key, ["evaluation"]):
                changed[key], values[key] = text, other.values[key]
            elif key.startswith(("task.", "inputs/")) and text != settings.get(key):
                changed[f"{key} in {saved}"] = text
        settings = settings | changed
    records = map(json.loads, filter(is_whole, metric_lines(run.run.path)))
    progress = numbers.surviving(list(records), "evaluation")
    return Result(str(run.run.path), evaluation["seed"], settings, evaluation, values, progress)


def csv_files(pools: Sequence[Pool]) -> dict[str, bytes]:
    tables = {
        "summary.csv": numbers.summary_rows(pools),
        "runs.csv": numbers.run_rows(pools),
        "training.csv": numbers.training_rows(pools, lambda one: Run(Path(one.name)).metrics),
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
