"""A Redis server: whether it is fit to hold a log, and commands that outlast its absence."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import redis

from farreach.core.errors import InputError
from farreach.core.redis_url import PASSWORD_VARIABLE, without_password
from farreach.replay.log.records import LogError

_USUAL_LIMIT = 512 * 2**20  # of proto-max-bulk-len, for a server that denies CONFIG
_AWAY = (
    *(redis.ConnectionError, redis.TimeoutError),
    *(redis.ReadOnlyError, redis.exceptions.MasterDownError),
)
# Before Redis 7, a script's error has the command's inside it. The client has no NOREPLICAS class.
_FAILING_OVER = re.compile(r"READONLY|NOREPLICAS|UNBLOCKED")
_VOUCH = "set replay.redis_durable=true"


@dataclass(frozen=True)
class Server:
    url: str = field(repr=False)
    password: str | None = field(repr=False)  # one in the URL comes first
    patience: float  # seconds for which it may be away

    def __str__(self) -> str:
        return f"Redis at {without_password(self.url)}"

    def doubts(self, record_bytes: int, vouched: bool) -> list[str]:
        """Why it may not keep a log. Refuses one that is out of reach, or that is sure not to."""
        info = self._ask(lambda r: r.info("memory") | r.info("persistence"))
        # The log's keys never expire, so the `volatile-` policies leave them alone.
        if (policy := info.get("maxmemory_policy", "")).startswith("allkeys"):
            raise InputError(
                f"{self} evicts keys (maxmemory-policy {policy}), which would lose episodes. "
                "Set its maxmemory-policy to noeviction."
            )
        doubts = []
        if not vouched and "aof_enabled" not in info:
            doubts.append(
                f"{self} denies INFO, so it is not known whether it keeps its data. If it survives "
                f"a restart and evicts no keys, {_VOUCH}."
            )
        elif not vouched and not info["aof_enabled"]:
            doubts.append(
                f"{self} has no append-only file, so a restart would lose episodes. Turn on its "
                f"`appendonly`; or if it keeps them another way, as on replicas, {_VOUCH}."
            )
        limits = {"proto-max-bulk-len": _USUAL_LIMIT}
        for name in ("proto-max-bulk-len", "client-query-buffer-limit"):
            limits |= self._ask(lambda r, name=name: r.config_get(name))  # type: ignore[misc]
        name = min(limits, key=lambda name: int(limits[name]))
        if record_bytes > int(limits[name]):
            doubts.append(
                f"A record of this run's log can take {record_bytes:,} bytes, and {self} takes "
                f"{int(limits[name]):,}. Raise its {name}, or lower actors.simulations."
            )
        return doubts

    def run(self, command: Callable[[redis.Redis], Any]) -> Any:
        """Repeats the command while the server is away, or is a replica as in a failover."""
        deadline = time.monotonic() + self.patience
        while True:
            try:
                return command(_connect(self))
            except redis.AuthenticationError:
                raise LogError(
                    f"{self} refused the password. Give the right one in {PASSWORD_VARIABLE}."
                ) from None
            except redis.OutOfMemoryError:
                raise LogError(
                    f"{self} is full. Raise its maxmemory, or unlink the keys farreach:{{ID}}:* "
                    "of finished runs, whose run.json has the ID. Then resume the run."
                ) from None
            except (redis.RedisError, TypeError, ValueError, OSError) as error:
                if not isinstance(error, _AWAY) and not _FAILING_OVER.search(str(error)):
                    said = f"{self} cannot be used: {error} Mend that, and resume."
                    raise LogError(said) from None
                if time.monotonic() > deadline:
                    raise LogError(self._given_up(error)) from None
            # The address may lead to another server by now, and an open connection would not.
            _connect(self).connection_pool.disconnect(inuse_connections=False)
            time.sleep(0.2)

    def _given_up(self, error: Exception) -> str:
        if isinstance(error, redis.ResponseError):
            return (
                f"{self} took no writes for {self.patience:g} s ({error}). Give replay.redis_url "
                "an address that leads to the primary, then start or resume the run."
            )
        return (
            f"{self} gave no answer for {self.patience:g} s ({error}). "
            "Start or resume the run when it is back."
        )

    def _ask(self, question: Callable[[redis.Redis], Any]) -> dict[str, Any]:
        """Empty if the command is denied or renamed, as managed servers have it."""

        def asked(client: redis.Redis) -> dict[str, Any]:
            with suppress(redis.ResponseError):
                return dict(question(client))
            return {}

        try:
            return dict(replace(self, patience=min(self.patience, 10)).run(asked))
        except LogError as error:
            raise InputError(str(error)) from None


@cache
def _connect(server: Server) -> redis.Redis:
    limit = min(server.patience, 10)
    return redis.Redis.from_url(
        server.url, password=server.password, socket_timeout=limit, socket_connect_timeout=limit
    )
