"""What a learning method declares. It knows nothing of runtimes, shards or devices."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

import torch
from torch import Tensor, nn

from farreach.core.batches import Request
from farreach.core.policy import Collection
from farreach.core.task import TaskSpec
from farreach.learners.base.agent import Agent
from farreach.learners.base.group import Group

Batches = Mapping[str, Mapping[str, Tensor]]
"""By the request's name, then by field; this learner's share, on its device."""
C = TypeVar("C")


@dataclass(frozen=True)
class Context:
    """What a method is told of its run: the budget, the other learners and a source of chance."""

    updates: int  # the run's budget, for schedules
    group: Group
    generator: torch.Generator  # on the learner's device, seeded anew for every block of updates
    trained: bool = False  # the whole policy comes from another run, so no loss need wait for it

    def normal(self, like: Tensor) -> Tensor:
        return torch.randn(like.shape, generator=self.generator, device=like.device)


@dataclass(frozen=True)
class TaskFacts:
    """What a method's keys may depend on."""

    spec: TaskSpec
    offline: bool = False  # training is on `task.dataset` alone
    success_radius: float | None = None  # in the goals' units, if the task has one
    by_contact: bool = False  # random actions seldom move the achieved goal, as with an object

    def unless_exploring(self, *keys: str) -> dict[str, str]:
        """These keys of exploration noise as idle ones, if no episode of training adds any."""
        if self.offline or self.spec.random_walks:
            return dict.fromkeys(keys, "this run's episodes do not come from its policy")
        return dict.fromkeys(keys, "discrete actions take no noise") if self.spec.discrete else {}


@dataclass(frozen=True)
class Phase:
    """A stretch of like updates.

    `update` returns named losses as scalar tensors. On a GPU it is recorded once under the phase's
    name and replayed as a CUDA graph, so it must keep its shapes, change state only in place in
    tensors, and never read a tensor's value in Python.
    """

    name: str
    until: int  # the first update that no longer belongs to it
    requests: Mapping[str, Request]
    update: Callable[[Batches], Mapping[str, Tensor]]
    encoder_version: int | None = None  # of the latents that it requests


class Method(nn.Module, ABC, Generic[C]):
    """All of a method's state is in `state_dict`, which is what a checkpoint holds.

    It is built on the CPU, alike on every learner, and then moved to the device.
    """

    Config: ClassVar[type[Any]]  # the dataclass of its `agent.*` keys
    policy: Agent

    def __init__(self, config: C, spec: TaskSpec, context: Context) -> None:
        super().__init__()
        self.config, self.spec, self.context = config, spec, context

    @classmethod
    @abstractmethod
    def build_policy(cls, config: C, spec: TaskSpec) -> Agent:
        """The untrained policy. Raises `InputError` if the method does not suit the task."""

    @classmethod
    def derived_keys(cls, config: C, facts: TaskFacts) -> dict[str, Any]:
        """The values that follow from the task, for keys that are unset or `auto`."""
        return {}

    @classmethod
    def idle_keys(cls, config: C, facts: TaskFacts) -> dict[str, str]:
        """The keys that can have no effect here, each with the reason. Setting one is refused."""
        return {}

    @classmethod
    def has_gait(cls, config: C) -> bool:
        """It walks by the task's description of a body with legs."""
        return False

    @classmethod
    def collection(cls, config: C) -> Collection:
        return Collection()

    @abstractmethod
    def phase(self, update: int) -> Phase:
        """The phase that this update, counted from 0, belongs to. It has no side effects."""

    def end_phase(self, phase: Phase) -> None:
        """The place to hand a new encoder to the policy.

        It is called after a phase's last update, and again if the run is resumed just there.
        """

    def encode(self, pictures: Tensor, domains: Tensor) -> tuple[Tensor, Tensor]:
        """For methods that request latents: those of the policy's encoder, and log weights."""
        raise NotImplementedError(f"{type(self).__name__} requests latents but has no `encode`")
