"""How `cqm` acts with legs: it walks the way in which its learned distance falls fastest."""

import itertools
import math

import numpy as np
import torch
from torch import Tensor

from farreach.core.policy import Behaviour
from farreach.core.task import Array, TaskSpec
from farreach.learners.base.agent import tensor
from farreach.learners.base.group import Group
from farreach.learners.cqm.legged import Gait
from farreach.learners.cqm.terrain_agent import EMBEDDING, TerrainAgent, strides, unit

STRIDE = 10  # steps: long enough for a body's sway to average out
_VEER = 0.6  # radians by which exploration strays from the heading, as a standard deviation
_PERSISTENCE = 0.97  # of that angle from step to step


class HeadingAgent(TerrainAgent):
    """A code is the observation followed by its position's embedding; a goal's is the embedding.

    So a goal's coordinates reach neither the heading nor the gait, but through the distance.
    """

    def __init__(self, spec: TaskSpec) -> None:
        super().__init__(spec, 2)
        self.stride = STRIDE * spec.pace
        self.gait = Gait(spec)

    def calibrate(self, observations: Tensor) -> None:
        positions = observations[:, :2]
        # An untrained body hardly moves, so the scale is the stride that it is meant to have.
        self.features.calibrate(positions, positions + self.stride, Group())
        self.gait.calibrate(observations)

    def encode_goal(self, goals: Tensor) -> Tensor:
        return self.embedding(goals)

    def encode(self, observations: Tensor) -> Tensor:
        return torch.cat([observations, self.encode_goal(observations[:, :2])], dim=1)

    def gap(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        return STRIDE * strides(codes[:, -EMBEDDING:], goal_codes)

    def bearings(self, positions: Tensor, goal_codes: Tensor) -> Tensor:
        """The angle of each heading."""
        x, y = self.descent(positions, goal_codes).unbind(dim=1)
        return torch.atan2(y, x)

    def act(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        headings = unit(self.bearings(codes[:, :2], goal_codes))
        return self.gait.walk(codes[:, :-EMBEDDING], headings)

    def explore(self, goal_codes: Tensor, rng: np.random.Generator) -> Behaviour:
        """The probes cost as much as the physics, so they are made only once a stride."""
        count, walk, steps = len(goal_codes), self.gait.walker(), itertools.count()
        veer, bearings = rng.normal(0, _VEER, count), np.zeros(count)
        fresh = _VEER * math.sqrt(1 - _PERSISTENCE**2)

        def noisy(observations: Array) -> Array:
            if next(steps) % STRIDE == 0:
                bearings[:] = self.bearings(tensor(observations[:, :2]), goal_codes).numpy()
            veer[:] = _PERSISTENCE * veer + rng.normal(0, fresh, count)
            noise = rng.standard_normal((count, self.spec.action_size), np.float32)
            return walk(observations.astype(np.float32, copy=False), bearings + veer, noise)

        return noisy
