"""What actors and the evaluator know of a method."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from farreach.core.task import Array

Behaviour = Callable[[Array], Array]
"""Maps a batch of observations to actions, for the length of one batch of episodes."""


class Policy(Protocol):
    def load(self, weights: Mapping[str, Array]) -> None: ...

    def towards(self, goals: Array, rng: np.random.Generator | None = None) -> Behaviour:
        """How to act towards these goals. It explores if it is given a generator."""

    def distance(self, observations: Array, goals: Array) -> Array:
        """The learned distance from each observation to its goal."""

    def embed(self, observations: Array) -> Array:
        """The latent of each observation."""


@runtime_checkable
class Tabulating(Protocol):
    """A policy whose learned distance can be examined in bulk."""

    def distance_table(self, observations: Array, goals: Array) -> Array:
        """From every observation to every goal, as (observation, goal)."""


@dataclass(frozen=True)
class Snapshot:
    """A policy with its encoder and normaliser, published together."""

    version: int  # the number of updates behind these weights
    weights: Mapping[str, Array]
    goals: Array | None = None  # (domain, pool, ...) from replay, for methods that set their own


@dataclass(frozen=True)
class Collection:
    """What a method asks of actors and shards."""

    aligned_fraction: float = 0.0  # of all steps, replays counted; above 0 the warm-up is aligned
    replay_goals: bool = False  # episodes aim at `Snapshot.goals`, never at the task's goals
    latent_size: int = 0  # float32 values that shards keep beside each picture
    true_state: bool = False  # rollouts keep `View.state`: only for baselines with an oracle


@dataclass(frozen=True)
class LearnerState:
    """Weights, optimisers and multipliers: all that a learner needs to go on."""

    updates: int
    tensors: Mapping[str, Array]
    goals: Array | None  # as in the latest snapshot

    @property
    def policy_weights(self) -> dict[str, Array]:
        own = {name: at for name, at in self.tensors.items() if name.startswith("policy.")}
        return {name.removeprefix("policy."): values for name, values in own.items()}
