"""What `gcbc`, `gciql`, `hiql` and `graph` share: an actor that is fitted to replay's actions."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from farreach.core.batches import Request
from farreach.core.options import option
from farreach.core.policy import Behaviour
from farreach.core.task import Array, TaskSpec
from farreach.learners.base.agent import boltzmann, tensor
from farreach.learners.base.method import Batches, Context, Phase, TaskFacts
from farreach.learners.base.noise import correlated_noise
from farreach.learners.base.optimiser import Optimiser
from farreach.learners.baselines.walking import BaselineConfig, Guide, Steering
from farreach.learners.networks.inputs import (
    Inputs,
    calibration_sample,
    waves_option,
)
from farreach.learners.networks.perceptrons import Perceptrons

_NEAR = 4.0  # typical steps, at which a goal's offset has half of its greatest length
_HEAVIEST = 100.0  # weight of a row that is imitated


@dataclass(frozen=True)
class ImitationConfig(BaselineConfig):
    waves: int = waves_option(23)
    temperature: float = option(
        0.5, "Divides the logits of discrete actions, when they are drawn.", gt=0
    )
    noise: float = option(0.6, "The deviation of exploration noise, in actions of ±1.", ge=0)


def advantage_weights(advantages: Tensor, beta: float) -> Tensor:
    """`exp(β · advantage)`. The floor spares a CPU subnormal gradients, on which it is slow."""
    return (beta * advantages.detach()).clamp(min=-20).exp().clamp(max=_HEAVIEST)


class ImitatingAgent(Guide):
    """The actor sees a state's code and an **aim**: a sighted goal, or a direction to go in."""

    directed: ClassVar[bool] = False  # its aims are directions

    def __init__(self, config: ImitationConfig, spec: TaskSpec) -> None:
        super().__init__(spec)
        self._config, self.inputs = config, Inputs(config, spec)
        self.goal_size = math.prod(spec.goal_shape or spec.observation_shape)
        # Of a code with a `sighted` goal.
        self.pair_size = self.inputs.size + self.inputs.features.size + self.goal_size
        seen = self.inputs.size + self.goal_size if self.directed else self.pair_size
        self.actor = Perceptrons(1, [seen, *config.hidden, spec.action_size])

    def encode(self, observations: Tensor) -> Tensor:
        return self.inputs.of_states(observations)

    def encode_goal(self, goals: Tensor) -> Tensor:
        return self.inputs.features.forward(goals.flatten(1))

    def sighted(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        """With its offset, which levels off. A small network is slow to find that for itself."""
        offsets = self.places(goal_codes) - self.places(codes)
        return torch.cat([goal_codes, offsets / (offsets.norm(dim=1, keepdim=True) + _NEAR)], dim=1)

    def aims(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        return self.sighted(codes, goal_codes)

    def training_aims(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        """Those of episodes that add noise to continuous actions."""
        return self.aims(codes, goal_codes)

    def places(self, codes: Tensor) -> Tensor:
        """The positions in codes of states or of goals, in typical steps."""
        features = self.inputs.features
        return codes[:, : self.goal_size] * (features.spread / features.typical_step)

    def direction(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        return normalize(self.places(goal_codes) - self.places(codes), dim=1)

    def outputs(self, codes: Tensor, aims: Tensor) -> Tensor:
        """The logits of discrete actions, or the mean of a continuous one before it is clipped."""
        return self.actor.forward(torch.cat([codes, aims], dim=1))[0]

    def surprise(self, outputs: Tensor, actions: Tensor) -> Tensor:
        """`−log π(a)` for each row, up to a constant. A continuous action has a deviation of 1."""
        if self.spec.discrete:
            return cross_entropy(outputs, actions, reduction="none")
        return (outputs - actions).square().sum(dim=1) / 2

    def act(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        outputs = self.outputs(codes, self.aims(codes, goal_codes))
        return outputs.argmax(dim=1) if self.spec.discrete else outputs.clamp(-1, 1)

    def ring_costs(self, rings: Tensor, goal_codes: Tensor) -> Tensor:
        middles = rings.mean(dim=1)
        ways = self.act(self.encode(middles), goal_codes)
        return ((middles[:, None] - rings) * ways[:, None]).sum(dim=2)

    def logits(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        return self.outputs(codes, self.aims(codes, goal_codes)) / self._config.temperature

    def explore(self, goal_codes: Tensor, rng: np.random.Generator) -> Behaviour:
        if self.spec.discrete:
            return lambda seen: boltzmann(
                -self.logits(self.encode(tensor(seen)), goal_codes), 1.0, rng
            )
        config, shape = self._config, (len(goal_codes), self.spec.action_size)
        noise = correlated_noise(shape, config.noise_correlation, rng, config.noise)

        def noisy(observations: Array) -> Array:
            codes = self.encode(tensor(observations))
            best = self.outputs(codes, self.training_aims(codes, goal_codes)).numpy()
            actions: Array = (best.clip(-1, 1) + next(noise)).clip(-1, 1).astype(np.float32)
            return actions

        return noisy


C = TypeVar("C", bound=ImitationConfig)
A = TypeVar("A", bound=ImitatingAgent)


class Imitation(Steering[C, A]):
    """One step of Adam trains the whole policy, since each loss reaches only its own network."""

    headings = 2

    def __init__(self, config: C, spec: TaskSpec, context: Context) -> None:
        super().__init__(config, spec, context)
        schedule = config.learning_rate, context.group, context.updates
        self.optimiser = Optimiser(self.agent.parameters(), *schedule)

    @classmethod
    def idle_keys(cls, config: C, facts: TaskFacts) -> dict[str, str]:
        idle = super().idle_keys(config, facts)
        if not facts.spec.discrete:
            idle["temperature"] = "this task's actions are continuous"
        return idle

    @abstractmethod
    def request(self) -> Request:
        """The batch that `losses` gets."""

    @abstractmethod
    def losses(self, steps: dict[str, Tensor]) -> dict[str, Tensor]: ...

    def own_phase(self, update: int) -> Phase:
        if update == 0:
            sample = calibration_sample(self.config.batch_size)
            return Phase("calibrate", 1, {"sample": sample}, self.calibrate)
        return Phase("train", self.context.updates, {"steps": self.request()}, self.update)

    def calibrate(self, batches: Batches) -> dict[str, Tensor]:
        self.agent.inputs.calibrate(batches["sample"], self.context.group)
        return {}

    def update(self, batches: Batches) -> dict[str, Tensor]:
        losses = self.losses(dict(batches["steps"]))
        self.optimiser.minimise(torch.stack([*losses.values()]).sum())
        return {name: loss.detach() for name, loss in losses.items()}
