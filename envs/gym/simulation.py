"""Gymnasium environments stepped together, one for each episode."""

import weakref
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import mujoco
import numpy as np

from farreach.core.task import Array, Pairs, TaskSpec, View
from farreach.envs.divergence import divergences
from farreach.envs.gym import contract
from farreach.envs.gym.contract import Goal, Sight
from farreach.envs.gym.loading import Distance, Env

ATTEMPTS = 100  # at a start that is not at its goal


class Stock:
    """Lends one domain's environments. Making one can cost as much as a thousand steps."""

    def __init__(self, make: Callable[[], Env]) -> None:
        self._make = make
        self._idle: list[Env] = []
        weakref.finalize(self, _close, self._idle)

    def lend(self, count: int) -> list[Env]:
        return [self._idle.pop() if self._idle else self._make() for _ in range(count)]

    def take_back(self, envs: list[Env]) -> None:
        self._idle += envs
        envs.clear()


def _close(envs: list[Env]) -> None:
    for env in envs:
        env.close()


def begin(env: Env, seed: int, options: Mapping[str, Any] | None) -> tuple[Any, dict[str, Any]]:
    """A reset that the seed decides, even if it samples actions or NumPy's global generator."""
    others = np.random.get_state()  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002
    try:
        env.unwrapped.action_space.seed(seed)
        return env.reset(seed=seed, options=deepcopy(dict(options)) if options else None)
    finally:
        np.random.set_state(others)  # noqa: NPY002


@dataclass(frozen=True)
class Rules:
    options: Sequence[Mapping[str, Any]]  # of resets
    distance: Distance
    radius: float | None  # None: the environment's own test

    def judge(self, sight: Sight, goal: Goal) -> tuple[float, bool]:
        """The distance from the goal, and whether it is reached."""
        error = float(self.distance(sight.state, goal.state))
        return error, bool(sight.success) if self.radius is None else error <= self.radius

    def judge_step(self, sight: Sight, before: Goal, goal: Goal) -> tuple[float, bool]:
        """A goal that was reached still counts if the same step put a new one somewhere else."""
        if goal is not before and self.radius is not None:
            error, reached = self.judge(sight, before)
            if reached and self.distance(before.state, goal.state) > 2 * self.radius:
                return error, reached
        return self.judge(sight, goal)


class GymSimulation:
    """A row of `Pairs.start` is a reset's seed and the index of its options.

    An episode that has ended is not stepped again, and keeps its last view.
    """

    def __init__(self, stock: Stock, count: int, spec: TaskSpec, rules: Rules) -> None:
        self._stock, self._spec, self._rules = stock, spec, rules
        self._envs = stock.lend(count)
        self._dtype = self._envs[0].action_space.dtype
        self._physics = [getattr(env.unwrapped, "data", None) for env in self._envs]

    def reset(self, pairs: Pairs, seed: int) -> View:
        starts = zip(self._envs, pairs.start.tolist(), strict=True)
        begun = [self._begin(env, own_seed, turn) for env, (own_seed, turn) in starts]
        self._sights, self._goals = [sight for sight, _ in begun], [goal for _, goal in begun]
        self._divergences = list(map(divergences, self._physics))
        self._diverged = np.zeros(len(pairs), bool)
        verdicts = list(map(self._rules.judge, self._sights, self._goals))
        self._error, self._success = map(np.array, zip(*verdicts, strict=True))
        self._terminated, self._truncated, self._resting = np.zeros((3, len(pairs)), bool)
        return self._view()

    def desired(self) -> Array:
        return np.stack([goal.shown for goal in self._goals])

    def rest(self, ended: Array) -> None:
        self._resting |= ended

    def step(self, actions: Array) -> View:
        actions = self._spec.in_units(actions).astype(self._dtype)
        moved = False
        for row in np.flatnonzero(~self._resting):
            try:
                seen, _, terminated, truncated, info = self._envs[row].step(actions[row])
            except mujoco.FatalError:
                self._diverged[row] = True
                continue
            self._diverged[row] = divergences(self._physics[row]) != self._divergences[row]
            sight, before = contract.sight(seen, info), self._goals[row]
            goal = contract.later_goal(seen, info, before)
            self._sights[row], self._goals[row] = sight, goal
            self._error[row], self._success[row] = self._rules.judge_step(sight, before, goal)
            moved |= goal is not before
            if terminated or truncated:
                # An end at the goal holds for that goal alone, and learners choose others.
                fatal = terminated and not (self._success[row] or sight.success)
                self._terminated[row], self._truncated[row] = fatal, not fatal
        view = self._view()
        self.rest(self._terminated | self._truncated | view.unstable)
        return replace(view, desired=self.desired()) if moved else view

    def close(self) -> None:
        self._stock.take_back(self._envs)

    def _begin(self, env: Env, seed: int, turn: int) -> tuple[Sight, Goal]:
        """No pair starts at its goal, but a reset that ignores its seed may."""
        for attempt in range(ATTEMPTS):
            answer = begin(env, seed + attempt, self._rules.options[turn])
            sight, goal = contract.sight(*answer), contract.goal(*answer)
            distance, reached = self._rules.judge(sight, goal)
            if distance and not reached:
                break
        return sight, goal

    def _view(self) -> View:
        observation, achieved, state, _ = map(np.array, zip(*self._sights, strict=True))
        count = len(observation)
        numbers = [
            self._error[:, None],
            achieved.reshape(count, -1),
            observation.reshape(count, -1),
        ]
        finite = [np.isfinite(each).all(axis=1) for each in numbers if each.dtype != np.uint8]
        unstable = self._diverged | ~np.all(finite, axis=0)
        if unstable.any():  # a policy still sees these rows, and must not fail on them
            observation = np.nan_to_num(observation, posinf=0, neginf=0)
        return View(
            observation=observation,
            achieved=achieved,
            state=state.reshape(count, -1).astype(np.float32, copy=False),
            error=self._error.copy(),
            terminated=self._terminated.copy(),
            unstable=unstable,
            truncated=self._truncated.copy(),
            success=self._success.copy(),
        )
