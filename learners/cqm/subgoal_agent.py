"""How `cqm` acts when a goal is less than a state: a pilot makes for a place one stride on."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from farreach.core.errors import InputError
from farreach.core.policy import Behaviour
from farreach.core.task import Array, TaskSpec
from farreach.learners.base.agent import tensor
from farreach.learners.cqm.terrain_agent import EMBEDDING, TerrainAgent, strides
from farreach.learners.encoders.locator import PictureLocator, StateLocator
from farreach.learners.sac.hindsight import SAC, SACConfig

REACH = 1.3  # strides: the farthest subgoal that the pilot knows
PILOT = SACConfig(
    hidden=(96, 96), learning_rate=2e-3, discount=0.93, choice_temperature=0.3, noise=0.7
)
_DIRECT = 3.0  # learned strides, below which a goal within reach has no wall before it


def piloted(spec: TaskSpec) -> TaskSpec:
    """The task as the pilot sees it: its senses, then its offset from a subgoal."""
    size = math.prod(spec.goal_shape or spec.observation_shape)
    senses = size if spec.pixels else math.prod(spec.observation_shape)
    return replace(spec, observation_shape=(senses + size,), goal_shape=(size,), pixels=False)


class SubgoalAgent(TerrainAgent):
    """A goal's code is its place and that place's embedding. An observation's adds the senses.

    Those are the state, or of a picture only the place.
    """

    stride: Tensor
    stride_steps: Tensor

    def __init__(self, spec: TaskSpec) -> None:
        if spec.pixels and spec.goal_shape is None:
            raise InputError(
                "cqm needs goals that are coordinates. For pictures, use pa-cqm, pa-sf or "
                "skew-fit; for a Gymnasium environment, the preset gym-pictures."
            )
        self._size = size = math.prod(spec.goal_shape or spec.observation_shape)
        super().__init__(spec, size)
        self.locator = (PictureLocator if spec.pixels else StateLocator)(spec, size)
        self.pilot = SAC.build_policy(PILOT, piloted(spec))
        self.register_buffer("stride", torch.ones(()))
        self.register_buffer("stride_steps", torch.ones(()))

    def encode_goal(self, goals: Tensor) -> Tensor:
        places = goals.flatten(1)
        return torch.cat([places, self.embedding(places)], dim=1)

    def encode(self, observations: Tensor) -> Tensor:
        places = self.locator(observations)
        senses = places if self.spec.pixels else observations.flatten(1)
        return torch.cat([self.encode_goal(places), senses], dim=1)

    def gap(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        here = codes[:, self._size : self._size + EMBEDDING]
        return self.stride_steps * strides(here, goal_codes[:, self._size :])

    def act(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        seen = self.pilot.encode(self._brief(codes, goal_codes))
        return self.pilot.act(seen, self._arrival(goal_codes))

    def logits(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        seen = self.pilot.encode(self._brief(codes, goal_codes))
        return self.pilot.logits(seen, self._arrival(goal_codes))

    def explore(self, goal_codes: Tensor, rng: np.random.Generator) -> Behaviour:
        noisy = self.pilot.explore(self._arrival(goal_codes), rng)

        def steer(observations: Array) -> Array:
            return noisy(self._brief(self.encode(tensor(observations)), goal_codes).numpy())

        return steer

    @torch.no_grad()
    def embed(self, observations: Array) -> Array:
        places: Array = self.locator(tensor(observations)).numpy()
        return places

    def _arrival(self, goal_codes: Tensor) -> Tensor:
        return self.pilot.encode_goal(torch.zeros_like(goal_codes[:, : self._size]))

    def _brief(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        """The pilot's observation. The subgoal is the goal itself, once that is within reach."""
        size = self._size
        places, senses = codes[:, :size], codes[:, size + EMBEDDING :]
        onward = torch.nn.functional.normalize(self.descent(places, goal_codes[:, size:]), dim=1)
        direct = (goal_codes[:, :size] - places) / self.stride
        near = direct.square().sum(dim=1) < REACH**2
        near = near & (self.gap(codes, goal_codes) < _DIRECT * self.stride_steps)
        return torch.cat([senses, -torch.where(near[:, None], direct, onward)], dim=1)
