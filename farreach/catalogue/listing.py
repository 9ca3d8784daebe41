"""Finds the runs under a folder, and describes each from its small files, running no code."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from statistics import fmean
from typing import Any

from safetensors import SafetensorError, safe_open

from farreach.core.errors import InputError
from farreach.rundir import checkpoints, lease, manifest, record
from farreach.rundir.run import read_record

_MARKS = {manifest.NAME, record.NAME}
_BESIDE_CONFIG = {"metrics.jsonl", "evaluation.json"}
# Parsing a config would take ten times as long as all the rest.
_CONFIG_LINES = (b"\nmethod: ", b"\ntask:", b"\nagent:")


class State(StrEnum):
    FINISHED = "finished"
    RUNNING = "running"
    STOPPED = "stopped"
    FAILED = "failed"
    DAMAGED = "damaged"


@dataclass
class Listed:
    path: Path
    state: State = State.STOPPED
    task: str | None = None
    method: str | None = None
    seed: int | None = None
    figure: str | None = None  # what `value` is
    value: float | None = None
    bytes: int = 0  # on disk; a log in Redis does not count
    modified: float = 0.0  # when it last trained, in seconds since 1970
    problem: str | None = None


def list_runs(folder: Path) -> list[Listed]:
    """Oldest first. The folder may itself be a run."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the one that holds the runs.")
    return sorted(map(describe, _found(folder)), key=lambda run: (run.modified, str(run.path)))


def describe(path: Path) -> Listed:
    run = Listed(path, bytes=_size(path))
    for dated in (path, path / "metrics.jsonl"):
        with suppress(OSError):
            run.modified = dated.stat().st_mtime
    try:
        _read(run)
    except InputError as error:
        run.state, run.problem = State.DAMAGED, str(error).replace(f"{path}{os.sep}", "")
    except OSError as error:
        name = Path(error.filename or path).name
        run.state, run.problem = State.DAMAGED, f"Cannot read {name}: {error.strerror}."
    except (LookupError, TypeError, ValueError, AttributeError):
        run.state, run.problem = State.DAMAGED, "run.json or evaluation.json has a damaged field."
    if lease.is_held(path):  # its driver may be between two files
        run.state, run.problem = State.RUNNING, None
    return run


def _found(folder: Path, top: bool = True) -> Iterator[Path]:
    """Links are not followed, so nothing outside the folder is ever listed or cleaned."""
    try:
        with os.scandir(folder) as listing:
            entries = list(listing)
    except OSError as error:
        if top:
            raise InputError(f"Cannot read {folder}: {error.strerror}.") from None
        yield folder  # to be marked as unreadable
        return
    names = {entry.name for entry in entries}
    if names & _MARKS or ("config.yaml" in names and names & _BESIDE_CONFIG):
        yield folder
        return
    for entry in entries:
        if entry.is_dir(follow_symlinks=False) and not entry.name.startswith("."):
            yield from _found(folder / entry.name, top=False)


def _size(folder: Path | str) -> int:
    total = 0
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            try:
                inner = entry.is_dir(follow_symlinks=False)
                total += _size(entry.path) if inner else entry.stat(follow_symlinks=False).st_size
            except OSError:  # as when a live run has just trimmed it
                continue
    return total


def _read(run: Listed) -> None:
    path = run.path
    if error := record.read(path).error:
        run.state, run.problem = State.FAILED, str(error)
    if not (about := manifest.read(path)):
        if (path / "config.yaml").exists():
            raise InputError(f"{manifest.NAME} is missing.")
        return  # a sweep's cell that has not begun
    identity = about["identity"]
    run.task, run.seed = str(identity["task.name"]), int(identity["seed"])
    run.method = str(identity["method"]).partition(" in a file")[0]
    config = b"\n" + (path / "config.yaml").read_bytes()
    if not (config.endswith(b"\n") and all(line in config for line in _CONFIG_LINES)):
        raise InputError("config.yaml is damaged.")
    if (result := path / "evaluation.json").exists():
        evaluation = read_record(result.read_bytes(), result)
        run.figure, run.value = _headline(evaluation)
        weights = checkpoints.path_of(path, evaluation["updates"])
        try:
            with safe_open(weights, "numpy"):  # compares the header with the file's length
                run.state, run.problem = State.FINISHED, None
        except (SafetensorError, OSError):
            raise InputError(f"{weights} is missing or damaged.") from None


def _headline(evaluation: Mapping[str, Any]) -> tuple[str | None, float | None]:
    """The figure that a task is judged by, in held-out domains if it has any."""
    if not (bins := [each for each in evaluation["bins"] if each["episodes"]]):
        return None, None
    farthest, unit = bins[-1], evaluation["unit"]
    where = "" if (split := farthest["split"]) == "train" else f", {split}"
    if evaluation["train_radius"] is None:
        if "success" in evaluation and not where:
            return "success", float(evaluation["success"])
        domains = evaluation.get("domains", [{**evaluation, "split": split}])
        if errors := [at["error"] for at in domains if at["split"] == split and "error" in at]:
            return f"error in {unit}{where}", fmean(errors)
    span = f"{farthest['low']:.4g}-{farthest['high']:.4g}"
    return f"success at {span} {unit}{where}", float(farthest["success"])
