"""The durable log in Redis: two hashes under the run's id."""

import shlex
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import redis

from farreach.core.errors import InputError
from farreach.core.redis_url import PASSWORD_VARIABLE, without_password
from farreach.replay.log.records import Contents, Entry, LogError

# Each script is idempotent, since a retry may repeat one that had landed. KEYS are the owners and
# the records; ARGV starts with a field of the owners and the token that it must hold.
_CLAIM = """
if redis.call('HGET', KEYS[1], ARGV[1]) == ARGV[2] then return 1 end
if tonumber(redis.call('HGET', KEYS[1], 'generation') or 0) >= tonumber(ARGV[3]) then return 0 end
local trimmed = redis.call('HGET', KEYS[1], 'trimmed') or -1
redis.call('DEL', KEYS[1])
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2], 'generation', ARGV[3], 'trimmed', trimmed)
return 1
"""
_OWNED = "if redis.call('HGET', KEYS[1], ARGV[1]) ~= ARGV[2] then return 0 end\n{}\nreturn 1"
_ADMIT = _OWNED.format("redis.call('HSET', KEYS[1], ARGV[3], ARGV[4])")
_APPEND = _OWNED.format("redis.call('HSET', KEYS[2], ARGV[3], ARGV[4])")
_TRIM = _OWNED.format("""
if tonumber(ARGV[3]) > tonumber(redis.call('HGET', KEYS[1], 'trimmed')) then
    redis.call('HSET', KEYS[1], 'trimmed', ARGV[3])
end
for i = 4, #ARGV do redis.call('HDEL', KEYS[2], ARGV[i]) end
""")


@dataclass(frozen=True)
class Server:
    url: str = field(repr=False)
    password: str | None = field(repr=False)  # one in the URL comes first
    patience: float  # seconds for which it may be away

    def __str__(self) -> str:
        return f"Redis at {without_password(self.url)}"

    def check(self) -> None:
        """Refuse a server that is out of reach, or that would drop the log to make room."""
        try:
            memory = replace(self, patience=min(self.patience, 10)).run(lambda r: r.info("memory"))
        except LogError as error:
            raise InputError(str(error)) from None
        # The log's keys never expire, so the `volatile-` policies leave them alone.
        if (policy := memory.get("maxmemory_policy", "")).startswith("allkeys"):
            raise InputError(
                f"{self} evicts keys (maxmemory-policy {policy}), which would lose episodes. "
                "Set its maxmemory-policy to noeviction."
            )

    def claim(self, run_id: str, generation: int) -> "RedisLog":
        log = RedisLog(self, run_id, uuid.uuid4().hex)
        log.script(_CLAIM, generation)
        return log

    def how_to_free(self, run_id: str) -> str:
        command = shlex.join(["redis-cli", "unlink", *_keys(run_id)])
        return f"{self} keeps the run's log, for resuming. To free it, run there: {command}"

    def discard(self, run_id: str) -> None:
        self.run(lambda r: r.unlink(*_keys(run_id)))

    def run(self, command: Callable[[redis.Redis], Any]) -> Any:
        deadline = time.monotonic() + self.patience
        while True:
            try:
                return command(_connect(self))
            except redis.AuthenticationError:
                raise LogError(
                    f"{self} refused the password. Give the right one in {PASSWORD_VARIABLE}."
                ) from None
            except (redis.ConnectionError, redis.TimeoutError) as error:
                if time.monotonic() > deadline:
                    raise LogError(
                        f"{self} gave no answer for {self.patience:g} s ({error}). "
                        "Start or resume the run when it is back."
                    ) from None
                time.sleep(0.2)
            except redis.OutOfMemoryError:
                raise LogError(
                    f"{self} is full. Raise its maxmemory, or unlink the keys farreach:{{ID}}:* "
                    "of finished runs, whose run.json has the ID. Then resume the run."
                ) from None
            except (redis.RedisError, TypeError, ValueError, OSError) as error:
                raise LogError(f"{self} cannot be used: {error} Mend that, and resume.") from None


def _keys(run_id: str) -> tuple[str, str]:
    return f"farreach:{{{run_id}}}:owners", f"farreach:{{{run_id}}}:records"


@cache
def _connect(server: Server) -> redis.Redis:
    limit = min(server.patience, 10)
    return redis.Redis.from_url(
        server.url, password=server.password, socket_timeout=limit, socket_connect_timeout=limit
    )


@dataclass(frozen=True)
class RedisLog:
    server: Server
    run_id: str
    token: str  # the driver's is random, and its shards' extend it
    role: str = "driver"

    def admit(self, shard: int, incarnation: int) -> "RedisLog":
        writer = replace(self, role=f"shard-{shard}", token=f"{self.token}.{incarnation}")
        self.script(_ADMIT, writer.role, writer.token)
        return writer

    def contents(self) -> Contents:
        owners, records = _keys(self.run_id)
        names = self.server.run(lambda r: r.hkeys(records))
        trimmed = self.server.run(lambda r: r.hget(owners, "trimmed"))
        return Contents(sorted(Entry.named(name.decode()) for name in names), int(trimmed or -1))

    def read(self, entry: Entry) -> bytes:
        return self.server.run(lambda r: r.hget(_keys(self.run_id)[1], entry.name)) or b""

    def append(self, entry: Entry, record: bytes) -> None:
        self.script(_APPEND, entry.name, record)

    def trim(self, entries: Sequence[Entry]) -> None:
        self.script(_TRIM, max(entries).ticket, *(entry.name for entry in entries))

    def script(self, script: str, *arguments: Any) -> None:
        given = (*_keys(self.run_id), self.role, self.token, *arguments)
        if not self.server.run(lambda r: r.eval(script, 2, *given)):
            raise LogError(
                f"{self.server} no longer knows this {self.role} as the run's. Either another "
                "has taken its place, or Redis restarted without its data: turn on `appendonly`."
            )
