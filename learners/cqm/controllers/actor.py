"""`actor`: an actor-critic moves an object to subgoals. docs/methods/objects.md describes it.

Its points are achieved goals, which the body moves only by contact, and a move is one brisk step of
the object.
"""

import itertools
import math
from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from farreach.core.batches import Field, Request
from farreach.core.policy import Behaviour
from farreach.core.task import Array, TaskSpec
from farreach.learners.base.agent import tensor
from farreach.learners.base.group import Group
from farreach.learners.base.method import Batches, Context
from farreach.learners.base.noise import correlated_noise
from farreach.learners.base.optimiser import Optimiser
from farreach.learners.cqm.approach import Approach
from farreach.learners.cqm.config import CQMConfig, low_level_config
from farreach.learners.cqm.controller import ControllerTrainer, Cost, Losses, Pairs
from farreach.learners.cqm.goal_space import TRAP_DELAY, GoalSpaceController
from farreach.learners.cqm.mover import Mover, MoverTrainer, Steps
from farreach.learners.encoders.locator import StateLocator
from farreach.learners.networks.features import FourierFeatures
from farreach.learners.sac.agent import SoftControlConfig

_LOW_LEVEL = SoftControlConfig(
    hidden=(128, 128, 128),
    learning_rate=2e-3,
    discount=0.96,
    noise_correlation=0.8,
)
# A batch from pictures may have this field: whether the object is in sight, before and after.
SIGHTED = "sighted"
_TURNS = 4  # updates of the actor-critic for each of the distance
_POOL = 2  # rows drawn for each that the actor-critic learns from
_HINDSIGHT = 0.8  # the share of goals that are later states
_HINDSIGHT_DISCOUNT = 0.97
_FAVOUR = 8.0  # how much likelier a row is drawn if the object went on to move
_UNSEEN_COST = 2.0  # steps, that one counts as which leaves the object hidden
_NOISE = (0.05, 0.6)  # the least and the most deviation of an episode's exploration
_APPROACH = (-0.15, 0.4)  # of an episode: the longest that it approaches; below 0, it never does
_TETHER = (1.0, 2.6)  # the gap at which such an episode turns back; one in contact is about 1
_MEMORY = 200  # updates over which the approach's fits average
_CONTACT = (0.05, 3.0)  # moves; an object that is faster is falling
_RADIUS = 0.15  # of the median distance to a training goal, if the task has no radius of success
_SUBGOAL = 0.6  # of the reach
_DETOUR = 1.5  # learned distance over the reach, below which a goal has no wall before it
_FIELDS: tuple[Field, ...] = (
    *("observation", "action", "next_observation", "terminated", "desired"),
    *("achieved", "next_achieved", "future_achieved"),
)


