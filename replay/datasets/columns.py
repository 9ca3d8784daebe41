"""What every format is read as: arrays by name, each a row a state, taken some rows at a time."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from farreach.core.task import Array


class Unusable(Exception):
    """What is wrong with a file, and the remedy, as the rest of a sentence that names the file."""


class Column(Protocol):
    """One array, read from its first row on."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def take(self, count: int) -> Array: ...


@dataclass
class Completed:
    """States, with each episode's last one put in its place from the array of next states."""

    states: Column
    following: Column
    places: Array  # of those last states, among the rows of the result
    done: int = 0

    @property
    def shape(self) -> tuple[int, ...]:
        return self.states.shape[0] + len(self.places), *self.states.shape[1:]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.states.dtype

    def take(self, count: int) -> Array:
        first, end = np.searchsorted(self.places, [self.done, self.done + count])
        after = self.places[first:end] - self.done - np.arange(end - first)  # so many own rows
        own = count - len(after)
        following = self.following.take(own)
        if self.done:  # a last state may come first, and follow a row that was taken before
            following = np.concatenate([self._latest, following])
        self._latest: Array = following[-1:]
        finals = following[after - (self.done == 0)]
        self.done += count
        return np.insert(self.states.take(own), after, finals, axis=0)
