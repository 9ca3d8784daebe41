"""The one Ray actor class, and the links by which workers reach shards without the driver."""

import gc
import os
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import ray

from farreach.core.errors import InputError, RunError, redacted


class Worker:
    """Holds a plain object. This module is all that a shard's process imports beside replay."""

    def __init__(self, name: str, environment: Mapping[str, str]) -> None:
        os.environ.update(environment)
        self._name = name
        self._held: object = None
        self._failure: Exception | None = None

    def __repr__(self) -> str:
        return self._name

    def start(self, pickled: bytes) -> None:
        # Unpickled here, after the environment is set: it imports torch, which reads it.
        gc.disable()  # imports make no garbage, and looking for some takes a part of their time
        try:
            self._held = self._watched(lambda: ray.cloudpickle.loads(pickled)())
        finally:
            gc.freeze()
            gc.enable()

    def call(self, method: str, *arguments: Any) -> Any:
        return self._watched(lambda: getattr(self._held, method)(*arguments))

    @ray.method(concurrency_group="health")
    def ping(self) -> tuple[str, str, int]:
        if self._failure:  # how the driver hears of a shard that failed another worker's call
            raise self._failure
        node = ray.get_runtime_context().get_node_id()
        return node, ray.util.get_node_ip_address(), os.getpid()

    def _watched(self, work: Callable[[], Any]) -> Any:
        if self._failure is None:
            try:
                return work()
            except (InputError, RunError) as error:
                self._failure = RunError(str(error))
            except Exception:
                self._failure = ChildProcessError(redacted(traceback.format_exc()))
        raise self._failure


@dataclass(frozen=True)
class Handle:
    name: str
    actor: Any

    def call(self, method: str, *arguments: Any) -> Any:
        return self.actor.call.options(name=f"{self.name}.{method}").remote(method, *arguments)


@dataclass(frozen=True)
class RayLinks:
    shards: Mapping[int, Handle]
    patience: float  # seconds

    @property
    def indices(self) -> list[int]:
        return list(self.shards)

    def call(self, method: str, arguments: Mapping[int, tuple[Any, ...]]) -> dict[int, Any]:
        calls = {at: self.shards[at].call(method, *given) for at, given in arguments.items()}
        ray.wait(list(calls.values()), num_returns=len(calls), timeout=self.patience)
        answers = {}
        for shard, call in calls.items():
            with suppress(ray.exceptions.RayError):  # the supervisor learns why from its ping
                answers[shard] = ray.get(call, timeout=0)
        return answers