class ActorCritic(GoalSpaceController):
    """A state is the point, and then the observation."""

    priority = -1
    by_contact = True
    move_steps = 1.0
    subgoal_distance: Tensor

    def __init__(self, config: CQMConfig, spec: TaskSpec) -> None:
        super().__init__(config, spec)
        self.locator = StateLocator(spec, self.size)
        self.low_level_config = low_level_config(config, _LOW_LEVEL)
        senses = math.prod(spec.observation_shape)
        self.low_level = Mover(senses, self.chart.size, spec.action_size, self.low_level_config)
        self.approach = Approach(senses, self.size, spec.action_size)
        self.register_buffer("subgoal_distance", torch.ones(()))

    @classmethod
    def objection(cls, spec: TaskSpec) -> str | None:
        return "states and continuous actions" if spec.pixels or spec.discrete else None

    @classmethod
    def keys(cls, spec: TaskSpec) -> set[str]:
        return super().keys(spec) - {"subgoal_steps"} | {"goal_radius", "subgoals"}

    def trainer(self, context: Context) -> "ActorTrainer":
        return ActorTrainer(self, context)

    def locate(self, observations: Tensor) -> Tensor:
        return torch.cat([self.locator(observations), observations.flatten(1)], dim=1)

    def act(self, states: Tensor, goals: Tensor, cost: Cost) -> Tensor:
        points, senses = states[:, : self.size], states[:, self.size :]
        offsets, reach = self.chart.offsets(points, goals), self.low_level.reach
        if self.config.subgoals:
            onward = _SUBGOAL * reach * normalize(self.descent(points, cost), dim=1)
            near = offsets.square().sum(dim=1, keepdim=True) < reach**2
            near = near & (self.subgoal_distance * cost(points[:, None]) < _DETOUR * reach)
            offsets = torch.where(near, offsets, onward)
        return self.low_level.act(senses, offsets)

    def explore(self, goals: Tensor, cost: Cost, rng: np.random.Generator) -> Behaviour:
        """Training goals set the reach, so they need no subgoals.

        Each episode has its own amount of noise, so some are exact and some find new contacts.
        """
        count, size, clock = len(goals), self.spec.action_size, itertools.count()
        noise = correlated_noise((count, size), self.low_level_config.noise_correlation, rng)
        deviation = rng.uniform(*_NOISE, (count, 1))
        own, approach = self.low_level.quick(), self.approach.behaviour()
        approaching = self.spec.episode_steps * rng.uniform(*_APPROACH, (count, 1))
        tether = np.where(approaching > 0, rng.uniform(*_TETHER, (count, 1)), np.inf)
        starts: list[Tensor] = []

        def noisy(observations: Array) -> Array:
            seen = tensor(observations)
            senses, points = seen.flatten(1), self.locator(seen)
            best = own(senses, self.chart.offsets(points, goals))
            if approach:
                back, gap = approach(senses, points)
                if not starts:
                    starts.append(points)
                moved = self.chart.offsets(starts[0], points).norm(dim=1) > self.subgoal_distance
                approaching[moved.numpy()] = 0
                best = np.where((gap > tether) | (next(clock) < approaching), back, best)
            actions: Array = (best + deviation * next(noise)).clip(-1, 1).astype(np.float32)
            return actions

        return noisy


