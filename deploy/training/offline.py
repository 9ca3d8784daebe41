"""A run on a data set: the checks before it, and the data's way into the durable log.

Shards fill themselves from the log, as they do after any crash. So only the driver reads the file.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from farreach.config.dataset import Dataset
from farreach.config.experiment import Experiment
from farreach.core.errors import InputError
from farreach.core.task import Task, TaskSpec
from farreach.replay.datasets.columns import Unusable
from farreach.replay.datasets.fit import implied_spec, require_fit
from farreach.replay.datasets.soundness import require_episodes, require_floor
from farreach.replay.datasets.survey import Survey, rollouts, survey
from farreach.replay.log.records import Log, encode, entry_of
from farreach.replay.shard import shard_of
from farreach.rundir import checkpoints

logger = logging.getLogger(__name__)

UNSCORED: dict[str, Any] = {"bins": [], "episodes": 0} | dict.fromkeys(
    ("unit", "train_radius", "eta")
)
"""The measures of a run without an environment."""


def inspect(
    experiment: Experiment, dataset: Dataset, task: Task | None, begun: bool
) -> tuple[Survey, TaskSpec]:
    """Refuses data that the task, the method or replay cannot take.

    A run that has `begun` reads the file as it did.
    """
    config = experiment.config
    spec = task.spec if task else None
    if dataset.online and not task:
        raise InputError("task.online needs an environment to collect in. Choose another task.")
    if spec and spec.domains > 1:
        raise InputError(
            f"task.dataset does not say which of this task's {spec.domains} training domains an "
            "episode was seen in. Give the task one, or use the preset `dataset`."
        )
    if experiment.method.collection(config.agent).true_state:
        raise InputError(
            f"{config.method} learns from the simulator's true state, which task.dataset does not "
            "hold. `farreach list` shows the other methods."
        )
    dataset.verify()
    known = experiment.interface if begun else None
    recut = not known or known.recut
    found = _surveyed(dataset.path, dataset.sha256, not recut)
    with _named(dataset):
        spec = spec or implied_spec(found, known)
        fails = spec.fails if dataset.online else found.fails  # actors build the task's policy
        spec = replace(spec, interface=replace(spec.interface, recut=recut), fails=fails)
        require_fit(found, spec)
        rows, shards = found.stored_rows(slice(None)), config.replay.shards
        if dataset.online:  # its shards are rings of one size
            rows = shards * fullest_shard(found, shards)
        if rows > config.replay.capacity:
            raise Unusable(
                f"takes {rows:,} rows of replay, and replay.capacity is "
                f"{config.replay.capacity:,}. Set replay.capacity={rows}, or use fewer episodes"
            )
    return found, spec


def require_sound(dataset: Dataset, found: Survey, task: Task | None) -> None:
    with _named(dataset):
        require_episodes(found)
        if task:
            require_floor(found, task)


def as_trained(spec: TaskSpec, run: Path) -> TaskSpec:
    """With the bounds of actions that a run's weights and log are in, whatever is derived today."""
    if not (checkpoint := checkpoints.newest(run)):
        return spec
    own = checkpoint.spec
    return replace(
        spec, action_size=own.action_size, action_low=own.action_low, action_high=own.action_high
    )


@contextmanager
def _named(dataset: Dataset) -> Iterator[None]:
    try:
        yield
    except Unusable as fault:
        raise InputError(f"task.dataset {str(dataset.path)!r} {fault}.") from None


@lru_cache(maxsize=8)  # the cells of a sweep share their files
def _surveyed(path: Path, sha256: str, by_marks: bool) -> Survey:
    return survey(path, by_marks)


def fullest_shard(found: Survey, shards: int) -> int:
    """The rows that it holds."""
    rows = [0] * shards
    for ticket, piece in enumerate(found.pieces):
        rows[shard_of(ticket, shards)] += found.stored_rows(piece)
    return max(rows)


def fill_log(log: Log, dataset: Dataset, found: Survey, spec: TaskSpec, saved: bool) -> None:
    """Write what the log lacks. With no checkpoint `saved` to give its units, that is all.

    In an online run the task gives the units, and what has left the ring is not brought back.
    """
    logger.info("Data: %s steps in %s episodes.", f"{found.steps:,}", f"{found.episodes:,}")
    if found.unmarked:
        logger.info("%s of them end at a reset that the file does not mark.", f"{found.unmarked:,}")
    contents = log.contents()
    held = {entry.ticket for entry in contents.entries if saved or dataset.online}
    gone = contents.trimmed if dataset.online else -1
    if lacking := set(range(gone + 1, len(found.pieces))) - held:
        writer = log.admit(-1, 0)  # a seat of its own, since shards may be at work
        for rollout in rollouts(dataset.path, found, spec):
            if rollout.ticket in lacking:
                writer.append(entry_of(rollout), encode(rollout))
