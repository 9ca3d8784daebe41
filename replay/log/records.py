"""The durable log: one checksummed record a rollout, named by its ticket."""

import io
import math
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Protocol

import numpy as np

from farreach.core.errors import RunError
from farreach.core.rollout import Rollout
from farreach.core.task import Array, TaskSpec
from farreach.replay.log.picture_changes import from_changes, to_changes
from farreach.replay.store import row_bytes

FORMAT = 2  # 1 differs only in keeping pictures whole
_HEADER_BYTES = 8192  # of all of a record's arrays


class LogError(RunError):
    """The log cannot be read or written. Replacing a shard would not help."""


class Damaged(LogError):
    """A record is not what was written."""


@dataclass(frozen=True, order=True)
class Entry:
    ticket: int
    steps: int
    views: int

    @property
    def name(self) -> str:
        return f"{self.ticket:010d}-{self.steps}-{self.views}"

    @classmethod
    def named(cls, name: str) -> "Entry":
        return cls(*map(int, name.split("-")))


@dataclass(frozen=True)
class Contents:
    entries: Sequence[Entry]  # by ticket
    trimmed: int  # the highest ticket that left with the ring, or -1: gaps up to it are no loss


class LogReader(Protocol):
    def contents(self) -> Contents: ...

    def read(self, entry: Entry) -> bytes: ...


class LogWriter(LogReader, Protocol):
    """One incarnation of one shard. It can be sent to another process."""

    def append(self, entry: Entry, record: bytes) -> None: ...

    def trim(self, entries: Sequence[Entry]) -> None: ...


class Log(LogReader, Protocol):
    """The driver's view. Opening it shuts out every writer of an earlier driver."""

    def admit(self, shard: int, incarnation: int) -> LogWriter:
        """The shard's only writer from now on: no write of an earlier one can land after this."""

    def drop(self, entries: Sequence[Entry]) -> None:
        """Remove damaged records, before any shard is admitted."""


def entry_of(rollout: Rollout) -> Entry:
    return Entry(rollout.ticket, rollout.steps, rollout.views)


def encode(rollout: Rollout) -> bytes:
    """An `.npz` archive, which keeps a CRC-32 of each array."""
    arrays = {name: value for name, value in vars(rollout).items() if value is not None}
    if rollout.observation.dtype == np.uint8:
        arrays |= to_changes(arrays.pop("observation"))
    buffer = io.BytesIO()
    np.savez(buffer, format=FORMAT, **arrays)
    return buffer.getvalue()


def most_bytes(spec: TaskSpec, rows: int) -> int:
    """Of the record of a rollout that takes so many rows of replay."""
    flags = math.prod(spec.observation_shape) // 8 + 1 if spec.pixels else 0  # a bit a word
    return rows * (row_bytes(spec) + flags) + _HEADER_BYTES


def decode(record: bytes, entry: Entry) -> Rollout:
    try:
        arrays = _arrays(record)
        if (version := arrays["format"].item()) not in (1, FORMAT):
            raise LogError(f"The log has format {version}, not {FORMAT}. Upgrade farreach.")
        values: dict[str, Any] = {"achieved": None}
        for name in {field.name for field in fields(Rollout)} & arrays.keys():
            values[name] = arrays[name] if arrays[name].ndim else arrays[name].item()
        if "observation" not in values:
            values["observation"] = from_changes(arrays)
        return Rollout(**values)
    except LogError:
        raise
    except Exception as error:  # by where a bit flips, `zipfile` raises errors of any class
        raise Damaged(
            f"Record {entry.name} of the durable log is damaged ({error}). Restore it from a "
            "copy and resume, or go on without it by `farreach resume --salvage`."
        ) from None


def _arrays(record: bytes) -> dict[str, Array]:
    """Unlike `np.load`, it reads every member to its end, where the checksum is compared."""
    with zipfile.ZipFile(io.BytesIO(record)) as archive:
        members = archive.infolist()
        if len(members) != int.from_bytes(record[-12:-10], "little"):  # as its last lines say
            raise zipfile.BadZipFile("an array is missing")
        return {
            each.filename.removesuffix(".npy"): np.load(
                io.BytesIO(archive.read(each)), allow_pickle=False
            )
            for each in members
        }
