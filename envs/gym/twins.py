"""Plays the same episodes in several instances, to see whether they are one environment."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from farreach.core.errors import InputError
from farreach.core.streams import stream
from farreach.core.task import Array, Drift, TaskSpec, alike
from farreach.envs.gym.contract import Sight
from farreach.envs.gym.instances import Instance, Stock
from farreach.envs.gym.simulation import Rules

EPISODES = 8
_STEPS = 5  # before a contact can magnify a rounding error
_AGREEMENT = 0.01  # of the spread of states, by which twins may differ
_JOLT = 3.0  # times the usual step: a state has been moved by another instance


@dataclass(frozen=True)
class Twins:
    name: str
    stocks: Sequence[Stock]  # by domain
    spec: TaskSpec
    rules: Rules
    starts: Array  # rows of `Pairs.start`

    def drift(self) -> list[Drift]:
        """Under random actions, for as long as an episode and its twin in the first domain last."""
        largest = np.zeros((len(self.stocks), EPISODES))
        for row in range(EPISODES):
            paths = []
            for stock in self.stocks:
                with stock.lent() as (instance,):
                    paths.append(self._path(instance, row, self.spec.episode_steps)[1:])
            for index, path in enumerate(paths[1:], start=1):
                apart = map(self.rules.distance, path, paths[0])
                largest[index, row] = max(apart, default=0)
        return [Drift(mean=float(own.mean()), largest=float(own.max())) for own in largest]

    def repeats(self, domain: int) -> bool:
        """Whether seeds give their starts and goals again."""
        with self.stocks[domain].lent() as (instance,):
            return _agree(self._paths(instance, 0), self._paths(instance, 0))

    def require_independent(self) -> None:
        """Many instances are stepped in turn, and any may play any episode."""
        with self.stocks[0].lent(2) as (first, second):
            alone, again = self._paths(first, _STEPS), self._paths(first, _STEPS)
            try:
                other = self._paths(second, _STEPS)
                shapes = [
                    list(map(np.shape, self._opening(at, 0).observation)) for at in (first, second)
                ]
            except (KeyError, ValueError):
                other, shapes = [], [[], [()]]
            beside = self._paths(first, _STEPS, second)
        repeatable = _agree(alone, again)
        if (
            not _agree(alone, beside)
            if repeatable
            else _pace(beside) > _JOLT * _pace(alone + again) > 0
        ):
            raise InputError(
                f"The instances of {self.name} share a simulator: a reset or a step of one moves "
                "another. Give each its own. With PyBullet, make a `BulletClient` in `__init__`, "
                "and call its methods in place of the module's functions."
            )
        if shapes[0] != shapes[1] or (repeatable and not _agree(alone, other)):
            raise InputError(
                f"Two instances of {self.name} disagree: the same seed and actions give each "
                "another episode, so no policy would be trained and scored in one environment. "
                "Draw what varies in `reset`, from `self.np_random`, and nothing in `__init__`."
            )

    def require_apart(self, names: Sequence[str]) -> None:
        """A new instance must show what it did, after one of each other domain has been made."""
        made, views = [], []
        for stock in self.stocks:
            made.append(stock.new())
            views.append([self._shown(instance) for instance in (made[-1], made[0])])
        for stock, instance in zip(self.stocks, made, strict=True):
            stock.take_back([instance])
        if not alike(*views[0]):  # observations that never repeat can tell nothing
            return
        for name, (_, view) in zip(names, views, strict=True):
            if not alike(views[0][0], view):
                raise InputError(
                    f"The domain {names[0]} of {self.name} looks different once {name} has been "
                    "made. Let its instances share nothing: each must make its own OpenGL context "
                    "current before it draws."
                )

    def _opening(self, instance: Instance, row: int) -> Sight:
        return self.rules.begin(instance, *self.starts[row].tolist())[0]

    def _shown(self, instance: Instance) -> Array:
        parts = self._opening(instance, 0).observation
        return self.rules.reader.observation([part[None] for part in parts])

    def _paths(self, instance: Instance, steps: int, other: Instance | None = None) -> list[Array]:
        return [self._path(instance, row, steps, other) for row in range(EPISODES)]

    def _path(
        self, instance: Instance, row: int, steps: int, other: Instance | None = None
    ) -> Array:
        """The goal and then each state, as they are scored. `other` plays between the steps."""
        actions = self.spec.in_units(self.spec.held_actions(stream(0, "twins", row), steps, 2))
        sight, goal = self.rules.begin(instance, *self.starts[row].tolist())
        path = [goal.state, sight.state]
        for step, (own, others) in enumerate(actions):
            if other:
                self._opening(other, (EPISODES + _STEPS * row + step) % len(self.starts))
                other.step(others)
            seen, _, terminated, truncated, info = instance.step(own)
            state = self.rules.reader.sight(seen, info).state
            if not np.isfinite(state).all():
                break
            path.append(state)
            if terminated or truncated:
                break
        return np.array(path, np.float64)


def _agree(first: list[Array], second: list[Array]) -> bool:
    """For most episodes, so that one which is on a knife's edge does not decide."""
    states = np.concatenate(first)
    spread = np.ptp(states, axis=0) if states.ndim == 2 else np.ptp(states)
    slack = _AGREEMENT * np.maximum(spread, 1e-3 * np.max(spread))
    same = [
        one.shape == two.shape and (np.abs(one - two) <= slack).all()
        for one, two in zip(first, second, strict=True)
    ]
    return bool(np.mean(same) > 0.8)


def _pace(paths: list[Array]) -> float:
    steps = np.concatenate([np.diff(path[1:], axis=0) for path in paths])
    return (
        float(np.median(np.abs(steps).reshape(len(steps), -1).sum(axis=1))) if len(steps) else 0.0
    )
