"""`heading`: a body with legs walks where the distance falls fastest. See docs/methods/legs.md.

Its points are places on the floor. A goal's coordinates reach neither the heading nor the low-level
policy, but through the distance. They tell only that the body has arrived.
"""

import itertools
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from farreach.core.batches import Field, Request
from farreach.core.interface.reading import Interface
from farreach.core.policy import Behaviour
from farreach.core.task import Array, TaskSpec
from farreach.learners.base.agent import tensor
from farreach.learners.base.group import Group
from farreach.learners.base.method import Batches, Context
from farreach.learners.base.noise import correlated_noise
from farreach.learners.cqm.config import SOFTNESS, CQMConfig, low_level_config
from farreach.learners.cqm.controller import ControllerTrainer, Cost, Losses, Pairs
from farreach.learners.cqm.goal_space import TRAP_DELAY, GoalSpaceController, unit
from farreach.learners.cqm.legged import LeggedPolicy, picked
from farreach.learners.cqm.quasimetric import Space
from farreach.learners.networks.features import FourierFeatures
from farreach.learners.sac.agent import SoftControlConfig
from farreach.learners.sac.trainer import SoftTrainer

_SUBGOAL_STEPS = 10  # long enough for a body's sway to average out
_LOW_LEVEL = SoftControlConfig(
    discount=0.96, learning_rate=2e-3, temperature=0.02, noise_correlation=0.97
)
_ENTROPY = -0.2  # for each joint; with less the walk is brittle, and falls more often
_VEER = 0.6  # radians by which exploration strays from the heading, as a standard deviation
_ARRIVAL = 0.25  # moves, if the task has no radius of success
_SWAY = 0.3  # radians between a step's heading in hindsight and where the body then went
# Shares of the run between which steadiness comes in. A body that fears falls from the start
# learns to stand still.
_CARE = (0.15, 0.5)
_SHORTEST = 5000  # updates: a shorter run counts as the beginning of one this long
_STEP_FIELDS: tuple[Field, ...] = ("observation", "action", "next_observation", "terminated")
_PAIR_FIELDS: tuple[Field, ...] = ("achieved", "future_achieved", "future_steps")


def _on_the_floor(spec: TaskSpec) -> TaskSpec:
    """Of a goal that tells more, such as a whole observation, only the place counts."""
    return replace(spec, goal_shape=(2,), interface=Interface())


class Heading(GoalSpaceController):
    priority = 3
    move_steps: int

    def __init__(self, config: CQMConfig, spec: TaskSpec) -> None:
        assert spec.body
        super().__init__(config, _on_the_floor(spec))
        self.body = spec.body
        self.move_steps = config.subgoal_steps or _SUBGOAL_STEPS
        # An untrained body hardly moves, so this is the distance that it is meant to cover.
        self.subgoal_distance = self.move_steps * self.body.pace
        self.low_level_config = low_level_config(config, _LOW_LEVEL)
        self.low_level = LeggedPolicy(self.low_level_config, spec, self.body)

    @classmethod
    def objection(cls, spec: TaskSpec) -> str | None:
        return None if spec.body else "a body with legs, as in the presets ant and scene-legs"

    @classmethod
    def keys(cls, spec: TaskSpec) -> set[str]:
        return super().keys(spec) | {
            "rest",
            "goal_radius",
            "steadiness",
            "softness",
            "controller_from",
        }

    @classmethod
    def space(cls, config: CQMConfig, spec: TaskSpec) -> Space:
        return super().space(config, _on_the_floor(spec))

    def trainer(self, context: Context) -> "HeadingTrainer":
        return HeadingTrainer(self, context)

    def locate(self, observations: Tensor) -> Tensor:
        return torch.cat([picked(observations, self.body.position), observations], dim=1)

    def locate_goal(self, goals: Tensor) -> Tensor:
        return picked(goals, self.body.goal)

    def bearings(self, places: Tensor, cost: Cost, softness: float = SOFTNESS) -> Tensor:
        """The angle of each heading."""
        x, y = self.descent(places, cost, softness).unbind(dim=1)
        return torch.atan2(y, x)

    def act(self, states: Tensor, goals: Tensor, cost: Cost) -> Tensor:
        bearings = self.bearings(states[:, :2], cost, self.config.softness)
        actions = self.low_level.walk(states[:, 2:], unit(bearings))
        if not self.config.rest:
            return actions
        radius = self.config.goal_radius or _ARRIVAL * self.subgoal_distance
        return actions * ((goals - states[:, :2]).square().sum(dim=1, keepdim=True) > radius**2)

    def explore(self, goals: Tensor, cost: Cost, rng: np.random.Generator) -> Behaviour:
        """The probes cost as much as the physics, so they are made only once a move."""
        count, walk, steps = len(goals), self.low_level.walker(len(goals)), itertools.count()
        veer = correlated_noise((count,), self.low_level_config.noise_correlation, rng, _VEER)
        bearings, move_steps, joints = np.zeros(count), self.move_steps, self.spec.action_size

        def noisy(observations: Array) -> Array:
            if next(steps) % move_steps == 0:
                places = tensor(observations[:, self.body.position])
                bearings[:] = self.bearings(places, cost).numpy()
            veered = bearings + next(veer)
            noise = rng.standard_normal((count, joints), np.float32)
            return walk(observations.astype(np.float32, copy=False), veered, noise)

        return noisy


