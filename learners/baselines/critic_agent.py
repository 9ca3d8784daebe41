"""How `crl`, `cmd1` and `qrl` act: by a critic of each action's distance from the goal."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from farreach.core.options import option
from farreach.core.policy import Behaviour
from farreach.core.task import TaskSpec
from farreach.learners.base.agent import boltzmann, tensor
from farreach.learners.baselines.walking import BaselineConfig, Guide
from farreach.learners.networks.hazard import Hazard
from farreach.learners.networks.inputs import Inputs
from farreach.learners.networks.perceptrons import Perceptrons
from farreach.learners.sac.agent import gaussian_of, wander

_FAILURE = 30.0  # the distance, in steps or nats, that a sure failure counts as


@dataclass(frozen=True)
class CriticConfig(BaselineConfig):
    latent_size: int = option(64, "Outputs of an encoder.", ge=1, le=65536)
    temperature: float = option(
        0.1,
        "The temperature of the policy over discrete actions. With continuous ones, the "
        "entropy's first weight; it is tuned after.",
        gt=0,
        in_weights=True,
    )
    random_goals: float = option(
        0.5, "The share of the actor's goals that come from other episodes.", ge=0, le=1
    )
    noise: float = option(0.3, "The least deviation of exploration, before the tanh.", ge=0)


class Critic(nn.Module):
    """Puts a state with an action, and a goal, in one latent space, and measures between them."""

    @abstractmethod
    def source(self, codes: Tensor, actions: Tensor) -> Tensor:
        """For continuous actions, the latents of states with them."""

    @abstractmethod
    def sources(self, codes: Tensor) -> Tensor:
        """For discrete actions, the latents with each, as (batch, action, size)."""

    @abstractmethod
    def state(self, codes: Tensor) -> Tensor:
        """The latents of states, with no action chosen."""

    def target(self, goal_codes: Tensor) -> Tensor:
        return self.state(goal_codes)

    @abstractmethod
    def head(self, sources: Tensor, targets: Tensor) -> Tensor:
        """Distances between latents, which broadcast."""

    def distance(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        return self.head(self.state(codes), self.target(goal_codes))


def taken(sources: Tensor, actions: Tensor) -> Tensor:
    """Of (batch, action, size), each row's own action."""
    return sources.take_along_dim(actions[:, None, None], dim=1)[:, 0]


class CriticAgent(Guide):
    """A Boltzmann policy over discrete actions, or a tanh-Gaussian actor. Codes are `Inputs`."""

    def __init__(
        self, config: CriticConfig, spec: TaskSpec, inputs: Inputs, critic: Critic
    ) -> None:
        super().__init__(spec)
        self._config, self.inputs, self.critic = config, inputs, critic
        self.has_actor = not spec.discrete and spec.action_size > 0
        if self.has_actor:
            self.actor = Perceptrons(1, [2 * inputs.size, *config.hidden, 2 * spec.action_size])
        self.hazard = Hazard(inputs.size, spec.action_size, spec.discrete) if spec.fails else None

    def encode(self, observations: Tensor) -> Tensor:
        return self.inputs.of_states(observations)

    def encode_goal(self, goals: Tensor) -> Tensor:
        return self.inputs.of_goals(goals)

    def gaussian(self, codes: Tensor, goal_codes: Tensor) -> tuple[Tensor, Tensor]:
        return gaussian_of(self.actor, torch.cat([codes, goal_codes], dim=1))

    def risks(self, codes: Tensor, actions: Tensor) -> Tensor | float:
        """What the chance of a failure adds to a distance. Discrete actions are one-hot."""
        return _FAILURE * self.hazard(codes, actions) if self.hazard else 0.0

    def act(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        if self.spec.discrete:
            return self._costs(codes, self.critic.target(goal_codes)).argmin(dim=1)
        return self.gaussian(codes, goal_codes)[0].tanh()

    def gap(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        return self.critic.distance(codes, goal_codes)

    def ring_costs(self, rings: Tensor, goal_codes: Tensor) -> Tensor:
        sources = self.critic.state(self.encode(rings.flatten(0, 1)))
        sources = sources.reshape(-1, rings.shape[1], sources.shape[1])
        return self.critic.head(sources, self.critic.target(goal_codes)[:, None])

    def logits(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        return -self._costs(codes, self.critic.target(goal_codes)) / self._config.temperature

    def explore(self, goal_codes: Tensor, rng: np.random.Generator) -> Behaviour:
        config = self._config
        if self.spec.discrete:
            targets = self.critic.target(goal_codes)
            return lambda observations: boltzmann(
                self._costs(self.encode(tensor(observations)), targets), config.temperature, rng
            )
        return wander(
            self.actor,
            lambda seen: torch.cat([self.encode(tensor(seen)), goal_codes], dim=1).numpy(),
            (len(goal_codes), self.spec.action_size),
            config.noise,
            config.noise_correlation,
            rng,
        )

    def _costs(self, codes: Tensor, targets: Tensor) -> Tensor:
        costs = self.critic.head(self.critic.sources(codes), targets[:, None])
        return costs + self.risks(codes[:, None], self.hazard.escapes) if self.hazard else costs