class ActorTrainer(ControllerTrainer):
    radius: Tensor
    units: Tensor  # of the radius, in one of each coordinate of an offset

    def __init__(self, controller: ActorCritic, context: Context) -> None:
        super().__init__()
        self._controller, self._config, self._context = (controller,), controller.config, context
        self.trap_delay = TRAP_DELAY * context.updates
        self.low_level = MoverTrainer(
            controller.low_level, controller.low_level_config, context, _TURNS * context.updates
        )
        self.locator_optimiser = Optimiser(
            controller.locator.parameters(),
            self._config.learning_rate,
            context.group,
            context.updates,
        )
        self.register_buffer("radius", torch.ones(()))
        units = controller.spec.readings[1].unit if self._config.goal_radius else ()
        self.register_buffer("units", torch.tensor(units or 1.0), persistent=False)

    def calibration_requests(self) -> dict[str, Request]:
        return {"steps": Request(32 * self._config.batch_size, _FIELDS)}

    def calibrate(self, batches: Batches, features: FourierFeatures) -> None:
        (controller,), steps = self._controller, batches["steps"]
        seen, here, there, desired = (
            self._context.group.gather(steps[field].flatten(1))
            for field in ("observation", "achieved", "next_achieved", "desired")
        )
        controller.locator.calibrate(seen, here)
        apart = controller.chart.offsets(here, desired).norm(dim=1).clamp(min=1e-12)
        self.radius.fill_(self._config.goal_radius or _RADIUS * apart.median())
        controller.low_level.calibrate(seen, apart.quantile(0.9))
        # Weighted by their lengths, steps in which nothing moves count for nothing.
        lengths = controller.chart.offsets(here, there).norm(dim=1)
        lengths = lengths * self._context.group.gather(_sighted(steps).amin(dim=1))
        brisk = lengths.square().sum() / lengths.sum().clamp(min=1e-12)
        controller.subgoal_distance.copy_(brisk.clamp(apart.median() / 20, apart.median() / 2))
        points = torch.cat([here, desired])
        features.calibrate(points, points + controller.subgoal_distance, Group())
        controller.approach.calibrate(seen, points)
        self._observe(_flat(steps), share=1)

    def requests(self) -> dict[str, Request]:
        size = _POOL * _TURNS * self._config.batch_size
        discount = self._config.pair_discount or _HINDSIGHT_DISCOUNT
        return {"steps": Request(size, _FIELDS, discount=discount)}

    def update(self, batches: Batches, learn_distance: Callable[[Pairs], Losses]) -> Losses:
        (controller,) = self._controller
        steps = _flat(batches["steps"])
        size, move = len(steps["action"]) // (_POOL * _TURNS), controller.subgoal_distance
        here, there = steps["achieved"], steps["next_achieved"]
        missed = (controller.locator(steps["observation"][:size]) - here[:size]).abs().mean() / move
        self.locator_optimiser.minimise(missed)
        # Each step is bounded by its own length, so the distance is that of the object's paths.
        lengths = self._observe(steps)
        rows = self._drawn(lengths.clamp(max=1) + 1e-6, size)
        losses = learn_distance(
            controller.pairs(here[rows], there[rows], lengths[rows], self._context)
        )
        for turn in self._relabelled(steps, _TURNS * size).split(size):
            own = self.low_level.update(turn)
        moved = (lengths > _CONTACT[0]).float().mean()
        return losses | own | {"locator": missed.detach(), "moved": moved}

    def _observe(self, steps: Mapping[str, Tensor], share: float = 1 / _MEMORY) -> Tensor:
        """Shows the steps to the approach. Gives how far each took the object, in moves."""
        (controller,), here = self._controller, steps["achieved"]
        offsets = controller.chart.offsets(here, steps["next_achieved"])
        moves: Tensor = offsets.norm(dim=1) / controller.subgoal_distance
        moves = moves * _sighted(steps).amin(dim=1)
        step = steps["observation"], steps["action"], steps["next_observation"]
        touched = (_CONTACT[0] < moves) & (moves < _CONTACT[1])
        controller.approach.observe(step, here, touched, self._context.group, share)
        return moves

    def _relabelled(self, steps: Mapping[str, Tensor], count: int) -> Steps:
        """Most goals are later states, from the episodes in which the object moved."""
        later, offsets = steps["future_achieved"], self._controller[0].chart.offsets
        sighted = _sighted(steps)
        moved = self._beyond_radius(offsets(steps["achieved"], later)) * sighted[:, 0]
        rows = self._drawn(1 + (_FAVOUR - 1) * moved, count)
        # In hindsight, a hidden object would seem to jump to any goal as it comes into sight.
        hindsight = self._uniform(count, later)[:, None] < _HINDSIGHT * sighted[rows, :1]
        goals = later[rows].where(hindsight, steps["desired"][rows])
        next_offsets = offsets(steps["next_achieved"][rows], goals)
        # Nothing hidden is at its goal, or the policy would learn to "move" an object by hiding it.
        unseen = _UNSEEN_COST * (1 - sighted[rows, 1])
        return Steps(
            senses=steps["observation"][rows],
            offsets=offsets(steps["achieved"][rows], goals),
            actions=steps["action"][rows],
            next_senses=steps["next_observation"][rows],
            next_offsets=next_offsets,
            missed=self._beyond_radius(next_offsets).float().maximum(unseen),
            terminated=steps["terminated"][rows, 0],
        )

    def _beyond_radius(self, offsets: Tensor) -> Tensor:
        return torch.gt((offsets * self.units).norm(dim=1), self.radius)

    def _drawn(self, weights: Tensor, count: int) -> Tensor:
        totals = weights.cumsum(dim=0)
        rows = torch.searchsorted(totals, totals[-1] * self._uniform(count, weights))
        return rows.clamp(max=len(weights) - 1)

    def _uniform(self, count: int, like: Tensor) -> Tensor:
        return torch.rand(count, generator=self._context.generator, device=like.device)


def _sighted(steps: Mapping[str, Tensor]) -> Tensor:
    points = steps["achieved"]
    return steps[SIGHTED].float() if SIGHTED in steps else points.new_ones(len(points), 2)


def _flat(steps: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {field: values.reshape(len(values), -1) for field, values in steps.items()}


CONTROLLER = ActorCritic
