"""Whether a data set suits a task, and the spec that it implies when there is no task."""

import numpy as np

from farreach.core.interface import fitting
from farreach.core.interface.reading import OBSERVATION, Interface, Part, Reading
from farreach.core.streams import stream
from farreach.core.task import Array, TaskSpec
from farreach.replay.datasets.columns import Unusable
from farreach.replay.datasets.survey import Summary, Survey, column_of

_MOST_CHOICES = 4096
_ROUNDING = 1e-3  # of an action's range


def implied_spec(survey: Survey, interface: Interface | None = None) -> TaskSpec:
    """Actions are discrete if each is one integer. Their bounds are those of the data's steps.

    `interface` is that of a run which has begun.
    """
    seen, actions = survey.arrays["observations"], survey.arrays["actions"]
    goals, interface = survey.arrays.get("achieved_goals"), interface or _measured(survey)
    reading = interface.observation or Reading.as_it_is(
        OBSERVATION, seen.shape, len(seen.shape) > 1
    )
    goal = interface.goal or goals
    if len(actions.shape) > 1:
        raise Unusable(f"has `actions` with rows of shape {actions.shape}. Flatten each row")
    low, high = (tuple(bound.tolist()) for bound in actions.inner)
    discrete = actions.dtype.kind != "f" and len(low) == 1
    size = int(high[0] - low[0]) + 1 if discrete else len(low)
    if discrete and size > _MOST_CHOICES:
        raise Unusable(
            f"has integer `actions` that span {size:,} choices, and the limit is "
            f"{_MOST_CHOICES:,}. If they are amounts, save them as floats"
        )
    plain = low == (0,) if discrete else {*low} == {-1} and {*high} == {1}
    return TaskSpec(
        observation_shape=reading.shape,
        goal_shape=goal.shape if goal and not interface.whole else None,
        pixels=reading.pixels,
        action_size=size,
        episode_steps=int(survey.sizes.max()) - 1,
        discrete=discrete,
        action_low=() if plain else low,
        action_high=() if plain or discrete else high,
        interface=interface,
    )


def _measured(survey: Survey) -> Interface:
    """Any state of the file may be a goal."""
    seen = survey.stretches["observations"]
    places = survey.stretches.get("achieved_goals", seen)
    wishes, steps = stream(0, "wishes").permutation(places), int(survey.sizes.max()) - 1
    episodes = fitting.Episodes(
        {OBSERVATION: seen}, {(): places}, {(): wishes}, survey.stepped, steps
    )
    try:
        return Interface(*fitting.readings(episodes))
    except fitting.Unreadable as fault:
        raise Unusable(str(fault)) from None


def require_fit(survey: Survey, spec: TaskSpec) -> None:
    reading, goal = spec.readings
    parts = [(column_of(part.path), part) for part in reading.parts]
    if spec.goal_shape is not None:
        parts += [("" if part.path else "achieved_goals", part) for part in goal.parts]
    for name, part in parts:
        _require_part(survey, name, part)
    seen, cells = survey.arrays["observations"], spec.lattice
    if cells and not (seen.whole and _within((seen.low, seen.high), 0, np.array(cells) - 1)):
        raise Unusable(
            "has `observations` that are not cells of this task's grid: whole numbers from 0, "
            f"below {cells}"
        )
    _require_actions(survey.arrays["actions"], spec)


def _require_part(survey: Survey, name: str, part: Part) -> None:
    if not name:
        raise Unusable(
            f"has no array for this environment's `{part.name}`. Wrap the environment so that its "
            "`observation` and its goals are one array each, as the file's rows are"
        )
    if name not in survey.arrays:
        raise Unusable(
            f"has no `{name}`, and this task's goals are not its observations. Add the goal that "
            f"each row fulfils, of shape {part.shape}"
        )
    array = survey.arrays[name]
    _require_shape(name, array, part.shape)
    if part.bytes and array.dtype != np.uint8:
        raise Unusable(f"has `{name}` of {array.dtype}. Save pictures as uint8, from 0 to 255")


def _require_actions(actions: Summary, spec: TaskSpec) -> None:
    """That of an episode's last row is never taken, so it may be out of bounds."""
    width = 1 if spec.discrete else spec.action_size
    if actions.shape or width > 1:  # a single number needs no axis of its own
        _require_shape("actions", actions, (width,))
    if spec.discrete:
        first = int(sum(spec.action_low))
        final = first + spec.action_size - 1
        if not (actions.whole and _within(actions.inner, first, final)):
            raise Unusable(f"has `actions` other than this task's choices, {first} to {final}")
        return
    low, high = np.array([spec.action_low or (-1,) * width, spec.action_high or (1,) * width])
    slack = _ROUNDING * (high - low)
    if not _within(actions.inner, low - slack, high + slack):
        least, most = (bound.round(3).tolist() for bound in actions.inner)
        raise Unusable(
            f"has `actions` from {least} to {most}, and this task takes {low.tolist()} to "
            f"{high.tolist()}. Scale or clip them as the environment did"
        )


def _require_shape(name: str, array: Summary, shape: tuple[int, ...]) -> None:
    if array.shape != shape:
        raise Unusable(
            f"has `{name}` with rows of shape {array.shape}, and this task's are {shape}. Choose "
            "the task that made the data, or the preset `dataset`, which needs none"
        )


def _within(bounds: tuple[Array, Array], low: Array | int, high: Array | int) -> bool:
    return bool(np.all(bounds[0] >= low) and np.all(bounds[1] <= high))
