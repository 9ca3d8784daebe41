"""Gymnasium environments stepped together, one for each episode."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import mujoco
import numpy as np

from farreach.core.interface.reading import Reading
from farreach.core.task import Array, Pairs, TaskSpec, View
from farreach.envs.divergence import divergences
from farreach.envs.gym.chance import borrowed_generators
from farreach.envs.gym.contract import Goal, Reader, Sight
from farreach.envs.gym.instances import Instance, Stock
from farreach.envs.gym.loading import Distance

ATTEMPTS = 100  # at a start that is not at its goal


@dataclass(frozen=True)
class Rules:
    options: Sequence[Mapping[str, Any]]  # of resets
    reader: Reader
    distance: Distance
    radius: float | None  # None: the environment's own test

    def begin(self, instance: Instance, seed: int, turn: int) -> tuple[Sight, Goal]:
        answer = instance.begin(seed, self.options[turn])
        return self.reader.sight(*answer), self.reader.aim(*answer)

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

    def reset(self, pairs: Pairs, seed: int) -> View:
        starts = zip(self._envs, pairs.start.tolist(), strict=True)
        begun = [self._begin(env, own_seed, turn) for env, (own_seed, turn) in starts]
        self._sights, self._goals = [sight for sight, _ in begun], [goal for _, goal in begun]
        # Some environments make theirs only at a reset, or anew at each.
        self._physics = [getattr(each.env.unwrapped, "data", None) for each in self._envs]
        self._divergences = list(map(divergences, self._physics))
        self._diverged = np.zeros(len(pairs), bool)
        verdicts = list(map(self._rules.judge, self._sights, self._goals))
        self._error, self._success = map(np.array, zip(*verdicts, strict=True))
        self._terminated, self._truncated, self._resting = np.zeros((3, len(pairs)), bool)
        return self._view()

    def desired(self) -> Array:
        return _read(self._rules.reader.goal, [goal.shown for goal in self._goals])

    def rest(self, ended: Array) -> None:
        self._resting |= ended

    def step(self, actions: Array) -> View:
        actions, goals = self._spec.in_units(actions), list(self._goals)
        with borrowed_generators():
            for row in np.flatnonzero(~self._resting).tolist():
                self._step(row, actions[row])
        view = self._view()
        self.rest(self._terminated | self._truncated | view.unstable)
        moved = any(new is not old for new, old in zip(self._goals, goals, strict=True))
        return replace(view, desired=self.desired()) if moved else view

    def close(self) -> None:
        self._stock.take_back(self._envs)

    def _step(self, row: int, action: Array) -> None:
        try:
            seen, _, terminated, truncated, info = self._envs[row].step(action)
        except mujoco.FatalError:
            self._diverged[row] = True
            return
        self._diverged[row] = divergences(self._physics[row]) != self._divergences[row]
        sight, before = self._rules.reader.sight(seen, info), self._goals[row]
        goal = self._rules.reader.later_aim(seen, info, before)
        self._sights[row], self._goals[row] = sight, goal
        self._error[row], self._success[row] = self._rules.judge_step(sight, before, goal)
        if terminated or truncated:
            # An end at the goal holds for that goal alone, and learners choose others.
            fatal = terminated and not (self._success[row] or sight.success)
            self._terminated[row], self._truncated[row] = fatal, not fatal

    def _begin(self, instance: Instance, seed: int, turn: int) -> tuple[Sight, Goal]:
        """No pair starts at its goal, but a reset that ignores its seed may."""
        for attempt in range(ATTEMPTS):
            sight, goal = self._rules.begin(instance, seed + attempt, turn)
            distance, reached = self._rules.judge(sight, goal)
            if distance and not reached:
                break
        return sight, goal

    def _view(self) -> View:
        seen, places, states, _ = zip(*self._sights, strict=True)
        reader, count = self._rules.reader, len(seen)
        observation, achieved = _read(reader.observation, seen), _read(reader.goal, places)
        numbers = [self._error, achieved, observation]
        finite = [
            np.isfinite(each).reshape(count, -1).all(axis=1)
            for each in numbers
            if each.dtype != np.uint8
        ]
        unstable = self._diverged | ~np.all(finite, axis=0)
        if unstable.any():  # a policy still sees these rows, and must not fail on them
            observation[unstable] = 0
        return View(
            observation=observation,
            achieved=achieved,
            state=np.array(states, np.float64).reshape(count, -1),
            error=self._error.copy(),
            terminated=self._terminated.copy(),
            unstable=unstable,
            truncated=self._truncated.copy(),
            success=self._success.copy(),
        )


def _read(reading: Reading, rows: Sequence[list[Array]]) -> Array:
    with np.errstate(invalid="ignore", over="ignore"):  # such a row is marked as unstable
        return reading([np.array(part) for part in zip(*rows, strict=True)])
