"""The durable log as files in the run directory."""

import re
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from farreach.core.staging import Stage
from farreach.replay.log.records import Contents, Entry, LogError

RECORD = re.compile(r"\d+-\d+-\d+\.npz")


@dataclass(frozen=True)
class FileLog:
    """A record a file, and for each shard a mark of how far it has trimmed."""

    folder: Path
    stage: Stage  # the driver's; its shards' stages lie inside, and are revoked with it
    shard: int | None = None

    def admit(self, shard: int, incarnation: int) -> "FileLog":
        with self._explained():
            self.folder.mkdir(exist_ok=True)
            for earlier in self.stage.folder.glob(f"shard-{shard}.*"):
                Stage(earlier).revoke()
            stage = Stage(self.stage.folder / f"shard-{shard}.{incarnation}")
            stage.folder.mkdir()
        return FileLog(self.folder, stage, shard)

    def contents(self) -> Contents:
        with self._explained():
            self.stage.folder.stat()  # the first thing that a shard on another node tries
            records = (path for path in self.folder.glob("*") if RECORD.fullmatch(path.name))
            entries = sorted(Entry.named(path.stem) for path in records)
            marks = [_marked(path) for path in self.folder.glob("trimmed-*")]
        return Contents(entries, max(marks, default=-1))

    def read(self, entry: Entry) -> bytes:
        with self._explained():
            return (self.folder / f"{entry.name}.npz").read_bytes()

    def append(self, entry: Entry, record: bytes) -> None:
        with self._explained():
            self.stage.write(self.folder / f"{entry.name}.npz", record)

    def trim(self, entries: Sequence[Entry]) -> None:
        mark = self.folder / f"trimmed-{self.shard}"
        with self._explained():
            earlier = _marked(mark) if mark.exists() else -1
            self.stage.write(mark, str(max(earlier, max(entries).ticket)).encode())
        self.drop(entries)

    def drop(self, entries: Sequence[Entry]) -> None:
        with self._explained():
            for entry in entries:
                if (path := self.folder / f"{entry.name}.npz").exists():
                    self.stage.remove(path)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            if not self.stage.folder.is_dir():
                raise LogError(
                    f"A process on {socket.gethostname()} has no hold on {self.folder.parent}. "
                    "Either another has taken its place, or its node does not mount that "
                    "directory: mount it on every node, or set replay.redis_url."
                ) from None
            reason = getattr(error, "strerror", error)
            raise LogError(
                f"Cannot use the durable log in {self.folder}: {reason}. "
                "What was acknowledged is kept: mend that, then resume the run."
            ) from None


def log_files(folder: Path) -> list[Path]:
    """Its records and marks, and nothing else that lies there."""
    records = [path for path in folder.glob("*") if RECORD.fullmatch(path.name)]
    return [*records, *folder.glob("trimmed-*")]


def _marked(path: Path) -> int:
    """A damaged mark excuses no gap, so what it trimmed counts as lost."""
    mark = path.read_bytes()
    return int(mark) if mark.isdigit() else -1
