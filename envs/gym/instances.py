"""Instances of an environment, whose episodes repeat, and the stock that lends them."""

import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

from farreach.core.errors import InputError
from farreach.envs.gym.chance import Chance, borrowed_generators
from farreach.envs.gym.loading import Env

Answer = tuple[Any, dict[str, Any]]


class Instance:
    def __init__(self, env: Env) -> None:
        self.env, self._chance = env, Chance()
        self.actions = env.action_space

    def begin(self, seed: int, options: Mapping[str, Any] | None) -> Answer:
        """A reset that the seed decides, even if it samples actions or a global generator."""
        with borrowed_generators():
            self._chance.begin(seed)
            self.env.unwrapped.action_space.seed(seed)
            return self.env.reset(seed=seed, options=deepcopy(dict(options)) if options else None)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        """Only within `borrowed_generators`, which costs too much to enter for each step."""
        self._chance.resume()
        return self.env.step(action.astype(self.actions.dtype))


class Stock:
    """Lends one domain's environments. Making one can cost as much as a thousand steps."""

    def __init__(self, name: str, make: Callable[[], Env]) -> None:
        self._name, self._make = name, make
        self._idle: list[Instance] = []
        self._actions: Any = None
        weakref.finalize(self, _close, self._idle)

    def new(self) -> Instance:
        made = Instance(self._make())
        if self._actions is not None and made.actions != self._actions:
            raise InputError(
                f"Two instances of {self._name} disagree: one takes the actions {self._actions}, "
                f"and another {made.actions}. Let the same keyword arguments give the same spaces."
            )
        self._actions = made.actions
        return made

    def lend(self, count: int) -> list[Instance]:
        return [self._idle.pop() if self._idle else self.new() for _ in range(count)]

    def take_back(self, instances: list[Instance]) -> None:
        self._idle += instances
        instances.clear()

    @contextmanager
    def lent(self, count: int = 1) -> Iterator[list[Instance]]:
        instances = self.lend(count)
        try:
            with borrowed_generators():
                yield instances
        finally:
            self.take_back(instances)


def _close(instances: list[Instance]) -> None:
    for instance in instances:
        instance.env.close()
