"""Runs every worker in this process, a call at a time, so that a seed fixes the whole run."""

import os
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from farreach.core.errors import InputError, RunError
from farreach.deploy.runtimes.runtime import Demand, Place
from farreach.replay.client import LocalLinks


@dataclass(eq=False)
class _Box:
    """A worker with its object, or a future with its value."""

    value: Any = None
    name: str = ""


class InlineRuntime:
    concurrent = False

    def __init__(self, demands: Sequence[Demand]) -> None:
        self.demands = demands

    def launch(self, name: str, incarnation: int, demand: Demand) -> _Box:
        return _Box(name=name)

    def start(self, handle: _Box, build: Callable[[], object]) -> _Box:
        with _named(handle.name):
            handle.value = build()
        return _Box()

    def call(self, handle: _Box, method: str, *arguments: Any) -> _Box:
        with _named(handle.name):
            return _Box(getattr(handle.value, method)(*arguments))

    def share(self, value: object) -> object:
        return value

    def ping(self, handle: _Box) -> _Box:
        return _Box(Place("inline", "127.0.0.1", os.getpid()))

    def ready(self, futures: Sequence[_Box], seconds: float) -> list[_Box]:
        return list(futures)

    def result(self, future: _Box) -> Any:
        return future.value

    def kill(self, handle: _Box) -> None:
        if hasattr(handle.value, "close"):
            handle.value.close()

    def links(self, shards: Mapping[int, _Box]) -> LocalLinks:
        return LocalLinks({index: handle.value for index, handle in shards.items()})

    def alive(self, node: str) -> bool:
        return True

    def shortage(self, demand: Demand) -> str:
        return "inline workers need no placing"


@contextmanager
def _named(worker: str) -> Iterator[None]:
    try:
        yield
    except (InputError, RunError):
        raise
    except Exception as error:
        raise RunError(f"{worker} failed:\n{traceback.format_exc()}") from error
