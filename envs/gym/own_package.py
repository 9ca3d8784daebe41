"""Keeps each version of a user's package with its own modules and its own Gymnasium ids."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, TypeVar

import gymnasium
from gymnasium.envs.registration import EnvSpec

from farreach.core.user_package import Package

T = TypeVar("T")


@contextmanager
def registering(name: str) -> Iterator[None]:
    """Hides the id, or code that registers it only if it is new would leave an older version's."""
    earlier = gymnasium.registry.pop(name, None)
    try:
        yield
    finally:
        if earlier:
            gymnasium.registry.setdefault(name, earlier)


class OwnPackage:
    def __init__(self, package: Package) -> None:
        self._package = package
        self._specs: dict[str, EnvSpec] = {}

    def function(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return partial(self._package.call, function)

    def environment(self, env: gymnasium.Env[Any, Any]) -> gymnasium.Env[Any, Any]:
        """For what it imports later, inside its methods."""
        wrapped = gymnasium.Wrapper[Any, Any, Any, Any](env)
        for method in ("reset", "step", "render", "close"):
            setattr(wrapped, method, self.function(getattr(env, method)))
        return wrapped

    def call(self, work: Callable[[], T]) -> T:
        """With this version's modules and ids in use."""
        registry = gymnasium.registry
        others = {name: registry.pop(name) for name in self._ids()}
        before = dict(registry)
        registry.update(self._specs)
        try:
            return self._package.call(work)
        finally:
            self._specs = {name: at for name, at in registry.items() if before.get(name) is not at}
            for name in self._ids():
                del registry[name]
            registry.update(others)

    def _ids(self) -> list[str]:
        """Those that lead into this package, in whichever version."""
        return [name for name, at in gymnasium.registry.items() if _home(at) in self._package.names]


def _home(spec: EnvSpec) -> str:
    maker = spec.entry_point
    return maker.partition(":")[0] if isinstance(maker, str) else getattr(maker, "__module__", "")


def own_package(archive: bytes) -> OwnPackage:
    return _own_package(Package.of(archive))


_own_package = cache(OwnPackage)
