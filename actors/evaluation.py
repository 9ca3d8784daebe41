"""Runs episodes that are scored and never learned from."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, fields
from functools import partial
from typing import TypeVar

import numpy as np

from farreach.core.errors import RunError
from farreach.core.policy import Behaviour
from farreach.core.task import (
    Array,
    Holding,
    Pairs,
    Resting,
    Scoring,
    Showing,
    Simulation,
    Task,
    TaskSpec,
    View,
)

BATCH = 256  # simulations stepped together, which bounds memory whatever the number of episodes
_NARROWING = 0.75  # the share of a behaviour's episodes still running at which a new one is made

Steering = Callable[[Array], Behaviour]
"""Gives the behaviour for a batch of goals, as `Policy.towards` does."""
Waypoints = Callable[[Array, Array], Array]
"""From rows of `View.state` and of `Pairs.goal`, the goals to aim at for one step."""


@dataclass(frozen=True)
class Blind:
    """A behaviour that steers all of a batch to the end, so that each episode keeps its draws."""

    act: Behaviour

    def __call__(self, observations: Array) -> Array:
        return self.act(observations)


class _Idle(Blind):
    """Gives way to a simulation that knows how to hold its start."""


@dataclass(frozen=True)
class Outcomes:
    """How episodes ended, one row each."""

    success: Array
    error: Array  # at the last step that meant anything
    steps: Array  # up to and including that step
    unstable: Array
    distance: Array  # from the start to the goal, as the episode began
    stayed: Array  # success at the last step that was run
    terminated: Array  # the task ended it at the last step that was scored

    def endings(self, termination: str) -> Array:
        """In a word each: `success`, or else `unstable`, the task's `termination` or `clock`."""
        causes = [self.success, self.unstable, self.terminated]
        return np.select(causes, ["success", "unstable", termination], "clock")


Rows = TypeVar("Rows", Pairs, Outcomes)


def join(parts: Sequence[Rows]) -> Rows:
    columns = ([getattr(part, field.name) for part in parts] for field in fields(parts[0]))
    return type(parts[0])(*map(np.concatenate, columns))


def select(rows: Rows, index: slice | Array) -> Rows:
    return type(rows)(*(getattr(rows, field.name)[index] for field in fields(rows)))


def play(
    simulation: Simulation,
    scoring: Scoring,
    pairs: Pairs,
    steering: Steering,
    seed: int,
    watch: Callable[[View], object] = lambda view: None,
    waypoints: Waypoints | None = None,
    staying: bool = False,
) -> Outcomes:
    """One episode a pair, until all have ended. `watch` sees every view, the first included.

    An episode that has ended is soon no longer steered, and its later views mean nothing. With
    `staying`, one that ends at its goal runs on to its time limit, which changes only `stayed`.
    """
    view = simulation.reset(pairs, seed)
    watch(view)
    goals = simulation.desired()
    rest = simulation.rest if isinstance(simulation, Resting) else None
    show = simulation.show if isinstance(simulation, Showing) else _as_it_is
    steered, behaviour = np.arange(len(pairs)), steering(goals)
    error = view.error.astype(np.float64)
    distance = _distance(scoring, pairs, view)
    steps = np.zeros(len(pairs), np.int64)
    unstable = np.zeros(len(pairs), bool)
    success = np.zeros(len(pairs), bool)
    stayed, terminated = np.zeros((2, len(pairs)), bool)
    running, scored = np.ones((2, len(pairs)), bool)
    clock = 0
    while left := np.count_nonzero(running):
        moved = view.desired is not None
        goals = goals if view.desired is None else view.desired
        if waypoints:
            steered = np.flatnonzero(running)
            behaviour = steering(show(waypoints(view.state[steered], pairs.goal[steered])))
        elif (moved or left <= _NARROWING * len(steered)) and not isinstance(behaviour, Blind):
            steered = np.flatnonzero(running)
            behaviour = steering(goals[steered])
        if rest:
            rest(~running)
        if isinstance(behaviour, _Idle) and isinstance(simulation, Holding):
            chosen = simulation.holding()[steered]
        else:
            chosen = require_finite(behaviour(view.observation[steered]))
        actions = np.zeros((len(pairs), *chosen.shape[1:]), chosen.dtype)
        actions[steered] = chosen
        view = simulation.step(actions)
        watch(view)
        clock += 1
        unstable |= scored & view.unstable
        scored &= ~unstable
        error[scored] = view.error[scored]
        reached = view.error <= scoring.threshold if view.success is None else view.success
        success = np.where(scored, reached, success)
        stayed = np.where(running, reached & ~view.unstable & ~view.terminated, stayed)
        terminated |= scored & view.terminated
        steps += scored
        running &= ~view.unstable & ~view.ended & (clock < pairs.time_limit)
        scored &= running & ~(success & scoring.ends_at_goal)
        if not staying:
            running &= scored
    return Outcomes(success & ~unstable, error, steps, unstable, distance, stayed, terminated)


def _distance(scoring: Scoring, pairs: Pairs, start: View) -> Array:
    """An outside environment's reset may ignore its seed, and so begin another pair."""
    return start.error if scoring.terms else pairs.distance


def _as_it_is(goals: Array) -> Array:
    return goals.astype(np.float32)


def run_episodes(
    task: Task,
    domain: int,
    groups: Sequence[Pairs],
    steering: Steering,
    seed: int,
    waypoints: Waypoints | None = None,
    batch: int | None = None,
    staying: bool = False,
) -> Outcomes:
    """The outcomes of all pairs, in order. No batch spans groups, so short episodes end early."""
    episodes = partial(play, waypoints=waypoints, staying=staying)
    return join(
        [
            episodes(simulation, task.scoring, pairs, steering, seed + first)
            for group in groups
            for first, pairs, simulation in in_batches(task, domain, group, batch or BATCH)
        ]
    )


def in_batches(
    task: Task, domain: int, pairs: Pairs, most: int | None = None
) -> Iterator[tuple[int, Pairs, Simulation]]:
    """The row of each batch's first pair, its pairs, and a simulation that lasts until the next."""
    size = task.scoring.batch or most or len(pairs)
    for first in range(0, len(pairs), size):
        some = select(pairs, slice(first, first + size))
        with closing(task.simulate(len(some), domain)) as simulation:
            yield first, some, simulation


def openings(task: Task, domain: int, pairs: Pairs, seed: int) -> tuple[Array, ...]:
    """The first observation, the first state, the goal and its distance, of each pair's episode."""
    parts = []
    for first, some, simulation in in_batches(task, domain, pairs):
        view = simulation.reset(some, seed + first)
        distance = _distance(task.scoring, some, view)
        parts.append((view.observation, view.state, simulation.desired(), distance))
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def require_finite(actions: Array) -> Array:
    if actions.dtype.kind == "f" and not math.isfinite(actions.sum()):
        raise RunError(
            "The policy gave an action that is NaN or infinite. Lower agent.learning_rate, or look "
            "for an observation that grows without bound."
        )
    return actions


def at_random(spec: TaskSpec, rng: np.random.Generator) -> Steering:
    """Uniform actions, drawn afresh at every step."""
    return lambda goals: Blind(lambda observations: spec.random_actions(rng, len(observations)))


def idle(spec: TaskSpec) -> Steering:
    """Doing nothing: the actions of a `Holding` simulation, and otherwise zero."""

    def act(observations: Array) -> Array:
        if spec.discrete:
            return np.zeros(len(observations), np.int64)
        return np.zeros((len(observations), spec.action_size), np.float32)

    return lambda goals: _Idle(act)
