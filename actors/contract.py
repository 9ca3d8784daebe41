"""Tries a user's batched task, and names the first promise of `farreach.tasks` that it breaks.

Most of these would raise no error in a run, and only spoil its data or its scores.
"""

import copy
from contextlib import closing
from itertools import pairwise

import numpy as np

from farreach.core.errors import InputError
from farreach.core.streams import stream
from farreach.core.task import Array, Pairs, Scoring, Simulation, Task, TaskSpec, View, alike

_COUNT, _STEPS = 7, 6
_FLAGS = ("terminated", "unstable", "truncated", "success")


class _Broken(Exception):
    pass


def require_kept(task: Task) -> None:
    try:
        _declarations(task)
        _episodes(task, _pairs(task))
    except _Broken as broken:
        raise InputError(f"The task {type(task).__name__}: {broken}.") from None


def _require(holds: object, promise: str) -> None:
    if not holds:
        raise _Broken(promise)


def _declarations(task: Task) -> None:
    for name, kind in (("spec", TaskSpec), ("scoring", Scoring)):
        _require(isinstance(getattr(task, name, None), kind), f"`{name}` must be a {kind.__name__}")
    spec, scoring = task.spec, task.scoring
    edges, splits = scoring.edges, [label.split for label in scoring.domains]
    rising = len(edges) > 1 and all(0 <= low < high < np.inf for low, high in pairwise(edges))
    _require(rising, "`scoring.edges` must rise from 0 or more, as (0, 4, 8) does")
    _require(
        (splits or ["train"]).count("train") == spec.domains
        and {*splits[: spec.domains]} <= {"train"},
        "`scoring.domains` must begin with the training domains, which `spec.domains` counts",
    )


def _pairs(task: Task) -> Pairs:
    """Gives training pairs."""
    radius = task.scoring.train_radius or np.inf
    for bounds in (*pairwise(task.scoring.edges), ()):
        name = "evaluation_pairs" if bounds else "training_pairs"
        pairs, again = (getattr(task, name)(stream(0, "own"), _COUNT, *bounds) for _ in range(2))
        _require(isinstance(pairs, Pairs), f"`{name}` must return Pairs")
        for field, values in vars(pairs).items():
            own = np.shape(values)[1:] if field in ("start", "goal") else ()
            _array(f"`Pairs.{field}` of `{name}`", values, own)
            same = np.array_equal(values, getattr(again, field))
            _require(same, f"`{name}` must draw from its `rng` alone")
        low, high = bounds or (-np.inf, radius)
        _require(
            ((low < pairs.distance) & (pairs.distance <= high)).all(),
            f"`{name}` must give distances in ({max(low, 0):g}, {high:g}], but they run from "
            f"{pairs.distance.min():g} to {pairs.distance.max():g}",
        )
    drawn: Pairs = pairs
    return drawn


def _episodes(task: Task, pairs: Pairs) -> None:
    script = task.spec.held_actions(stream(0, "own actions"), _STEPS, _COUNT)
    with closing(task.simulate(_COUNT, 0)) as simulation:  # an actor resets one many times
        first, second = (_played(task.spec, simulation, pairs, script) for _ in range(2))
    _require(
        all(map(alike, first, second)),
        "the same pairs, seed and actions must give the same episodes. Let `reset` set all of the "
        "state, and draw from `np.random.default_rng(seed)`",
    )


def _played(spec: TaskSpec, simulation: Simulation, pairs: Pairs, script: Array) -> list[Array]:
    """The observations."""
    given, actions = copy.deepcopy(pairs), script.copy()
    views, goals = [simulation.reset(given, 0)], simulation.desired()
    _seen("what `desired` gives", goals, spec, goal=True)
    handed: list[tuple[str, Array, Array]] = [("what `desired` gave", goals, goals.copy())]
    for step in range(len(actions) + 1):
        _view(views[-1], spec)
        arrays = {name: at for name, at in vars(views[-1]).items() if at is not None}
        handed += [(f"an earlier `View.{name}`", at, at.copy()) for name, at in arrays.items()]
        views += map(simulation.step, actions[step : step + 1])
    handed += [(f"`Pairs.{name}`", at, getattr(pairs, name)) for name, at in vars(given).items()]
    for name, now, before in [*handed, ("its actions", actions, script)]:
        unchanged = np.array_equal(now, before, equal_nan=True)
        _require(unchanged, f"the simulation changes {name} in place. Work on a copy")
    return [np.nan_to_num(view.observation) for view in views]


def _view(view: View, spec: TaskSpec) -> None:
    _require(isinstance(view, View), "`reset` and `step` must return a View")
    for name in _FLAGS:
        if (flags := getattr(view, name)) is not None or name in _FLAGS[:2]:
            _array(f"`View.{name}`", flags, (), "bool")
    _seen("`View.observation`", view.observation, spec, goal=False)
    _seen("`View.achieved`", view.achieved, spec, goal=True)
    _array("`View.error`", view.error, ())
    _array("`View.state`", view.state, np.shape(view.state)[1:2] or (1,))
    for name in ("observation", "achieved", "error"):
        finite = np.isfinite(getattr(view, name)[~view.unstable]).all()
        _require(finite, f"`View.{name}` is not finite in a row that `unstable` does not mark")
    _require(
        spec.goal_shape or np.array_equal(view.achieved, view.observation, equal_nan=True),
        "with no `spec.goal_shape`, `View.achieved` must be the observation",
    )


def _seen(name: str, values: Array, spec: TaskSpec, goal: bool) -> None:
    if goal and spec.goal_shape:
        _array(name, values, spec.goal_shape, "float32")
    else:
        _array(name, values, spec.observation_shape, "uint8" if spec.pixels else "float32")


def _array(name: str, values: Array, shape: tuple[int, ...], dtype: str | None = None) -> None:
    _require(isinstance(values, np.ndarray), f"{name} must be a NumPy array")
    _require(
        values.shape == (_COUNT, *shape),
        f"for {_COUNT} episodes, {name} must have shape {(_COUNT, *shape)}, not {values.shape}",
    )
    _require(dtype in (None, values.dtype.name), f"{name} must be {dtype}, not {values.dtype}")
