"""Lets a baseline steer a gait that `cqm` has trained, so that runs differ only in the way they go.

The baseline learns as it would for a point on the floor. Its states are places, and one of its
steps is a move of the controller `heading`.
"""

import math
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, Generic, TypeVar, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from farreach.core.batches import Field, Request
from farreach.core.options import option
from farreach.core.policy import Behaviour
from farreach.core.task import Array, TaskSpec
from farreach.learners.base.agent import Agent
from farreach.learners.base.method import Batches, Context, Method, Phase, TaskFacts
from farreach.learners.cqm.config import CQMConfig
from farreach.learners.cqm.controller import Cost
from farreach.learners.cqm.controllers.heading import Heading
from farreach.learners.networks.inputs import InputsConfig, require_states
from farreach.learners.networks.layers import check_widths

_RING = 0.5**0.5  # moves: the deviation of a true distance over a ring of neighbours
_FIELDS: tuple[Field, ...] = (
    *("achieved", "desired", "onward_achieved"),
    *("future_achieved", "future_steps"),
)


@dataclass(frozen=True)
class BaselineConfig(InputsConfig):
    """The keys of every baseline that can steer a gait."""

    hidden: tuple[int, ...] = option((128, 128), "Units in each layer of its networks.")
    batch_size: int = option(256, "Transitions in an update, over all learners.", ge=2, le=65536)
    learning_rate: float = option(3e-3, "Adam's first rate, which falls along a cosine.", gt=0)
    noise_correlation: float = option(
        0.9, "The correlation of exploration noise from step to step.", ge=0, le=1
    )
    controller_from: str | None = option(
        None,
        "For a body with legs: a run of `cqm`, whose gait this method steers and does not train.",
        pattern=".",
    )
    low_level_hidden: tuple[int, ...] | None = option(
        None, "With `controller_from`: as that run has it."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_widths("hidden", self.hidden)
        if self.low_level_hidden is not None:
            check_widths("low_level_hidden", self.low_level_hidden)


class Guide(Agent):
    """An agent that can show a gait the way."""

    @abstractmethod
    def ring_costs(self, rings: Tensor, goal_codes: Tensor) -> Tensor:
        """How little it likes each place of a ring around the body, as (batch, place)."""


class Walker(Agent):
    """A code is a place, and for a state its observation after that."""

    between_goals = True

    def __init__(self, config: BaselineConfig, spec: TaskSpec, floor: Guide) -> None:
        super().__init__(spec)
        self.floor = floor
        gait = CQMConfig(low_level_hidden=config.low_level_hidden, rest=False)
        self.controller = Heading(gait, spec)

    def load(self, weights: Mapping[str, Array]) -> None:
        super().load(weights)
        own = {name: at for name, at in weights.items() if name.startswith("floor.")}
        self.floor.load({name.removeprefix("floor."): at for name, at in own.items()})

    def encode(self, observations: Tensor) -> Tensor:
        return self.controller.locate(observations)

    def encode_goal(self, goals: Tensor) -> Tensor:
        return self.controller.locate_goal(goals.flatten(1))

    def gap(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        return self.floor.gap(self.floor.encode(codes[:, :2]), self.floor.encode_goal(goal_codes))

    def act(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        return self.controller.act(codes, goal_codes, self._cost(goal_codes))

    def explore(self, goal_codes: Tensor, rng: np.random.Generator) -> Behaviour:
        return self.controller.explore(goal_codes, self._cost(goal_codes), rng)

    def _cost(self, goals: Tensor) -> Cost:
        """Whatever their unit, a ring's costs are scaled to spread as a true distance's do."""
        goal_codes = self.floor.encode_goal(goals)

        def cost(rings: Tensor) -> Tensor:
            costs = self.floor.ring_costs(rings, goal_codes)
            costs = normalize(costs - costs.mean(dim=1, keepdim=True), dim=1)
            return _RING * math.sqrt(rings.shape[1]) * costs

        return cost


C = TypeVar("C", bound=BaselineConfig)
A = TypeVar("A", bound=Guide)


class Steering(Method[C], Generic[C, A]):
    """A method on states that may borrow a gait. Its `spec` and `agent` are then the floor's."""

    headings: ClassVar[int]  # its actions' size on the floor; 0 if its distance shows the way

    def __init__(self, config: C, spec: TaskSpec, context: Context) -> None:
        super().__init__(config, self._own_spec(config, spec), context)
        self.policy = self.build_policy(config, spec)

    @property
    def agent(self) -> A:
        """The part of the policy that it trains."""
        return cast(A, self.policy.floor if isinstance(self.policy, Walker) else self.policy)

    @classmethod
    @abstractmethod
    def build_agent(cls, config: C, spec: TaskSpec) -> A: ...

    @abstractmethod
    def own_phase(self, update: int) -> Phase:
        """`phase`, in the terms of `spec`."""

    @classmethod
    def build_policy(cls, config: C, spec: TaskSpec) -> Agent:
        require_states(cls.__name__.lower(), spec)
        own = cls._own_spec(config, spec)
        agent = cls.build_agent(config, own)
        return agent if own is spec else Walker(config, spec, agent)

    @classmethod
    def idle_keys(cls, config: C, facts: TaskFacts) -> dict[str, str]:
        idle = config.idle_inputs() | facts.unless_exploring("noise", "noise_correlation")
        if facts.spec.body and config.controller_from:
            reason = "the gait of agent.controller_from explores"
            return idle | dict.fromkeys(("noise", "noise_correlation"), reason)
        if not facts.spec.body:
            idle["controller_from"] = "this task's body has no legs"
        return idle | {"low_level_hidden": "there is no gait from agent.controller_from"}

    @classmethod
    def has_gait(cls, config: C) -> bool:
        return bool(config.controller_from)

    def phase(self, update: int) -> Phase:
        phase = self.own_phase(update)
        if not isinstance(self.policy, Walker):
            return phase
        controller = self.policy.controller
        steps = controller.move_steps
        requests = {
            name: Request(
                own.size, _FIELDS, discount=own.discount ** (1 / steps), span=steps * own.span
            )
            for name, own in phase.requests.items()
        }

        def train(batches: Batches) -> Mapping[str, Tensor]:
            return phase.update({name: self._moves(batches[name], controller) for name in requests})

        return replace(phase, requests=requests, update=train)

    def _moves(self, steps: Mapping[str, Tensor], controller: Heading) -> dict[str, Tensor]:
        """An action is how far the body went. Its falls are the gait's affair."""
        count, locate = controller.move_steps, controller.locate_goal
        here, path = locate(steps["achieved"]), steps["onward_achieved"][:, count - 1 :: count]
        path = locate(path.flatten(0, 1)).unflatten(0, path.shape[:2])
        places = {"": here, "next_": path[:, 0], "onward_": path}
        places["future_"] = locate(steps["future_achieved"])
        went = (path[:, 0] - here) / controller.subgoal_distance
        return {
            **{when + of: at for when, at in places.items() for of in ("observation", "achieved")},
            "desired": locate(steps["desired"]),
            "action": went.clamp(-1, 1)[:, : self.headings],
            "future_steps": (steps["future_steps"] + count - 1) // count,
            "terminated": torch.zeros_like(here[:, 0], dtype=torch.bool),
        }

    @classmethod
    def _own_spec(cls, config: C, spec: TaskSpec) -> TaskSpec:
        if not (spec.body and config.controller_from):
            return spec
        return TaskSpec((2,), None, False, cls.headings, spec.episode_steps)
