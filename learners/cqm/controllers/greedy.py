"""`greedy`: takes the action that a learned model says leads nearest to the goal.

Its points are whole observations, and a move is one step.
"""

import itertools
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from farreach.core.batches import Request
from farreach.core.policy import Behaviour
from farreach.core.task import Array, TaskSpec
from farreach.learners.base.agent import boltzmann, tensor
from farreach.learners.base.method import Batches, Context
from farreach.learners.base.noise import correlated_noise
from farreach.learners.base.optimiser import Optimiser
from farreach.learners.cqm.config import SHARE, CQMConfig
from farreach.learners.cqm.controller import Controller, ControllerTrainer, Cost, Losses, Pairs
from farreach.learners.cqm.quasimetric import Space
from farreach.learners.networks.dynamics import BAND, Dynamics, InverseDynamics
from farreach.learners.networks.features import FourierFeatures
from farreach.learners.networks.hazard import Hazard
from farreach.learners.networks.support import Support

_MAX_ACTIONS = 4  # dimensions; every corner of the action box is tried
_HOLDS = (1, 2, 4)  # steps for which an action is imagined held, to see past a small dip
_DELAY_COST = 0.05  # for each of those steps, so that of two equal outcomes the sooner wins
_CAUTION = 0.3  # of the distance, the most that a penalty adds: a goal may lie outside the data
_GREED = 0.3  # the weight of the best action beside noise of unit variance, when exploring
_TEMPERATURE = 1.0  # steps, of the Boltzmann policy over discrete actions
_NOISE_CORRELATION = 0.95
_PAIR_DISCOUNT = 0.9
_FAILURE = 30.0  # steps, that a sure failure counts as
_LANDING_RANGE = 3.0  # learned steps, beyond which a goal that seems at hand is behind a wall
_LANDING_MISS = 0.4  # typical steps


class Greedy(Controller):
    priority = 2
    move_steps = 1.0
    choices: Tensor
    directions: Tensor

    def __init__(self, config: CQMConfig, spec: TaskSpec) -> None:
        super().__init__(config, spec)
        (size,) = spec.observation_shape
        self.dynamics = Dynamics(size, spec.action_size, band=(0.2, 2.2) if spec.lattice else BAND)
        if spec.discrete:
            choices = torch.eye(spec.action_size)
        else:
            # Only corners: one that a wall blocks on one axis still moves on the others, so an
            # error of the model beside a wall does not stop the agent.
            choices = torch.tensor(list(itertools.product((-1.0, 1.0), repeat=spec.action_size)))
        self.register_buffer("choices", choices)
        if config.lookahead and not spec.discrete:
            ways = itertools.product((-1.0, 1.0, 0.0), repeat=spec.action_size)
            self.register_buffer("directions", torch.tensor(list(ways)[:-1]), persistent=False)
        self.support = Support(size) if config.support_weight else None
        codes = self.dynamics.features.size
        self.hazard = Hazard(codes, spec.action_size, spec.discrete) if spec.fails else None
        lands = config.rest and not spec.discrete
        self.inverse = InverseDynamics(size, spec.action_size) if lands else None

    @classmethod
    def objection(cls, spec: TaskSpec) -> str | None:
        if len(spec.observation_shape) > 1 or spec.goal_shape is not None:
            return "observations and goals that are one state vector"
        if not spec.discrete and spec.action_size > _MAX_ACTIONS:
            return f"discrete actions or at most {_MAX_ACTIONS} continuous ones"
        return None

    @classmethod
    def keys(cls, spec: TaskSpec) -> set[str]:
        continuous = (
            [] if spec.discrete else ["lookahead", "noise_correlation", "rest", "final_approach"]
        )
        return {"support_weight", "coarseness", *continuous}

    @classmethod
    def space(cls, config: CQMConfig, spec: TaskSpec) -> Space:
        # On a grid a wall is one step thick, where a ball takes several to cross as much.
        band = (0.03, 1.4) if spec.lattice else (0.02, 0.55)
        return Space(spec.observation_shape[0], band, config.coarseness)

    def trainer(self, context: Context) -> "GreedyTrainer":
        return GreedyTrainer(self, context)

    def neighbours(self, points: Tensor) -> Tensor:
        ahead: Tensor = self.dynamics(points[:, None], self.choices)
        return ahead.round() if self.spec.lattice else ahead

    def penalised(self, costs: Tensor, points: Tensor) -> Tensor:
        """Raised where replay has not been."""
        if self.support is None:
            return costs
        outside: Tensor = self.support(points).detach()
        return costs + self.config.support_weight * outside

    def risks(self, points: Tensor) -> Tensor | float:
        return self._risks(points[:, None], self.choices)

    def act(self, states: Tensor, goals: Tensor, cost: Cost) -> Tensor:
        if self.spec.discrete:
            return self._costs(states, cost).argmin(dim=1)
        best = (self._survey if self.config.lookahead else self._corner)(states, cost)
        return self._landed(best, states, goals, cost) if self.inverse else best

    def logits(self, states: Tensor, goals: Tensor, cost: Cost) -> Tensor:
        return -self._costs(states, cost) / _TEMPERATURE

    def explore(self, goals: Tensor, cost: Cost, rng: np.random.Generator) -> Behaviour:
        if self.spec.discrete:
            return lambda seen: boltzmann(self._costs(tensor(seen), cost), _TEMPERATURE, rng)
        given = self.config.noise_correlation
        correlation = _NOISE_CORRELATION if given is None else given
        noise = correlated_noise((len(goals), self.spec.action_size), correlation, rng)

        def noisy(observations: Array) -> Array:
            best = self.choices[self._costs(tensor(observations), cost).argmin(dim=1)].numpy()
            actions: Array = (_GREED * best + next(noise)).clip(-1, 1).astype(np.float32)
            return actions

        return noisy

    def _costs(self, states: Tensor, cost: Cost) -> Tensor:
        ahead = self.neighbours(states)
        return self.penalised(cost(ahead), ahead) + self.risks(states)

    def _risks(self, states: Tensor, actions: Tensor) -> Tensor:
        if self.hazard is None:
            return states.new_zeros(())
        chances: Tensor = self.hazard(self.dynamics.features(states), actions)
        return _FAILURE * chances

    def _landed(self, best: Tensor, states: Tensor, goals: Tensor, cost: Cost) -> Tensor:
        """In place of `best`, an action within the box that ends on the goal, if one does."""
        assert self.inverse is not None
        whole, left = self.inverse(states, goals), cost(states[:, None])
        if steps := self.config.final_approach:
            needed = whole.abs().amax(dim=1, keepdim=True)
            clear = (needed < steps) & (left < _LANDING_RANGE * steps)
            best = torch.where(clear, whole / needed.clamp(min=1), best)
        found = whole.clamp(-1, 1)
        miss = self.dynamics.errors(states, found, goals).square().mean(dim=1)
        return torch.where(
            (miss[:, None] < _LANDING_MISS**2) & (left < _LANDING_RANGE), found, best
        )

    def _held(self, states: Tensor, actions: Tensor, steps: int) -> list[Tensor]:
        """After each step, where every action has led, as (batch, action, size)."""
        path = [states[:, None]]
        for _ in range(steps):
            path.append(self.dynamics(path[-1], actions))
        return path[1:]

    def _corner(self, states: Tensor, cost: Cost) -> Tensor:
        path = self._held(states, self.choices, _HOLDS[-1])
        ends = torch.stack([path[hold - 1] for hold in _HOLDS])
        distances = self.penalised(cost(ends), ends)
        costs = [each + _DELAY_COST * hold for each, hold in zip(distances, _HOLDS, strict=True)]
        if self.hazard is not None:  # the greatest on the way, so that no hold leaps over one
            risks = [self._risks(at, self.choices) for at in (states[:, None], *path[:-1])]
            worst = list(itertools.accumulate(risks, torch.maximum))
            costs = [each + worst[hold - 1] for each, hold in zip(costs, _HOLDS, strict=True)]
        return self.choices[torch.stack(costs).amin(dim=0).argmin(dim=1)]

    def _survey(self, states: Tensor, cost: Cost) -> Tensor:
        """The direction that ends nearest, with the mean penalty of the states on the way."""
        path = self._held(states, self.directions, self.config.lookahead)
        costs = cost(path[-1])
        if self.support is not None:
            penalty = self.config.support_weight * self.support(torch.stack(path)).mean(dim=0)
            costs = costs + penalty.minimum(_CAUTION * costs)
        if self.hazard is not None:
            risks = [self._risks(at, self.directions) for at in (states[:, None], *path[:-1])]
            costs = costs + torch.stack(risks).amax(dim=0)
        return self.directions[costs.argmin(dim=1)]


