"""How `cqm` acts: it takes the action that its model says leads nearest to the goal."""

import itertools
import math

import numpy as np
import torch
from torch import Tensor

from farreach.core.policy import Behaviour
from farreach.core.task import Array, TaskSpec
from farreach.learners.base.agent import Agent, boltzmann, tensor
from farreach.learners.heads import Head, one_way_norm
from farreach.learners.networks.dynamics import BAND, Dynamics
from farreach.learners.networks.features import FourierFeatures
from farreach.learners.networks.layers import network
from farreach.learners.networks.support import Support

_WIDTH, _EMBEDDING = 128, 48
_GAIN = 10.0  # embeddings are in steps, and span far more than a new network's outputs
_HOLDS = (1, 2, 4)  # steps for which an action is imagined held, to see past a small dip
_DELAY_COST = 0.05  # for each of those steps, so that of two equal outcomes the sooner wins
_CAUTION = 0.3  # of the distance, the most that a penalty adds: a goal may lie outside the data
_GREED = 0.3  # the weight of the best action beside noise of unit variance, when exploring
_TEMPERATURE = 1.0  # steps, of the Boltzmann policy over discrete actions
_PERSISTENCE = 0.95  # of that noise from step to step, which carries episodes along walls


class CQMAgent(Agent):
    """A code is the state followed by its embedding."""

    choices: Tensor
    directions: Tensor
    persistence = _PERSISTENCE

    def __init__(
        self,
        spec: TaskSpec,
        support_weight: float = 0.0,
        head: Head = one_way_norm,
        coarseness: float = 1.0,
        lookahead: int = 0,
    ) -> None:
        super().__init__(spec)
        self._head, self._lookahead = head, lookahead
        (self._state_size,) = spec.observation_shape
        # On a grid a wall is one step thick, where a ball takes several to cross as much.
        band, model_band = ((0.03, 1.4), (0.2, 2.2)) if spec.lattice else ((0.02, 0.55), BAND)
        self.features = FourierFeatures(self._state_size, 47, *(at / coarseness for at in band))
        self._gain = _GAIN * coarseness
        self.encoder = network(self.features.size, _WIDTH, _WIDTH, _EMBEDDING)
        self.dynamics = Dynamics(self._state_size, spec.action_size, band=model_band)
        # Only corners: one that a wall blocks on one axis still moves on the others, so an error
        # of the model beside a wall does not stop the agent.
        corners = itertools.product((-1.0, 1.0), repeat=spec.action_size)
        choices = torch.eye(spec.action_size) if spec.discrete else torch.tensor(list(corners))
        self.register_buffer("choices", choices)
        if lookahead and not spec.discrete:
            ways = itertools.product((-1.0, 1.0, 0.0), repeat=spec.action_size)
            self.register_buffer("directions", torch.tensor(list(ways)[:-1]), persistent=False)
        self.support = Support(self._state_size) if support_weight else None
        self._support_weight = support_weight

    def wary(self, distances: Tensor, states: Tensor) -> Tensor:
        """Distances from these states, raised where replay has not been."""
        if self.support is None:
            return distances
        outside: Tensor = self.support(states).detach()
        return distances + self._support_weight * outside

    def pushes(self, actions: Tensor) -> Tensor:
        """Actions as the model takes them: a discrete one is one-hot."""
        return self.choices[actions] if self.spec.discrete else actions

    def embedding(self, states: Tensor) -> Tensor:
        embedded: Tensor = self._gain * self.encoder(self.features(states))
        return embedded

    def options(self, states: Tensor, goal_embeddings: Tensor) -> tuple[Tensor, Tensor]:
        """Where each choice leads, as (batch, choice, state), and how far that is from the goal."""
        ahead = self.dynamics(states[:, None], self.choices)
        if self.spec.lattice:
            ahead = ahead.round()
        distances = self._head(self.embedding(ahead), goal_embeddings[:, None])
        return ahead, self.wary(distances, ahead)

    def encode(self, observations: Tensor) -> Tensor:
        return torch.cat([observations, self.embedding(observations)], dim=-1)

    def gap(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        return self._head(codes[:, self._state_size :], goal_codes[:, self._state_size :])

    def act(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        if self.spec.discrete:
            return self._costs(codes[:, : self._state_size], goal_codes).argmin(dim=1)
        if self._lookahead:
            return self._survey(codes[:, None, : self._state_size], goal_codes)
        path = [codes[:, None, : self._state_size]]
        for _ in range(_HOLDS[-1]):
            path.append(self.dynamics(path[-1], self.choices))
        ends = torch.stack([path[hold] for hold in _HOLDS])
        distances = self._head(self.embedding(ends), goal_codes[:, None, self._state_size :])
        distances = self.wary(distances, ends)
        costs = [each + _DELAY_COST * hold for each, hold in zip(distances, _HOLDS, strict=True)]
        return self.choices[torch.stack(costs).amin(dim=0).argmin(dim=1)]

    def logits(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        return -self._costs(codes[:, : self._state_size], goal_codes) / _TEMPERATURE

    def explore(self, goal_codes: Tensor, rng: np.random.Generator) -> Behaviour:
        if self.spec.discrete:
            return lambda at: boltzmann(self._costs(tensor(at), goal_codes), _TEMPERATURE, rng)
        noise = rng.normal(size=(len(goal_codes), self.spec.action_size))

        def noisy(observations: Array) -> Array:
            fresh = rng.normal(scale=math.sqrt(1 - self.persistence**2), size=noise.shape)
            noise[:] = self.persistence * noise + fresh
            best = self.choices[self._costs(tensor(observations), goal_codes).argmin(dim=1)].numpy()
            actions: Array = (_GREED * best + noise).clip(-1, 1).astype(np.float32)
            return actions

        return noisy

    def _survey(self, states: Tensor, goal_codes: Tensor) -> Tensor:
        """The direction that ends nearest, with the mean penalty of the states on the way."""
        path = [states]
        for _ in range(self._lookahead):
            path.append(self.dynamics(path[-1], self.directions))
        costs = self._head(self.embedding(path[-1]), goal_codes[:, None, self._state_size :])
        if self.support is not None:
            penalty = self._support_weight * self.support(torch.stack(path[1:])).mean(dim=0)
            costs = costs + penalty.minimum(_CAUTION * costs)
        return self.directions[costs.argmin(dim=1)]

    def _costs(self, states: Tensor, goal_codes: Tensor) -> Tensor:
        return self.options(states, goal_codes[:, self._state_size :])[1]