class HeadingTrainer(ControllerTrainer):
    def __init__(self, controller: Heading, context: Context) -> None:
        super().__init__()
        self._controller, self._config, self._context = (controller,), controller.config, context
        self.trap_delay = TRAP_DELAY * context.updates
        self.low_level = SoftTrainer(
            controller.low_level, controller.low_level_config, context, _ENTROPY, context.updates
        )

    def calibration_requests(self) -> dict[str, Request]:
        return {"sample": Request(32 * self._config.batch_size, ("observation",))}

    def calibrate(self, batches: Batches, features: FourierFeatures) -> None:
        (controller,) = self._controller
        observations = self._context.group.gather(batches["sample"]["observation"])
        places = picked(observations, controller.body.position)
        features.calibrate(places, places + controller.subgoal_distance, Group())
        controller.low_level.calibrate(observations)

    def requests(self) -> dict[str, Request]:
        discount = self._config.pair_discount or 1 - 1 / self._controller[0].move_steps
        fields = _PAIR_FIELDS if self._config.controller_from else _STEP_FIELDS + _PAIR_FIELDS
        return {"steps": Request(self._config.batch_size, fields, discount=discount)}

    def update(self, batches: Batches, learn_distance: Callable[[Pairs], Losses]) -> Losses:
        (controller,), steps = self._controller, batches["steps"]
        earlier, later = map(controller.locate_goal, (steps["achieved"], steps["future_achieved"]))
        if self._config.controller_from:
            return learn_distance(
                controller.pairs(earlier, later, steps["future_steps"], self._context)
            )
        headings = self._headings(later - earlier)
        schedule = self.low_level.optimiser  # its share falls where time will end the run
        updates = max(self._context.updates, _SHORTEST)
        done = torch.maximum(schedule.steps[0] / updates, 1 - schedule.share)
        care = ((done - _CARE[0]) / (_CARE[1] - _CARE[0])).clamp(0, 1)
        steadiness = self._config.steadiness * (1.0 if self._context.trained else care)
        transitions = controller.low_level.transitions(steps, headings, steadiness)
        pairs = controller.pairs(earlier, later, steps["future_steps"], self._context)
        return learn_distance(pairs) | self.low_level.update(transitions)

    def _headings(self, moves: Tensor) -> Tensor:
        """Any heading is valid for a step. Half are about where the body went, and half random."""
        hindsight = torch.atan2(moves[:, 1], moves[:, 0])
        noise = self._context.normal(hindsight)
        noise[::2] *= _SWAY
        noise[1::2] *= 4  # a normal this wide is even around the circle
        return unit(hindsight + noise)


CONTROLLER = Heading
