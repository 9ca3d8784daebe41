"""The durable log: one checksummed record a rollout, named by its ticket."""

import io
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Protocol

import numpy as np

from farreach.core.errors import RunError
from farreach.core.rollout import Rollout
from farreach.replay.log.picture_changes import from_changes, to_changes

FORMAT = 2  # 1 differs only in keeping pictures whole


class LogError(RunError):
    """The log cannot be read or written. Replacing a shard would not help."""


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


def decode(record: bytes, entry: Entry) -> Rollout:
    try:
        with np.load(io.BytesIO(record), allow_pickle=False) as archive:
            if (version := archive["format"].item()) not in (1, FORMAT):
                raise LogError(f"The log has format {version}, not {FORMAT}. Upgrade farreach.")
            values: dict[str, Any] = {"achieved": None}
            for name in {field.name for field in fields(Rollout)} & set(archive):
                array = archive[name]
                values[name] = array if array.ndim else array.item()
            if "observation" not in values:
                values["observation"] = from_changes(archive)
            return Rollout(**values)
    except (zipfile.BadZipFile, ValueError, KeyError, TypeError, EOFError, OSError) as error:
        raise LogError(
            f"Record {entry.name} of the durable log is damaged ({error}). "
            "Restore it from a copy, then resume."
        ) from None
