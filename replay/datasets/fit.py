"""Whether a data set suits a task, and the spec that it implies when there is no task."""

import numpy as np

from farreach.core.task import Array, TaskSpec
from farreach.replay.datasets.npz import Summary, Survey
from farreach.replay.datasets.npz_columns import Unusable

_MOST_CHOICES = 4096
_ROUNDING = 1e-3  # of an action's range


def implied_spec(survey: Survey) -> TaskSpec:
    """Actions are discrete if each is one integer. Their bounds are those of the data's steps."""
    seen, actions = survey.arrays["observations"], survey.arrays["actions"]
    goals = survey.arrays.get("achieved_goals")
    pixels = seen.dtype == np.uint8 and len(seen.shape) == 3 and seen.shape[-1] == 3
    if len(seen.shape) != 1 and not pixels:
        raise Unusable(
            f"has `observations` of {seen.dtype} with rows of shape {seen.shape}. A row is a "
            "vector, or a uint8 picture of shape (height, width, 3)"
        )
    if goals and len(goals.shape) != 1:
        raise Unusable(f"has `achieved_goals` with rows of shape {goals.shape}. A row is a vector")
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
        observation_shape=seen.shape,
        goal_shape=goals.shape if goals else None,
        pixels=pixels,
        action_size=size,
        episode_steps=int(survey.sizes.max()) - 1,
        discrete=discrete,
        action_low=() if plain else low,
        action_high=() if plain or discrete else high,
    )


def require_fit(survey: Survey, spec: TaskSpec) -> None:
    seen = survey.arrays["observations"]
    _require_shape("observations", seen, spec.observation_shape)
    if spec.pixels and seen.dtype != np.uint8:
        raise Unusable(f"has `observations` of {seen.dtype}. Save pictures as uint8, from 0 to 255")
    cells = spec.lattice
    if cells and not (seen.whole and _within((seen.low, seen.high), 0, np.array(cells) - 1)):
        raise Unusable(
            "has `observations` that are not cells of this task's grid: whole numbers from 0, "
            f"below {cells}"
        )
    if spec.goal_shape is not None:
        if "achieved_goals" not in survey.arrays:
            raise Unusable(
                "has no `achieved_goals`, and this task's goals are not its observations. Add the "
                f"goal that each row fulfils, of shape {spec.goal_shape}"
            )
        _require_shape("achieved_goals", survey.arrays["achieved_goals"], spec.goal_shape)
    _require_actions(survey.arrays["actions"], spec)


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
