"""Checkpoints: one safetensors file each, with a checksum, and nothing pickled."""

import hashlib
import json
import logging
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from farreach.core.errors import InputError
from farreach.core.policy import LearnerState
from farreach.core.staging import Stage
from farreach.core.task import Array, TaskSpec
from farreach.rundir.migration import from_format_1
from farreach.rundir.run import read_record

logger = logging.getLogger(__name__)

FORMAT = 2
_DAMAGE = (safetensors.SafetensorError, KeyError, OSError)


@dataclass(frozen=True)
class Checkpoint:
    """It describes its own policy, so that loading one needs no simulator."""

    method: str
    agent: Mapping[str, Any]
    spec: TaskSpec
    learner: LearnerState
    tally: Mapping[str, Any]  # the coordinator's counters
    logged: list[int]  # the tickets that the durable log held
    format: int = FORMAT  # in which it was stored, which tells how to read `agent`
    logged_steps: Sequence[int] = ()  # of each of `logged`; 0.1.0 did not keep them


def save(checkpoint: Checkpoint, run: Path, stage: Stage, keep: int) -> None:
    path = path_of(run, checkpoint.learner.updates)
    path.parent.mkdir(exist_ok=True)
    stage.write(path, encode(checkpoint))
    prune(run, stage, checkpoint.learner.updates, keep)


def encode(checkpoint: Checkpoint) -> bytes:
    learner = checkpoint.learner
    record = vars(checkpoint) | {"spec": asdict(checkpoint.spec), "learner": learner.updates}
    arrays = {f"method.{name}": values for name, values in learner.tensors.items()}
    if learner.goals is not None:
        arrays["goals"] = np.ascontiguousarray(learner.goals)
    arrays["record"] = np.frombuffer(json.dumps(record | {"format": FORMAT}).encode(), np.uint8)
    arrays["checksum"] = np.array([_checksum(arrays)])
    return safetensors.numpy.save(arrays)


def decode(content: bytes, origin: Path) -> Checkpoint:
    try:
        return _read(origin, content)
    except _DAMAGE:
        raise InputError(f"{origin} is damaged, or is no checkpoint of farreach's.") from None


def prune(run: Path, stage: Stage, updates: int, keep: int | None = None) -> None:
    """One that is named as newer than `updates` is unsound, or the run would have resumed there."""
    sound = [each for each in paths(run) if each <= path_of(run, updates)]
    for stale in set(paths(run)) - set(sound[:keep]):
        stage.remove(stale)


def path_of(run: Path, updates: int) -> Path:
    return run / "checkpoints" / f"{updates:010d}.safetensors"


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def at(run: Path, updates: int, sha256: str | None = None) -> Checkpoint | None:
    """None unless it is there and whole, and has this digest."""
    path = path_of(run, updates)
    with suppress(*_DAMAGE):
        if sha256 in (None, digest(path)) and (found := _read(path)).learner.updates == updates:
            return found
    return None


def newest(run: Path, below: int | None = None) -> Checkpoint | None:
    """The newest that is whole, of those with fewer updates than `below`; None if there is none."""
    for path in paths(run):
        try:
            if below is None or path < path_of(run, below):
                return _read(path)
        except _DAMAGE as error:
            logger.warning("Checkpoint %s is damaged (%s); trying the one before.", path, error)
    return None


def require_newest(run: Path) -> Checkpoint:
    if checkpoint := newest(run):
        return checkpoint
    if any_saved(run):
        raise InputError(
            f"Every checkpoint in {run / 'checkpoints'} is damaged. Restore one, or train the "
            "weights again with `farreach resume --salvage`."
        )
    raise InputError(f"{run} has no checkpoint yet. Let it train, or `farreach resume` it.")


def any_saved(run: Path) -> bool:
    return bool(paths(run))


def stored_spec(run: Path) -> TaskSpec | None:
    """The task's spec, without reading any weights; None if no checkpoint can tell."""
    for path in paths(run):
        with suppress(safetensors.SafetensorError, InputError, OSError, KeyError, TypeError):
            with safetensors.safe_open(path, "numpy") as file:
                record = read_record(file.get_tensor("record").tobytes(), path, FORMAT)
            return TaskSpec.from_json(record["spec"])
    return None


def paths(run: Path) -> list[Path]:
    return sorted(run.glob("checkpoints/[0-9]*.safetensors"), reverse=True)


def _checksum(arrays: Mapping[str, Array]) -> int:
    total = 0
    for name, values in sorted(arrays.items()):
        label = f"{name} {values.dtype} {values.shape}".encode()
        total = zlib.crc32(values.tobytes(), zlib.crc32(label, total))
    return total


def _read(path: Path, content: bytes | None = None) -> Checkpoint:
    arrays = safetensors.numpy.load(path.read_bytes() if content is None else content)
    if arrays.pop("checksum")[0] != _checksum(arrays):
        raise safetensors.SafetensorError("wrong checksum")
    record = read_record(arrays.pop("record").tobytes(), path, FORMAT)
    goals = arrays.pop("goals", None)
    tensors = {name.removeprefix("method."): values for name, values in arrays.items()}
    if record["format"] == 1:
        tensors = from_format_1(tensors)
    return Checkpoint(
        method=record["method"],
        agent=record["agent"],
        spec=TaskSpec.from_json(record["spec"]),
        learner=LearnerState(record["learner"], tensors, goals),
        tally=record["tally"],
        logged=record["logged"],
        format=record["format"],
        logged_steps=record.get("logged_steps", ()),
    )
