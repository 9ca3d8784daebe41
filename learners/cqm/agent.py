"""The policy of `cqm`: a learned distance, and the controller that acts on it."""

import numpy as np
import torch
from torch import Tensor

from farreach.core.policy import Behaviour
from farreach.core.task import Array, TaskSpec
from farreach.learners.base.agent import Agent, tensor
from farreach.learners.cqm.choice import choose, known
from farreach.learners.cqm.config import CQMConfig
from farreach.learners.cqm.controller import Cost
from farreach.learners.cqm.goal_space import GoalSpaceController
from farreach.learners.cqm.quasimetric import Quasimetric
from farreach.learners.heads import Head


class CQMAgent(Agent):
    """A code is the controller's state, or a goal, followed by the embedding of its point."""

    def __init__(self, config: CQMConfig, spec: TaskSpec, head: Head) -> None:
        super().__init__(spec)
        controller = known()[choose(config.controller, spec)]
        self.quasimetric = Quasimetric(controller.space(config, spec), config.hidden, head)
        self.controller = controller(config, spec)
        self.between_goals = issubclass(controller, GoalSpaceController)
        self.rests = controller.rests

    def encode(self, observations: Tensor) -> Tensor:
        return self._coded(self.controller.locate(observations))

    def encode_goal(self, goals: Tensor) -> Tensor:
        return self._coded(self.controller.locate_goal(goals.flatten(1)))

    def gap(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        moves = self.quasimetric.between(self._split(codes)[1], self._split(goal_codes)[1])
        return self.controller.move_steps * moves

    def act(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        return self.controller.act(self._split(codes)[0], *self._aims(goal_codes))

    def logits(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        return self.controller.logits(self._split(codes)[0], *self._aims(goal_codes))

    def explore(self, goal_codes: Tensor, rng: np.random.Generator) -> Behaviour:
        return self.controller.explore(*self._aims(goal_codes), rng)

    def cost(self, goal_embeddings: Tensor) -> Cost:
        quasimetric = self.quasimetric
        return lambda at: quasimetric.between(quasimetric.embed(at), goal_embeddings[:, None])

    @torch.no_grad()
    def embed(self, observations: Array) -> Array:
        points: Array = self._points(self.controller.locate(tensor(observations))).numpy()
        return points

    def _points(self, states: Tensor) -> Tensor:
        return states[:, : self.quasimetric.space.size]

    def _coded(self, states: Tensor) -> Tensor:
        return torch.cat([states, self.quasimetric.embed(self._points(states))], dim=1)

    def _split(self, codes: Tensor) -> tuple[Tensor, Tensor]:
        return codes[:, : -self.quasimetric.size], codes[:, -self.quasimetric.size :]

    def _aims(self, goal_codes: Tensor) -> tuple[Tensor, Cost]:
        goals, embeddings = self._split(goal_codes)
        return goals, self.cost(embeddings)
