"""What a batched task of your own is written with. docs/how-to/own-tasks.md describes it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from farreach.core.interface.body import Body, Relabelling
from farreach.core.options import file_option, option
from farreach.core.task import Array, DomainLabel, Pairs, Scoring, TaskSpec, View

__all__ = [
    "Body",
    "DomainLabel",
    "Pairs",
    "Relabelling",
    "Scoring",
    "Simulation",
    "Task",
    "TaskSpec",
    "View",
    "file_option",
    "option",
]


class Simulation(ABC):
    """A fixed number of episodes in one domain, stepped together. None resets by itself."""

    @abstractmethod
    def reset(self, pairs: Pairs, seed: int) -> View:
        """Start one episode a pair. The same pairs and seed give the same episodes."""

    @abstractmethod
    def desired(self) -> Array:
        """The goals of the current episodes, as a policy sees them."""

    @abstractmethod
    def step(self, actions: Array) -> View: ...

    def close(self) -> None:  # noqa: B027
        """Frees what the simulation holds."""


@dataclass(frozen=True)
class _NoKeys:
    pass


class Task(ABC):
    """Draws pairs and makes simulations. A subclass sets `spec`, `scoring` and any `Config`."""

    Config: ClassVar[Any] = _NoKeys
    spec: TaskSpec
    scoring: Scoring

    def __init__(self, config: Any, inputs: Mapping[str, bytes]) -> None:
        """`inputs` holds the bytes of each file that a `file_option` names, by the key's value."""
        self.config, self.inputs = config, inputs

    @abstractmethod
    def simulate(self, count: int, domain: int = 0) -> Simulation:
        """A new instance, in the domain with this index in `scoring.domains`."""

    @abstractmethod
    def evaluation_pairs(
        self, rng: np.random.Generator, count: int, low: float, high: float
    ) -> Pairs:
        """Pairs whose true distance is in (low, high]."""

    def training_pairs(self, rng: np.random.Generator, count: int) -> Pairs:
        """By default, those within the training radius, or at any distance if there is none."""
        edges = self.scoring.edges
        return self.evaluation_pairs(rng, count, edges[0], self.scoring.train_radius or edges[-1])
