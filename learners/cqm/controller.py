"""What a controller is: the part of `cqm` that turns a learned distance into actions.

It also tells the distance what its **points** are, and its unit, the **move**: one step, or as many
as the body needs to make headway. A controller is in the policy, and so acts and is exported. Its
trainer is on learners alone.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from torch import Tensor, nn

from farreach.core.batches import Request
from farreach.core.policy import Behaviour
from farreach.core.task import TaskSpec
from farreach.learners.base.method import Batches, Context
from farreach.learners.cqm.config import CQMConfig
from farreach.learners.cqm.quasimetric import Space
from farreach.learners.networks.features import FourierFeatures

Cost = Callable[[Tensor], Tensor]
"""From points of shape (..., batch, choice, size), the moves that are left to each row's goal."""
Losses = dict[str, Tensor]


@dataclass(frozen=True)
class Pairs:
    """What the distance learns from: points, each with one that came `moves` later."""

    earlier: Tensor
    later: Tensor
    moves: Tensor | float
    contrasted: tuple[Tensor, Tensor] | None = None  # for InfoNCE, in place of every eighth pair
    scattered: Tensor | None = None  # points beside those of replay, for a space with ground


class Controller(nn.Module, ABC):
    priority: ClassVar[int]  # `auto` takes the highest that has no objection to the task
    by_contact: ClassVar[bool] = False  # it is for goals that only contact moves, as of objects
    on_data: ClassVar[bool] = False  # `auto` takes it only for a data set alone
    imagines: ClassVar[bool] = True  # it knows the `neighbours` of a point, so traps can be found
    rests: ClassVar[bool] = False  # as for an `Agent`
    move_steps: Tensor | float  # the steps in a move

    def __init__(self, config: CQMConfig, spec: TaskSpec) -> None:
        super().__init__()
        self.config, self.spec = config, spec

    @classmethod
    @abstractmethod
    def objection(cls, spec: TaskSpec) -> str | None:
        """What it needs that the task lacks; None if it can act there."""

    @classmethod
    @abstractmethod
    def keys(cls, spec: TaskSpec) -> set[str]:
        """Those of `CONTROLLER_KEYS` that it reads on this task."""

    @classmethod
    @abstractmethod
    def space(cls, config: CQMConfig, spec: TaskSpec) -> Space: ...

    @abstractmethod
    def trainer(self, context: Context) -> "ControllerTrainer": ...

    def locate(self, observations: Tensor) -> Tensor:
        """States, as (batch, size): the point, and after it whatever else `act` needs."""
        return observations

    def locate_goal(self, goals: Tensor) -> Tensor:
        """The points of flat goals."""
        return goals

    def neighbours(self, points: Tensor) -> Tensor:
        """If it `imagines`: the points one move away, as (batch, choice, size)."""
        raise NotImplementedError

    def penalised(self, costs: Tensor, points: Tensor) -> Tensor:
        """The costs of these points as the controller weighs them."""
        return costs

    def risks(self, points: Tensor) -> Tensor | float:
        """What the chance of failing on the way to each of the `neighbours` adds to its cost."""
        return 0.0

    @abstractmethod
    def act(self, states: Tensor, goals: Tensor, cost: Cost) -> Tensor:
        """The best actions. `goals` are points."""

    def logits(self, states: Tensor, goals: Tensor, cost: Cost) -> Tensor:
        """For discrete actions, the log chances of `explore`'s draws, up to a constant."""
        raise NotImplementedError

    @abstractmethod
    def explore(self, goals: Tensor, cost: Cost, rng: np.random.Generator) -> Behaviour:
        """How training episodes act, from raw observations."""


class ControllerTrainer(nn.Module, ABC):
    """It does not hold its controller as a submodule: the method has those weights, in `policy`.

    `update` is one turn, and its context's `updates` counts those.
    """

    trap_delay: float = 0  # of its turns, before the distance is worth searching for traps

    @abstractmethod
    def calibration_requests(self) -> dict[str, Request]: ...

    @abstractmethod
    def calibrate(self, batches: Batches, features: FourierFeatures) -> None:
        """Measures the task's scales, for the controller and for the distance's `features`."""

    @abstractmethod
    def requests(self) -> dict[str, Request]: ...

    @abstractmethod
    def update(self, batches: Batches, learn_distance: Callable[[Pairs], Losses]) -> Losses:
        """Updates the controller, and gives `learn_distance` its pairs. Returns both's losses."""
