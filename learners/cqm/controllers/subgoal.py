"""`subgoal`: a low-level policy makes for a point one move on. docs/methods/cqm.md describes it.

Its points are achieved goals, which a locator reads off the observations.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from farreach.core.batches import Field, Request
from farreach.core.interface.reading import Interface
from farreach.core.policy import Behaviour
from farreach.core.task import Array, TaskSpec
from farreach.learners.base.agent import tensor
from farreach.learners.base.group import Group
from farreach.learners.base.method import Batches, Context
from farreach.learners.base.optimiser import Optimiser
from farreach.learners.cqm.config import CQMConfig, low_level_config
from farreach.learners.cqm.controller import ControllerTrainer, Cost, Losses, Pairs
from farreach.learners.cqm.goal_space import TRAP_DELAY, GoalSpaceController
from farreach.learners.encoders.locator import PictureLocator, StateLocator
from farreach.learners.networks.features import FourierFeatures
from farreach.learners.sac.hindsight import SAC, SACConfig

_REACH = 1.3  # moves: the farthest subgoal that the low-level policy knows
_DIRECT = 3.0  # learned moves, below which a goal within reach has no wall before it
_LOW_LEVEL = SACConfig(
    hidden=(96, 96), learning_rate=2e-3, discount=0.93, choice_temperature=0.3, noise=0.7
)
_PAIR_DISCOUNT = 0.85
_LOCATED = 8  # rows of a batch for each that the locator learns from
_LONGEST_MOVE = 12  # steps, if it is measured
_BRISK = 0.9  # the quantile of the warm-up's speeds at which a move is made
_FIELDS: tuple[Field, ...] = (
    *("action", "terminated", "desired"),
    *("achieved", "next_achieved", "future_achieved", "future_steps"),
)


class Subgoal(GoalSpaceController):
    """A state is the point, then the senses: the observation, or of a picture the point again."""

    priority = 0
    move_steps: Tensor
    subgoal_distance: Tensor

    def __init__(self, config: CQMConfig, spec: TaskSpec) -> None:
        super().__init__(config, spec)
        self.locator = (PictureLocator if spec.pixels else StateLocator)(spec, self.size)
        # The low-level policy sees the senses, and then its offset from a subgoal.
        senses = self.size if spec.pixels else math.prod(spec.observation_shape)
        self.low_level_spec = replace(
            spec,
            observation_shape=(senses + self.chart.size,),
            goal_shape=(self.chart.size,),
            pixels=False,
            interface=Interface(),
            servos=None,
        )
        self.low_level_config = low_level_config(config, _LOW_LEVEL)
        self.low_level = SAC.build_policy(self.low_level_config, self.low_level_spec)
        self.register_buffer("subgoal_distance", torch.ones(()))
        self.register_buffer("move_steps", torch.ones(()))

    @classmethod
    def objection(cls, spec: TaskSpec) -> str | None:
        return "goals that are coordinates" if spec.pixels and spec.goal_shape is None else None

    def trainer(self, context: Context) -> "SubgoalTrainer":
        return SubgoalTrainer(self, context)

    def locate(self, observations: Tensor) -> Tensor:
        points = self.locator(observations)
        return torch.cat([points, points if self.spec.pixels else observations.flatten(1)], dim=1)

    def act(self, states: Tensor, goals: Tensor, cost: Cost) -> Tensor:
        codes = self.low_level.encode(self._aimed(states, goals, cost))
        return self.low_level.act(codes, self._arrival(goals))

    def logits(self, states: Tensor, goals: Tensor, cost: Cost) -> Tensor:
        codes = self.low_level.encode(self._aimed(states, goals, cost))
        return self.low_level.logits(codes, self._arrival(goals))

    def explore(self, goals: Tensor, cost: Cost, rng: np.random.Generator) -> Behaviour:
        noisy = self.low_level.explore(self._arrival(goals), rng)

        def steer(observations: Array) -> Array:
            return noisy(self._aimed(self.locate(tensor(observations)), goals, cost).numpy())

        return steer

    def _arrival(self, goals: Tensor) -> Tensor:
        return self.low_level.encode_goal(torch.zeros_like(goals[:, : self.chart.size]))

    def _aimed(self, states: Tensor, goals: Tensor, cost: Cost) -> Tensor:
        """The low-level policy's observation. Within reach, the goal itself is the subgoal."""
        points, senses = states[:, : self.size], states[:, self.size :]
        onward = normalize(self.descent(points, cost), dim=1)
        direct = self.chart.offsets(points, goals) / self.subgoal_distance
        near = direct.square().sum(dim=1, keepdim=True) < _REACH**2
        near = near & (cost(points[:, None]) < _DIRECT)
        return torch.cat([senses, -torch.where(near, direct, onward)], dim=1)


