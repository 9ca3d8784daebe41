"""The durable log in Redis: two hashes under the run's id."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from farreach.replay.log.records import Contents, Entry, LogError
from farreach.replay.log.redis_server import Server

# Each script is idempotent, since a retry may repeat one that had landed. KEYS are the owners and
# the records. ARGV starts with a driver's token and generation, and a seat and its incarnation.
#
# A writer is refused only if a later one is known. So one that a promoted replica never heard of
# makes itself known again, and shuts out the earlier ones anew.
#
# A full server refuses a script's first write if that adds data, and none after it. So all but an
# append start by deleting, and a run can be resumed and trimmed on a full server.
_OWNED = """
local generation = tonumber(redis.call('HGET', KEYS[1], 'generation') or 0)
if generation < tonumber(ARGV[2]) then
    local trimmed = redis.call('HGET', KEYS[1], 'trimmed') or -1
    redis.call('DEL', KEYS[1])
    redis.call('HSET', KEYS[1], 'driver', ARGV[1], 'generation', ARGV[2], 'trimmed', trimmed)
elseif redis.call('HGET', KEYS[1], 'driver') ~= ARGV[1] then
    return 0
end
local seated = tonumber(redis.call('HGET', KEYS[1], ARGV[3]) or -1)
if seated > tonumber(ARGV[4]) then return 0 end
if seated < tonumber(ARGV[4]) then
    redis.call('HDEL', KEYS[1], ARGV[3])
    redis.call('HSET', KEYS[1], ARGV[3], ARGV[4])
end
{}
return 1
"""
_SEAT = _OWNED.format("")
_APPEND = _OWNED.format("redis.call('HSET', KEYS[2], ARGV[5], ARGV[6])")
_REMOVE = _OWNED.format("""
for i = 6, #ARGV do redis.call('HDEL', KEYS[2], ARGV[i]) end
if tonumber(ARGV[5]) > tonumber(redis.call('HGET', KEYS[1], 'trimmed')) then
    redis.call('HSET', KEYS[1], 'trimmed', ARGV[5])
end
""")


@dataclass(frozen=True)
class RedisLog:
    """Without a claim it can only be read."""

    server: Server
    run_id: str
    token: str = ""  # the driver's, which is random
    generation: int = 0
    seat: str = "coordinator"
    incarnation: int = 0

    @property
    def keys(self) -> tuple[str, str]:
        return f"farreach:{{{self.run_id}}}:owners", f"farreach:{{{self.run_id}}}:records"

    @property
    def how_to_free(self) -> str:
        return f"To free it, run there: {shlex.join(['redis-cli', 'unlink', *self.keys])}"

    def claimant(self) -> tuple[str | None, int]:
        """The token and the generation of the latest driver."""
        token, generation = self.server.run(lambda r: r.hmget(self.keys[0], "driver", "generation"))
        return token and token.decode(), int(generation or 0)

    def claim(self, token: str, generation: int) -> "RedisLog":
        return replace(self, token=token, generation=generation)._seated()

    def admit(self, shard: int, incarnation: int) -> "RedisLog":
        return replace(self, seat=f"shard-{shard}", incarnation=incarnation)._seated()

    def contents(self) -> Contents:
        owners, records = self.keys
        names = self.server.run(lambda r: r.hkeys(records))
        trimmed = self.server.run(lambda r: r.hget(owners, "trimmed"))
        return Contents(sorted(Entry.named(name.decode()) for name in names), int(trimmed or -1))

    def size(self) -> int:
        """The bytes of its records."""
        names = [entry.name for entry in self.contents().entries]
        sizes = self.server.run(lambda r: [r.hstrlen(self.keys[1], name) for name in names])
        return int(sum(sizes))

    def read(self, entry: Entry) -> bytes:
        return self.server.run(lambda r: r.hget(self.keys[1], entry.name)) or b""

    def append(self, entry: Entry, record: bytes) -> None:
        self._script(_APPEND, entry.name, record)

    def trim(self, entries: Sequence[Entry]) -> None:
        self._script(_REMOVE, max(entries).ticket, *(entry.name for entry in entries))

    def drop(self, entries: Sequence[Entry]) -> None:
        self._script(_REMOVE, -1, *(entry.name for entry in entries))

    def discard(self) -> None:
        self.server.run(lambda r: r.unlink(*self.keys))

    def _seated(self) -> "RedisLog":
        self._script(_SEAT)
        return self

    def _script(self, script: str, *arguments: Any) -> None:
        writer: list[Any] = [self.token, self.generation, self.seat, self.incarnation]
        if not self.server.run(lambda r: r.eval(script, 2, *self.keys, *writer, *arguments)):
            raise LogError(
                f"{self.server} no longer knows this {self.seat} as the run's: another has taken "
                "its place."
            )
