"""What the supervisor needs of a runtime. The same workers and coordinator run on each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

from farreach.replay.client import Links

Role = Literal["actor", "shard", "learner", "evaluator"]


@dataclass(frozen=True)
class Demand:
    """`count` workers, each with these resources. Memory is in bytes."""

    role: Role
    count: int
    cpus: float
    gpus: float
    memory: int
    most: int | None = None  # if their number follows demand, from `count` at first


class Place(NamedTuple):
    node: str
    address: str
    pid: int


class WorkerLost(Exception):
    """A worker died or raised. The message is the cause, with its own traceback if it has one."""


class Runtime(Protocol):
    @property
    def demands(self) -> Sequence[Demand]: ...

    @property
    def concurrent(self) -> bool:
        """Whether calls run side by side, in processes that can be replaced."""

    def launch(self, name: str, incarnation: int, demand: Demand) -> Any:
        """A handle on a new, empty worker."""

    def start(self, handle: Any, build: Callable[[], object]) -> Any:
        """A future. The worker builds the object whose methods `call` runs, in order."""

    def call(self, handle: Any, method: str, *arguments: Any) -> Any: ...

    def share(self, value: object) -> Any:
        """Stands for the value as an argument of many calls, and is packed only once."""

    def ping(self, handle: Any) -> Any:
        """A future `Place`, answered even during a call. It fails if an earlier call has."""

    def ready(self, futures: Sequence[Any], seconds: float) -> list[Any]:
        """Those that are done, in their order, after waiting at most this long for one."""

    def result(self, future: Any) -> Any:
        """Raises `WorkerLost`, or the `RunError` that the worker raised."""

    def kill(self, handle: Any) -> None: ...

    def links(self, shards: Mapping[int, Any]) -> Links: ...

    def alive(self, node: str) -> bool: ...

    def shortage(self, demand: Demand) -> str:
        """Why such a worker may not have been placed."""
