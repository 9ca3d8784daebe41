"""Reads a Minari data set, in any of the library's storages.

Minari gives whole episodes, slowly, and a survey reads each array several times. So the episodes
are laid end to end once, in temporary files that have no name and end with the process.
"""

import math
import os
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from farreach.core import extras
from farreach.core.errors import InputError
from farreach.core.task import Array
from farreach.replay.datasets.columns import Unusable

KIND = "a Minari data set"
# The library checks what it reads with `assert`.
DAMAGE = (AssertionError, LookupError, RuntimeError, TypeError, ValueError)
_EPISODES = 256  # read with one opening of the storage, whose caches grow with each


class _Spool:
    """The rows of one array."""

    def __init__(self, first: Array) -> None:
        self.row, self.dtype, self.rows = first.shape[1:], first.dtype, 0
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, rows: Array) -> None:
        try:
            self._file.write(rows.astype(self.dtype).tobytes())
            self._file.flush()
        except OSError as error:
            raise Unusable(
                f"cannot be unpacked in {tempfile.gettempdir()}: {error.strerror}. Set TMPDIR to "
                "a folder with room for it"
            ) from None
        self.rows += len(rows)

    def read(self, first: int, count: int) -> Array:
        size = math.prod(self.row) * self.dtype.itemsize
        content = os.pread(self._file.fileno(), count * size, first * size)
        return np.frombuffer(content, self.dtype).reshape(count, *self.row)


@dataclass
class _Column:
    spool: _Spool
    done: int = 0

    def __post_init__(self) -> None:
        self.shape, self.dtype = (self.spool.rows, *self.spool.row), self.spool.dtype

    def take(self, count: int) -> Array:
        self.done += count
        return self.spool.read(self.done - count, count)


@contextmanager
def columns(path: Path) -> Iterator[dict[str, _Column]]:
    extras.require("minari", f"task.dataset {str(path)!r}")
    data = path / "data" if (path / "data").is_dir() else path
    changed = max(each.stat().st_ctime_ns for each in (data, *data.rglob("*")))
    yield {name: _Column(spool) for name, spool in _unpacked(data, changed).items()}


@lru_cache(maxsize=1)
def _unpacked(data: Path, changed: int) -> dict[str, _Spool]:
    spools: dict[str, _Spool] = {}
    for episode in _episodes(data):
        for name, rows in _rows(episode).items():
            if name not in spools:
                spools[name] = _Spool(rows)
            if rows.shape[1:] != spools[name].row:
                raise Unusable(
                    f"has `{name}` with rows of shape {rows.shape[1:]} in episode {episode['id']}, "
                    f"and of {spools[name].row} before. Drop that episode"
                )
            spools[name].append(rows)
    if not spools:
        raise Unusable("has no episodes. Give one that has")
    return spools


def _episodes(data: Path) -> Iterator[Mapping[str, Any]]:
    from minari.dataset.minari_storage import MinariStorage

    if not {"observation_space", "action_space"} <= MinariStorage.read_raw_metadata(data).keys():
        raise Unusable(
            "does not record its spaces, and Minari would run the code that it names to find them. "
            "Write it again with today's Minari"
        )
    try:
        storage = MinariStorage.read(data)
    except ImportError as error:  # of the storage's own library
        raise InputError(f"task.dataset {str(data)!r} cannot be read: {error}.") from None
    count = storage.total_episodes
    for first in range(0, count, _EPISODES):
        yield from storage.get_episodes(range(first, min(first + _EPISODES, count)))


def _rows(episode: Mapping[str, Any]) -> dict[str, Array]:
    """A row for each state. A step's reward and its ending go with the state that it led to."""
    seen, number = episode["observations"], episode["id"]
    states = {"observations": seen}
    if isinstance(seen, Mapping) and "observation" in seen:
        states = {"observations": seen["observation"]}
        states |= {"achieved_goals": seen["achieved_goal"]} if "achieved_goal" in seen else {}
        if others := seen.keys() - {"observation", "achieved_goal", "desired_goal"}:
            raise Unusable(f"has `{min(others)}` in its observations. Join it to `observation`")
    steps, actions = len(episode["rewards"]), episode["actions"]
    for name, values in (states | {"actions": actions}).items():
        if not isinstance(values, np.ndarray) or values.dtype.kind not in "biuf":
            raise Unusable(
                f"has `{name}` that are not one array of numbers. Observations may also be a Dict "
                "with one as `observation` and one as `achieved_goal`. Flatten the others"
            )
        if len(values) != steps + (name != "actions"):
            raise Unusable(
                f"has {len(values):,} `{name}` for the {steps:,} steps of episode {number}. Mend "
                "or drop that episode"
            )
    last, rewards = np.arange(steps + 1) == steps, np.asarray(episode["rewards"], float)
    terminated = bool(np.any(episode["terminations"][-1:]))
    return states | {
        "actions": np.concatenate([actions, np.zeros((1, *actions.shape[1:]), actions.dtype)]),
        "rewards": np.concatenate([rewards[:1] if steps else [0.0], rewards]),
        "terminals": last & terminated,
        "timeouts": last & (not terminated),
        "valids": ~last,
    }