class SubgoalTrainer(ControllerTrainer):
    def __init__(self, controller: Subgoal, context: Context) -> None:
        super().__init__()
        self._controller, self._config, self._context = (controller,), controller.config, context
        self.trap_delay = TRAP_DELAY * context.updates
        states: tuple[Field, ...] = ("observation", "next_observation")
        self._fields = _FIELDS if controller.spec.pixels else (*_FIELDS, *states)
        self.low_level = SAC(controller.low_level_config, controller.low_level_spec, context)
        controller.low_level = self.low_level.policy
        rate = self._config.learning_rate
        self.locator_optimiser = Optimiser(
            controller.locator.parameters(), rate, context.group, context.updates
        )

    def calibration_requests(self) -> dict[str, Request]:
        size = self._config.batch_size
        return {
            "steps": Request(32 * size, self._fields, discount=0.5),
            "seen": Request(4 * size, ("observation", "achieved")),
        }

    def calibrate(self, batches: Batches, features: FourierFeatures) -> None:
        """A move lasts about as long as the body takes to change its velocity."""
        (controller,), gather = self._controller, self._context.group.gather
        steps, seen = batches["steps"], batches["seen"]
        achieved = gather(seen["achieved"].flatten(1))
        controller.locator.calibrate(gather(seen["observation"]), achieved)
        here, there, later, desired = (
            gather(steps[field].flatten(1))
            for field in ("achieved", "next_achieved", "future_achieved", "desired")
        )
        offsets = controller.chart.offsets
        speeds, second = offsets(here, there).norm(dim=1), gather(steps["future_steps"]) == 2
        changes = (offsets(there, later) - offsets(here, there)).norm(dim=1)
        inertia = (speeds * second).sum() / (changes * second).sum().clamp(min=1e-12)
        controller.move_steps.fill_(self._config.subgoal_steps or inertia.clamp(1, _LONGEST_MOVE))
        # An object that the warm-up seldom moved has no speed to go by.
        least = 0.02 * offsets(here, desired).norm(dim=1).mean()
        brisk = controller.move_steps * speeds.quantile(_BRISK)
        controller.subgoal_distance.copy_(brisk.maximum(least))
        points = torch.cat([here, desired])
        features.calibrate(points, points + controller.subgoal_distance, Group())
        self.low_level.phase(0).update({"sample": self._relabelled(steps)})

    def requests(self) -> dict[str, Request]:
        size, discount = self._config.batch_size, self._config.pair_discount or _PAIR_DISCOUNT
        return {
            "steps": Request(size, self._fields, discount=discount),
            "seen": Request(size // _LOCATED, ("observation", "achieved")),
        }

    def update(self, batches: Batches, learn_distance: Callable[[Pairs], Losses]) -> Losses:
        (controller,), steps, seen = self._controller, batches["steps"], batches["seen"]
        errors = controller.locator(seen["observation"]) - seen["achieved"].flatten(1)
        missed = errors.abs().mean() / controller.subgoal_distance
        self.locator_optimiser.minimise(missed)
        earlier, later = steps["achieved"].flatten(1), steps["future_achieved"].flatten(1)
        pairs = controller.pairs(earlier, later, steps["future_steps"], self._context)
        losses = learn_distance(pairs) | {"locator": missed.detach()}
        relabelled = self._relabelled(steps)
        goals = {"achieved": relabelled["desired"]}
        return losses | dict(self.low_level.phase(1).update({"steps": relabelled, "goals": goals}))

    def _relabelled(self, steps: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Steps as the low-level policy sees them, towards random subgoals, since any is valid."""
        (controller,), context = self._controller, self._context
        here, there = steps["achieved"].flatten(1), steps["next_achieved"].flatten(1)
        lengths = torch.rand(len(here), 1, generator=context.generator, device=here.device)
        moves = controller.chart.offsets(here, there)
        before = _REACH * lengths * normalize(context.normal(moves), dim=1)
        after = before + moves / controller.subgoal_distance
        if not controller.spec.pixels:
            here, there = steps["observation"].flatten(1), steps["next_observation"].flatten(1)
        arrival = torch.zeros_like(before)
        return {
            "observation": torch.cat([here, before], dim=1),
            "next_observation": torch.cat([there, after], dim=1),
            "achieved": before,
            "next_achieved": after,
            "desired": arrival,
            "future_achieved": arrival,
            "action": steps["action"],
            "terminated": steps["terminated"],
        }


CONTROLLER = Subgoal
