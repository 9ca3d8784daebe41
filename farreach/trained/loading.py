"""A trained policy, for use outside a run. It needs neither Ray nor MuJoCo."""

import logging
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Space
from numpy.typing import ArrayLike

from farreach.config import inputs, keys
from farreach.config.choices import MethodChoice
from farreach.config.stored import Stored
from farreach.config.upgrade import upgraded_checkpoint
from farreach.core import extras
from farreach.core.errors import InputError
from farreach.core.interface.reading import Part
from farreach.core.task import Array, TaskSpec
from farreach.core.threads import this_thread_alone
from farreach.core.user_code import split
from farreach.learners.base.agent import Agent
from farreach.registry import METHODS
from farreach.rundir import checkpoints, finished, trust
from farreach.rundir.run import Run
from farreach.trained import spaces
from farreach.trained.distance_module import DistanceModule, within_dict
from farreach.trained.reflex import Reflex

logger = logging.getLogger(__name__)

Given = ArrayLike | Mapping[str, Any]
_FEW = 256  # rows, on which threads cost more than they save


class TrainedPolicy:
    """What `load` returns: a policy, with its learned distance.

    It takes raw observations and goals: one of each, a batch of each, or a batch and one. The
    observation may be a goal environment's whole Dict, which holds the goal too.
    """

    def __init__(self, policy: Agent, spec: TaskSpec, traced: bool = False) -> None:
        """With `traced`, the first call of `act` on one state makes a `Reflex` for such calls."""
        self._policy, self._spec, self._traced = policy, spec, traced
        self._seen, self._goal = spec.readings
        self._reflex: Reflex | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_reflex": None}

    @cached_property
    def observation_space(self) -> Space[Any]:
        """The Gymnasium space of what the policy reads."""
        return spaces.observation_space(self._spec)

    @cached_property
    def goal_space(self) -> Space[Any]:
        """The Gymnasium space of its goals."""
        return spaces.goal_space(self._spec)

    @cached_property
    def action_space(self) -> Space[Any]:
        """The Gymnasium space of its actions, in the environment's units."""
        return spaces.action_space(self._spec)

    def act(self, observation: Given, goal: Given | None = None) -> Array:
        """The action towards the goal, in the environment's units and with no exploration."""
        observations, goals, shape = self._batch(observation, goal)
        if self._traced and self._reflex is None and len(goals) == 1:
            self._trace(observations, goals)
        if self._reflex and len(goals) == 1:
            actions = self._reflex(observations, goals)
        else:
            with _threads_for(goals):
                actions = self._policy.towards(goals)(observations)
        return self._spec.in_units(actions).reshape(shape + actions.shape[1:])

    def distance(self, observation: Given, goal: Given | None = None) -> Array:
        """The learned distance: in steps for `cqm` and `qrl`, or in the method's own unit."""
        observations, goals, shape = self._batch(observation, goal)
        with _threads_for(goals):
            distances: Array = self._policy.distance(observations, goals).reshape(shape)[()]
        return distances

    def module(self) -> DistanceModule:
        """`distance` as a new torch module, which is differentiable in its inputs."""
        return DistanceModule(self._policy)

    def _trace(self, observation: Array, goal: Array) -> None:
        try:
            with this_thread_alone():
                self._reflex = Reflex(self._policy, observation, goal)
        except Exception as error:  # torch's and ONNX Runtime's errors have no common base
            self._traced = False
            logger.warning("The policy acts in torch, which is slower than ONNX: %s", error)

    def _batch(self, observation: Any, goal: Any) -> tuple[Array, Array, tuple[int, ...]]:
        if goal is None:
            if not isinstance(observation, Mapping) or "desired_goal" not in observation:
                raise InputError("Give a goal, or the whole Dict with its `desired_goal`.")
            goal = observation["desired_goal"]
        observation = within_dict(self._seen, observation)
        seen = [_checked(part, part.name, observation) for part in self._seen.parts]
        aims = [_checked(part, f"goal {part.name}".strip(), goal) for part in self._goal.parts]
        batches = [own for _, own in seen + aims]
        try:
            batch = np.broadcast_shapes(*batches)
        except ValueError:
            raise InputError(
                f"A batch of {batches[0]} observations does not match {batches[-1]} goals."
            ) from None

        def rows(values: Array, own: tuple[int, ...]) -> Array:
            shape = values.shape[len(own) :]
            whole = values if own == batch else np.broadcast_to(values, batch + shape)
            return whole.reshape(-1, *shape)

        return self._seen([rows(*at) for at in seen]), self._goal([rows(*at) for at in aims]), batch


def _threads_for(rows: Array) -> AbstractContextManager[None]:
    return this_thread_alone() if len(rows) <= _FEW else nullcontext()


def _checked(part: Part, name: str, given: Any) -> tuple[Array, tuple[int, ...]]:
    """A part's values, and the shape of their batch."""
    try:
        values = np.asarray(part.of(given), None if part.bytes else np.float64)
    except (LookupError, TypeError):
        raise InputError(
            f"This policy also needs the {name}. Give it the environment's observation as it is, "
            "as in `policy.act(obs)`."
        ) from None
    lead = values.ndim - len(part.shape)
    if lead < 0 or values.shape[lead:] != part.shape:
        raise InputError(
            f"The {name} has shape {values.shape}; this policy takes {part.shape}, or a batch."
        )
    if part.bytes and values.dtype != np.uint8:
        raise InputError(f"The {name} is {values.dtype}; a picture is uint8, from 0 to 255.")
    if not part.levels and not np.isfinite(values).all():
        raise InputError(f"The {name} holds NaN or infinity.")
    return values, values.shape[:lead]


def load(run: Run | str | PathLike[str], *, trust_code: bool = False) -> TrainedPolicy:
    """The policy of a run's final weights, or until then of its newest, on the CPU.

    A file of code that the run holds is run only if this user trained it, or with `trust_code`.
    """
    agent, checkpoint = restore(run, trust_code)
    # A user's agent may keep state in Python, which a trace would lose.
    own = checkpoint.method not in METHODS or split(str(checkpoint.agent.get("encoder")))
    traced = not own and not agent.samples and not extras.missing("onnx")
    return TrainedPolicy(agent, checkpoint.spec, traced)


def restore(
    run: Run | str | PathLike[str], trust_code: bool = False
) -> tuple[Agent, checkpoints.Checkpoint]:
    opened = Run(Path(run))
    checkpoint = finished.weights(opened)
    if checkpoint.method not in METHODS and not split(checkpoint.method):
        raise InputError(f"This release has no method {checkpoint.method!r}. Upgrade farreach.")
    choice = MethodChoice.read(checkpoint.method, opened.path)
    if source := choice.source:
        _require_trust(opened, Path(source.file), source.content, trust_code)
    method = choice.load()
    config = keys.validate(method.Config, upgraded_checkpoint(checkpoint).agent, "agent.")
    files = {}
    for key in inputs.own_classes(config):
        name = getattr(config, key).rpartition(":")[0]
        files[name] = inputs.read_file(opened.path / name, f"agent.{key}")
        _require_trust(opened, opened.path / name, files[name], trust_code)
    policy = method.build_policy(inputs.with_classes(config, files), checkpoint.spec)
    policy.load(checkpoint.learner.policy_weights)
    return policy, checkpoint


def _require_trust(run: Run, file: Path, content: bytes, trust_code: bool) -> None:
    Stored(run).verified(with_result=False)
    trust.require(run.path, file, content, trust_code)
