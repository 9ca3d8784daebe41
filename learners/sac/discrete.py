"""Soft actor-critic for discrete actions, where the best actor is known and needs no network."""

import copy
import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from farreach.core.policy import Behaviour
from farreach.core.task import TaskSpec
from farreach.learners.base.agent import Agent, boltzmann, tensor
from farreach.learners.base.method import Context
from farreach.learners.base.optimiser import Optimiser
from farreach.learners.networks.inputs import Inputs
from farreach.learners.networks.perceptrons import Perceptrons
from farreach.learners.sac.agent import SoftControlConfig, Transitions, soft_target


class ChoiceAgent(Agent):
    """The Boltzmann policy of twin critics, which give a value for each action."""

    def __init__(
        self, hidden: Sequence[int], temperature: float, spec: TaskSpec, inputs: Inputs
    ) -> None:
        super().__init__(spec)
        self._temperature, self.inputs = temperature, inputs
        self.critics = Perceptrons(2, [2 * inputs.size, *hidden, spec.action_size])

    def encode(self, observations: Tensor) -> Tensor:
        return self.inputs.of_states(observations)

    def encode_goal(self, goals: Tensor) -> Tensor:
        return self.inputs.of_goals(goals)

    def act(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        return self._costs(codes, goal_codes).argmin(dim=1)

    def gap(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        """Minus the value of the best action."""
        return self._costs(codes, goal_codes).amin(dim=1)

    def logits(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        return -self._costs(codes, goal_codes) / self._temperature

    def explore(self, goal_codes: Tensor, rng: np.random.Generator) -> Behaviour:
        return lambda observations: boltzmann(
            self._costs(self.encode(tensor(observations)), goal_codes), self._temperature, rng
        )

    def _costs(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        values: Tensor = self.critics(torch.cat([codes, goal_codes], dim=1))
        return -values.amin(0)


class ChoiceTrainer(nn.Module):
    """The temperature α is fixed, and a state's soft value is `α log mean_a exp(Q / α)`.

    The mean counts entropy down from the uniform policy's. As a bonus, it would pay for staying
    away from a goal that ends the episode.
    """

    def __init__(self, agent: ChoiceAgent, config: SoftControlConfig, context: Context) -> None:
        super().__init__()
        self._critics = (agent.critics,)  # not a submodule: the method holds them, in `policy`
        self._config = config
        self.targets = copy.deepcopy(agent.critics).requires_grad_(False)
        self.optimiser = Optimiser(
            agent.critics.parameters(), config.learning_rate, context.group, context.updates
        )

    def update(self, batch: Transitions) -> dict[str, Tensor]:
        (critics,), config = self._critics, self._config
        with torch.no_grad():
            onward = self.targets(torch.cat([batch.next_codes, batch.goal_codes], dim=1)).amin(0)
            total = (onward / config.temperature).logsumexp(dim=1)
            values = config.temperature * (total - math.log(onward.shape[1]))
            target = soft_target(batch.rewards, values, batch.terminated, config.discount)
        estimates = critics(torch.cat([batch.codes, batch.goal_codes], dim=1))
        taken = estimates.take_along_dim(batch.actions[None, :, None], dim=2)[..., 0]
        loss = (taken - target).square().mean()
        self.optimiser.minimise(loss)
        with torch.no_grad():
            targets: list[Tensor] = list(self.targets.parameters())
            torch._foreach_lerp_(targets, list(critics.parameters()), config.target_rate)
        return {"critic": loss.detach()}