class GreedyTrainer(ControllerTrainer):
    trap_delay = 600

    def __init__(self, controller: Greedy, context: Context) -> None:
        super().__init__()
        self._controller, self._config, self._context = (controller,), controller.config, context
        rate = self._config.learning_rate
        self.optimiser = Optimiser(controller.parameters(), rate, context.group, context.updates)

    def calibration_requests(self) -> dict[str, Request]:
        return {"steps": Request(32 * self._config.batch_size, ("observation", "next_observation"))}

    def calibrate(self, batches: Batches, features: FourierFeatures) -> None:
        (controller,), steps = self._controller, batches["steps"]
        for each in (features, *controller.modules()):
            if isinstance(each, FourierFeatures):
                each.calibrate(steps["observation"], steps["next_observation"], self._context.group)

    def requests(self) -> dict[str, Request]:
        size, discount = self._config.batch_size, self._config.pair_discount or _PAIR_DISCOUNT
        steps = Request(size, ("observation", "action", "next_observation", "terminated"))
        pairs = Request(size // SHARE, ("observation", "future_observation"), discount=discount)
        return {"steps": steps} | ({"pairs": pairs} if self._config.contrast_weight else {})

    def update(self, batches: Batches, learn_distance: Callable[[Pairs], Losses]) -> Losses:
        (controller,), steps, far = self._controller, batches["steps"], batches.get("pairs")
        here, there, actions = steps["observation"], steps["next_observation"], steps["action"]
        contrasted = (far["observation"], far["future_observation"]) if far else None
        losses = learn_distance(Pairs(here, there, 1.0, contrasted))
        pushes = controller.choices[actions] if controller.spec.discrete else actions
        own = {"model": controller.dynamics.loss(here, pushes, there)}
        if controller.support is not None:
            own["support"] = controller.support.loss(here, self._context.generator)
        if controller.hazard is not None:
            before, after = map(controller.dynamics.features, (here, there))
            failed, group = steps["terminated"], self._context.group
            own["hazard"] = controller.hazard.loss(before, pushes, after, failed, group)
        if controller.inverse is not None:
            own["inverse"] = controller.inverse.loss(here, actions, there)
        self.optimiser.minimise(torch.stack([*own.values()]).sum())
        return losses | {name: loss.detach() for name, loss in own.items()}


CONTROLLER = Greedy
