"""The part of a method that acts: tensors inside, the `Policy` protocol outside."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from farreach.core.policy import Behaviour
from farreach.core.task import Array, TaskSpec
from farreach.learners.arms.homing import homing


class Agent(nn.Module, ABC):
    """The part of a method that acts. Its input is raw, so its weights include any encoder."""

    between_goals = False  # `gap` also takes a goal's code in place of an observation's
    rests = False  # `act` itself brings an arm to rest at its goal

    def __init__(self, spec: TaskSpec) -> None:
        super().__init__()
        self.spec = spec
        # A policy that is a distribution, as Boltzmann's on a grid is, always acts by `explore`.
        self.samples = spec.discrete
        self._chance = np.random.default_rng(0)

    @abstractmethod
    def encode(self, observations: Tensor) -> Tensor:
        """Raw observations to codes of shape (batch, size)."""

    def encode_goal(self, goals: Tensor) -> Tensor:
        return self.encode(goals)

    @abstractmethod
    def act(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        """The best actions, with no randomness."""

    @abstractmethod
    def gap(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        """The learned distance, of shape (batch,)."""

    @abstractmethod
    def explore(self, goal_codes: Tensor, rng: np.random.Generator) -> Behaviour:
        """The exploration rule: how training episodes act. It runs without gradients."""

    def logits(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        """For export, if it `samples`: the log chances of `explore`'s draws, up to a constant."""
        raise NotImplementedError

    def steer(self, observations: Tensor, goals: Tensor) -> Tensor:
        """`act` on raw input. An arm's policy that would not come to rest is made to."""
        servos, share = self.spec.servos, None
        if self.homed and servos:
            goals, share = homing(servos, observations, goals)
        actions = self.act(self.encode(observations), self.encode_goal(goals))
        return actions if share is None else share * actions

    @property
    def homed(self) -> bool:
        return bool(self.spec.servos and self.spec.servos.joints and not self.rests)

    def load(self, weights: Mapping[str, Array]) -> None:
        self.load_state_dict({name: tensor(value) for name, value in weights.items()})
        self._chance = np.random.default_rng(0)  # so that the same weights score the same

    @torch.no_grad()
    def towards(self, goals: Array, rng: np.random.Generator | None = None) -> Behaviour:
        goal_codes = self.encode_goal(tensor(goals))
        if rng is None and self.samples:
            rng = self._chance

        def best(observations: Array) -> Array:
            if self.homed:
                return self.steer(tensor(observations), tensor(goals)).numpy()
            return self.act(self.encode(tensor(observations)), goal_codes).numpy()

        return torch.no_grad()(best if rng is None else self.explore(goal_codes, rng))

    @torch.no_grad()
    def distance(self, observations: Array, goals: Array) -> Array:
        return self.gap(self.encode(tensor(observations)), self.encode_goal(tensor(goals))).numpy()

    @torch.no_grad()
    def distance_table(self, observations: Array, goals: Array) -> Array:
        codes, goal_codes = self.encode(tensor(observations)), self.encode_goal(tensor(goals))
        rows = [
            self.gap(part.repeat_interleave(len(goals), dim=0), goal_codes.repeat(len(part), 1))
            for part in codes.split(16)  # what fits a CPU's cache
        ]
        return torch.cat(rows).reshape(len(codes), len(goals)).numpy()

    @torch.no_grad()
    def embed(self, observations: Array) -> Array:
        return self.encode(tensor(observations)).numpy()


def tensor(values: Array) -> Tensor:
    """A copy in torch's types: arrays that came through Ray are read-only."""
    dtype = np.float32 if values.dtype.kind == "f" else values.dtype
    return torch.from_numpy(np.array(values, dtype=dtype, order="C"))


def boltzmann(costs: Tensor, temperature: float, rng: np.random.Generator) -> Array:
    """For each row, a column drawn in proportion to `exp(−cost / temperature)`."""
    drawn: Array = (rng.gumbel(size=costs.shape) - costs.numpy() / temperature).argmax(axis=1)
    return drawn
