"""`random`: uniform actions, as a method that can be run and compared like any other."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from farreach.core.policy import Behaviour
from farreach.core.task import Array, TaskSpec
from farreach.learners.base.agent import Agent
from farreach.learners.base.method import Context, Method, Phase


@dataclass(frozen=True)
class RandomConfig:
    pass


class RandomAgent(Agent):
    """It knows nothing: every distance is zero, and no action is better than zero."""

    seed: Tensor  # its only weight, without which every run would draw the same actions

    def __init__(self, spec: TaskSpec) -> None:
        super().__init__(spec)
        self.samples = True
        self.register_buffer("seed", torch.zeros(1, dtype=torch.int64))

    def load(self, weights: Mapping[str, Array]) -> None:
        super().load(weights)
        self._chance = np.random.default_rng(int(self.seed))

    def encode(self, observations: Tensor) -> Tensor:
        return torch.zeros_like(observations.flatten(1)[:, :1], dtype=torch.float32)

    def act(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        return codes[:, 0].long() if self.spec.discrete else codes.repeat(1, self.spec.action_size)

    def gap(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        return codes[:, 0]

    def explore(self, goal_codes: Tensor, rng: np.random.Generator) -> Behaviour:
        return lambda observations: self.spec.random_actions(rng, len(observations))


class Random(Method[RandomConfig]):
    Config = RandomConfig
    policy: RandomAgent

    def __init__(self, config: RandomConfig, spec: TaskSpec, context: Context) -> None:
        super().__init__(config, spec, context)
        self.policy = self.build_policy(config, spec)
        self.policy.seed.random_()

    @classmethod
    def build_policy(cls, config: RandomConfig, spec: TaskSpec) -> RandomAgent:
        return RandomAgent(spec)

    def phase(self, update: int) -> Phase:
        return Phase("idle", self.context.updates, {}, lambda batches: {})
