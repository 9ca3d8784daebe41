"""A trained policy, for use outside a run. It needs neither Ray nor MuJoCo."""

from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from farreach.config import keys
from farreach.config.method_choice import MethodChoice
from farreach.config.stored import Stored
from farreach.config.upgrade import upgraded_agent
from farreach.core.errors import InputError
from farreach.core.policy import Policy
from farreach.core.task import Array, TaskSpec
from farreach.core.user_code import split
from farreach.learners.base.agent import Agent
from farreach.registry import METHODS
from farreach.rundir import checkpoints, finished, trust
from farreach.rundir.run import Run


class TrainedPolicy:
    """Takes raw observations and goals: one of each, a batch of each, or a batch and one."""

    def __init__(self, policy: Policy, spec: TaskSpec) -> None:
        self._policy, self._spec = policy, spec

    def act(self, observation: ArrayLike, goal: ArrayLike) -> Array:
        """The action towards the goal, in the environment's units and with no exploration."""
        observations, goals, shape = self._batch(observation, goal)
        actions = self._spec.in_units(self._policy.towards(goals)(observations))
        return actions.reshape(shape + actions.shape[1:])

    def distance(self, observation: ArrayLike, goal: ArrayLike) -> Array:
        """The learned distance: in steps for `cqm` and `qrl`, or in the method's own unit."""
        observations, goals, shape = self._batch(observation, goal)
        distances: Array = self._policy.distance(observations, goals).reshape(shape)[()]
        return distances

    def _batch(
        self, observation: ArrayLike, goal: ArrayLike
    ) -> tuple[Array, Array, tuple[int, ...]]:
        spec = self._spec
        first, first_batch = self._checked("observation", observation, spec.observation_shape)
        second, second_batch = self._checked(
            "goal", goal, spec.goal_shape or spec.observation_shape
        )
        try:
            batch = np.broadcast_shapes(first_batch, second_batch)
        except ValueError:
            raise InputError(
                f"A batch of {first_batch} observations does not match {second_batch} goals."
            ) from None

        def rows(values: Array, own: tuple[int, ...]) -> Array:
            shape = values.shape[len(own) :]
            return np.broadcast_to(values, batch + shape).reshape(-1, *shape)

        return rows(first, first_batch), rows(second, second_batch), batch

    def _checked(
        self, name: str, given: ArrayLike, shape: tuple[int, ...]
    ) -> tuple[Array, tuple[int, ...]]:
        picture = self._spec.pixels and shape == self._spec.observation_shape
        values = np.asarray(given, None if picture else np.float32)
        if values.shape[-len(shape) :] != shape:
            raise InputError(
                f"The {name} has shape {values.shape}; this policy takes {shape}, or a batch."
            )
        if picture and values.dtype != np.uint8:
            raise InputError(f"The {name} is {values.dtype}; a picture is uint8, from 0 to 255.")
        if not np.isfinite(values).all():
            raise InputError(f"The {name} holds NaN or infinity.")
        return values, values.shape[: -len(shape)]


def load(run: Run | str | PathLike[str], *, trust_code: bool = False) -> TrainedPolicy:
    """The policy of a run's final weights, or until then of its newest, on the CPU.

    A method file that the run holds is run only if this user trained it, or with `trust_code`.
    """
    agent, checkpoint = restore(run, trust_code)
    return TrainedPolicy(agent, checkpoint.spec)


def restore(
    run: Run | str | PathLike[str], trust_code: bool = False
) -> tuple[Agent, checkpoints.Checkpoint]:
    opened = Run(Path(run))
    checkpoint = finished.weights(opened)
    if checkpoint.method not in METHODS and not split(checkpoint.method):
        raise InputError(f"This release has no method {checkpoint.method!r}. Upgrade farreach.")
    choice = MethodChoice.read(checkpoint.method, opened.path)
    if source := choice.source:
        Stored(opened).verified(with_result=False)
        trust.require(opened.path, Path(source.file), source.content, trust_code)
    method = choice.load()
    agent = checkpoint.agent
    if checkpoint.format == 1:
        agent = upgraded_agent(checkpoint.method, agent, checkpoint.spec)
    config = keys.validate(method.Config, agent, "agent.")
    policy = method.build_policy(config, checkpoint.spec)
    policy.load(checkpoint.learner.policy_weights)
    return policy, checkpoint
