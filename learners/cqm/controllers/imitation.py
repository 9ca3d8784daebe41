"""`imitation`: takes the action that replay took on its way to a state like the goal.

It is for a data set with too many actions to try. A policy that is free to choose its own would
find the errors of whatever judged them. The distance, whose points are whole observations, tells it
only whether the objects are in place.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from farreach.core.batches import Field, Request
from farreach.core.policy import Behaviour
from farreach.core.task import Array, TaskSpec
from farreach.learners.base.agent import tensor
from farreach.learners.base.method import Batches, Context
from farreach.learners.base.noise import correlated_noise
from farreach.learners.base.optimiser import Optimiser
from farreach.learners.cqm.config import SHARE, CQMConfig, low_level_config
from farreach.learners.cqm.controller import Controller, ControllerTrainer, Cost, Losses, Pairs
from farreach.learners.cqm.quasimetric import Space
from farreach.learners.networks.features import FourierFeatures
from farreach.learners.networks.layers import network
from farreach.learners.networks.standardiser import Standardiser
from farreach.learners.sac.agent import SoftControlConfig

_LOW_LEVEL = SoftControlConfig(hidden=(256, 256, 256), learning_rate=2e-3, noise_correlation=0.8)
_BAND = (0.01, 0.2)
_PAIR_DISCOUNT = 0.97
# Trained long without it, the network tells by fine details that a goal is not from the data's next
# few steps, and then ignores the goal.
_WEIGHT_DECAY = 0.12
_LASTING = 2 / 3  # a coordinate's correlation with its next value, below which it is left out
_STILL = 0.01  # of a coordinate's typical step
_OFTEN = 1 / 3  # of the steps; a coordinate that is still in more belongs to an object
_PLACED = 5.0  # learned steps, within which the objects are where the goal has them
_CLIP = 8.0  # standard deviations of an input
_STATES: tuple[Field, ...] = ("observation", "next_observation", "future_observation")


class Imitation(Controller):
    priority = 1
    on_data = True
    imagines = False
    move_steps = 1.0
    lasting: Tensor
    objects: Tensor

    def __init__(self, config: CQMConfig, spec: TaskSpec) -> None:
        super().__init__(config, spec)
        (size,) = spec.observation_shape
        self.low_level_config = low_level_config(config, _LOW_LEVEL)
        self.standardiser = Standardiser(size)
        self.actor = network(2 * size + 1, *self.low_level_config.hidden, spec.action_size)
        self.register_buffer("lasting", torch.ones(size))
        self.register_buffer("objects", torch.zeros(size))

    @classmethod
    def objection(cls, spec: TaskSpec) -> str | None:
        if len(spec.observation_shape) > 1 or spec.goal_shape is not None or spec.discrete:
            return "continuous actions, and observations and goals that are one state vector"
        return None

    @classmethod
    def keys(cls, spec: TaskSpec) -> set[str]:
        return {"low_level_hidden", "low_level_learning_rate", "noise_correlation"}

    @classmethod
    def space(cls, config: CQMConfig, spec: TaskSpec) -> Space:
        return Space(spec.observation_shape[0], _BAND)

    def trainer(self, context: Context) -> "ImitationTrainer":
        return ImitationTrainer(self, context)

    def locate(self, observations: Tensor) -> Tensor:
        """Without the coordinates that hardly outlast a step, as the speeds of stiff servos.

        They say what the last action was. A policy that sees them learns to repeat it, and then
        never sets out from rest.
        """
        return self.lasting * observations

    def locate_goal(self, goals: Tensor) -> Tensor:
        return self.locate(goals)

    def act(self, states: Tensor, goals: Tensor, cost: Cost) -> Tensor:
        """Until the objects are in place, the body's part of the goal would only mislead it."""
        with_the_body_there = states.lerp(goals, 1 - self.objects)
        unplaced = cost(with_the_body_there[:, None]) > _PLACED
        return self.outputs(states, goals, unplaced.float()).clamp(-1, 1)

    def outputs(self, states: Tensor, goals: Tensor, objects_alone: Tensor) -> Tensor:
        here, there = (self.standardiser(each).clamp(-_CLIP, _CLIP) for each in (states, goals))
        offsets = (there - here) * (1 - objects_alone * (1 - self.objects))
        outputs: Tensor = self.actor(torch.cat([here, offsets, objects_alone], dim=1))
        return outputs

    def explore(self, goals: Tensor, cost: Cost, rng: np.random.Generator) -> Behaviour:
        config, shape = self.low_level_config, (len(goals), self.spec.action_size)
        noise = correlated_noise(shape, config.noise_correlation, rng, config.noise)

        def noisy(observations: Array) -> Array:
            best = self.act(self.locate(tensor(observations)), goals, cost).numpy()
            actions: Array = (best + next(noise)).clip(-1, 1).astype(np.float32)
            return actions

        return noisy


class ImitationTrainer(ControllerTrainer):
    def __init__(self, controller: Imitation, context: Context) -> None:
        super().__init__()
        self._controller, self._config, self._context = (controller,), controller.config, context
        rate = controller.low_level_config.learning_rate
        self.optimiser = Optimiser(
            controller.parameters(),
            rate,
            context.group,
            context.updates,
            weight_decay=_WEIGHT_DECAY,
        )

    def calibration_requests(self) -> dict[str, Request]:
        return {"steps": Request(32 * self._config.batch_size, ("observation", "next_observation"))}

    def calibrate(self, batches: Batches, features: FourierFeatures) -> None:
        (controller,), group = self._controller, self._context.group
        here, there = batches["steps"]["observation"], batches["steps"]["next_observation"]
        changes, variances = group.gather(there - here).var(dim=0), group.gather(here).var(dim=0)
        lasting = changes <= 2 * (1 - _LASTING) * variances
        controller.lasting.copy_(lasting | ~lasting.any())
        here, there = controller.locate(here), controller.locate(there)
        moves = group.gather(there - here).abs()
        still = moves < _STILL * moves.square().mean(dim=0).sqrt()
        controller.objects.copy_(still.float().mean(dim=0) > _OFTEN)
        points = group.gather(here)
        controller.standardiser.fit(points, points.std(dim=0).clamp(min=1e-6))
        features.calibrate(here, there, group)

    def requests(self) -> dict[str, Request]:
        size, discount = self._config.batch_size, self._config.pair_discount or _PAIR_DISCOUNT
        return {"steps": Request(size, (*_STATES, "action"), discount=discount)}

    def update(self, batches: Batches, learn_distance: Callable[[Pairs], Losses]) -> Losses:
        (controller,), steps = self._controller, batches["steps"]
        here, there, later = (controller.locate(steps[field]) for field in _STATES)
        alone = self._context.group.rows(here)[:, None] % 2 * controller.objects.amax()
        # The absolute error, since a median is not drawn aside by the data's random actions.
        error = (controller.outputs(here, later, alone) - steps["action"]).abs().mean()
        self.optimiser.minimise(error)
        losses = learn_distance(Pairs(here, there, 1.0, (here[::SHARE], later[::SHARE])))
        return losses | {"actor": error.detach()}


CONTROLLER = Imitation
