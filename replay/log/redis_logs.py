"""One durable log over several Redis servers, each of which keeps a part of the records."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from farreach.replay.log.records import Contents, Entry
from farreach.replay.log.redis_log import RedisLog
from farreach.replay.log.redis_server import Server


@dataclass(frozen=True)
class RedisLogs:
    """A record goes to the server of its ticket, and is then read from wherever it is found.

    So servers may be added or reordered between two drivers. Each fences its writers by itself.
    """

    parts: Sequence[RedisLog]
    _strays: dict[Entry, int] = field(default_factory=dict)  # those that are not on their server

    @classmethod
    def on(cls, servers: Sequence[Server], run_id: str) -> "RedisLogs":
        return cls([RedisLog(server, run_id) for server in servers])

    def __str__(self) -> str:
        return " and ".join(str(part.server) for part in self.parts)

    @property
    def run_id(self) -> str:
        return self.parts[0].run_id

    @property
    def how_to_free(self) -> str:
        return self.parts[0].how_to_free.replace(
            "there", "on each" if self.parts[1:] else "there", 1
        )

    def claimant(self) -> tuple[str | None, int]:
        """The latest driver, which may have died before it had claimed them all."""
        return max((part.claimant() for part in self.parts), key=lambda claim: claim[1])

    def claim(self, token: str, generation: int) -> "RedisLogs":
        return RedisLogs([part.claim(token, generation) for part in self.parts])

    def admit(self, shard: int, incarnation: int) -> "RedisLogs":
        return RedisLogs([part.admit(shard, incarnation) for part in self.parts])

    def contents(self) -> Contents:
        each = [part.contents() for part in self.parts]
        places = {entry: at for at, found in enumerate(each) for entry in found.entries}
        self._strays.clear()
        self._strays.update({entry: at for entry, at in places.items() if at != self._place(entry)})
        return Contents(sorted(places), max(found.trimmed for found in each))

    def size(self) -> int:
        return sum(part.size() for part in self.parts)

    def read(self, entry: Entry) -> bytes:
        return self.parts[self._place(entry)].read(entry)

    def append(self, entry: Entry, record: bytes) -> None:
        self.parts[self._place(entry)].append(entry, record)

    def trim(self, entries: Sequence[Entry]) -> None:
        for at, own in self._by_place(entries).items():
            self.parts[at].trim(own)

    def drop(self, entries: Sequence[Entry]) -> None:
        for at, own in self._by_place(entries).items():
            self.parts[at].drop(own)

    def discard(self) -> None:
        for part in self.parts:
            part.discard()

    def _place(self, entry: Entry) -> int:
        return self._strays.get(entry, entry.ticket % len(self.parts))

    def _by_place(self, entries: Sequence[Entry]) -> dict[int, list[Entry]]:
        places: dict[int, list[Entry]] = {}
        for entry in entries:
            places.setdefault(self._place(entry), []).append(entry)
        return places
