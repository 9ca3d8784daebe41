"""What makes an environment a goal environment, and how its answers are read."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from farreach.core.errors import InputError
from farreach.core.task import Array, TaskSpec
from farreach.envs.gym.loading import Env

_KEYS = ("observation", "achieved_goal", "desired_goal")
_ACHIEVED, _DESIRED = "state_achieved_goal", "state_desired_goal"
_NUMERIC = (spaces.Box, spaces.MultiBinary, spaces.MultiDiscrete)


class Sight(NamedTuple):
    """One environment at one instant."""

    observation: Array
    achieved: Array
    state: Array  # the achieved goal as it is scored
    success: bool | None  # by the environment's own test, if it spoke


class Goal(NamedTuple):
    shown: Array
    state: Array  # as it is scored


def sight(seen: Any, info: Mapping[str, Any]) -> Sight:
    """Copies, since an environment may write its next observation into the same array."""
    verdict = info.get("success", info.get("is_success"))
    success = None if verdict is None else bool(verdict)
    if not isinstance(seen, Mapping):
        observation = _copy(seen)
        return Sight(observation, observation, _scored(observation, _ACHIEVED, {}, info), success)
    observation, achieved = _copy(seen["observation"]), _copy(seen["achieved_goal"])
    return Sight(observation, achieved, _scored(achieved, _ACHIEVED, seen, info), success)


def goal(seen: Any, info: Mapping[str, Any]) -> Goal:
    """Of the episode that a reset began with this answer."""
    parts = seen if isinstance(seen, Mapping) else {}
    shown = _copy(parts["desired_goal"] if parts else info["goal"])
    return Goal(shown, _scored(shown, _DESIRED, parts, info))


def later_goal(seen: Any, info: Mapping[str, Any], before: Goal) -> Goal:
    """After a step: `before` itself, unless the answer holds another goal."""
    parts = seen if isinstance(seen, Mapping) else {}
    given = parts["desired_goal"] if parts else info.get("goal")
    if given is None or np.shape(given) != before.shown.shape:
        return before
    if (shown := _copy(given)).tobytes() == before.shown.tobytes():
        return before
    state = _scored(shown, _DESIRED, parts, info)
    # The coordinates behind a picture may come only with a reset.
    return Goal(shown, state if state.shape == before.state.shape else before.state)


def is_picture(values: Array) -> bool:
    return values.dtype == np.uint8 and values.ndim == 3


def _copy(given: Any) -> Array:
    values = np.asarray(given)
    return values.copy() if is_picture(values) else values.astype(np.float32)


def _scored(shown: Array, key: str, seen: Mapping[str, Any], info: Mapping[str, Any]) -> Array:
    """A goal that is a picture is scored by the coordinates behind it, if they are given."""
    return _copy(seen.get(key, info.get(key, shown))) if is_picture(shown) else shown


def require_goals(name: str, env: Env, info: Mapping[str, Any]) -> None:
    """`info` is that of a reset."""
    space = env.observation_space
    if isinstance(space, spaces.Dict):
        parts = {key: space[key] for key in _KEYS if key in space.spaces}
        lacks = " and ".join(f"`{key}`" for key in _KEYS if key not in parts)
        fault = lacks and f"its observations lack {lacks}"
    else:
        parts = {"observation": space}
        fault = (
            "" if "goal" in info else f"its observation is a {type(space).__name__}, with no goal"
        )
    if fault:
        raise InputError(
            f"{name} is not a goal environment: {fault}. It needs a Dict of `observation`, "
            "`achieved_goal` and `desired_goal`, or else `reset` must give an observation to reach "
            'as `info["goal"]`. Wrap it so, and register the result.'
        )
    for key, part in parts.items():
        if not isinstance(part, _NUMERIC) or not part.shape:
            raise InputError(
                f"The `{key}` of {name} is {part}, and must be an array. Make it a Box with one "
                "axis or more, as `gymnasium.spaces.flatten` does."
            )


def describe(name: str, env: Env, sights: list[Sight], aim: Goal, steps: int) -> TaskSpec:
    """From the sights of one episode."""
    observation, achieved = sights[0].observation, sights[0].achieved
    if (achieved.shape, sights[0].state.shape) != (aim.shown.shape, aim.state.shape):
        raise InputError(
            f"{name} has achieved goals of shape {achieved.shape} and desired ones of "
            f"{aim.shown.shape}, or `{_ACHIEVED}` unlike `{_DESIRED}`. Make them alike."
        )
    pixels = is_picture(observation)
    if pixels and observation.shape[2] != 3:
        raise InputError(
            f"{name} has pictures of shape {observation.shape}. Make them (height, width, 3)."
        )
    alike = all(np.array_equal(one.observation, one.achieved, equal_nan=True) for one in sights)
    if is_picture(achieved) and not alike:
        raise InputError(
            f"The `achieved_goal` of {name} is a picture, but not its `observation`. "
            "Make them the same picture, or make the goals coordinates."
        )
    shapes = observation.shape, None if alike else achieved.shape
    actions = env.action_space
    if isinstance(actions, spaces.Discrete):
        first = (float(actions.start),) if actions.start else ()
        return TaskSpec(*shapes, pixels, int(actions.n), steps, discrete=True, action_low=first)
    if not (
        isinstance(actions, spaces.Box)
        and actions.low.dtype.kind == "f"
        and len(actions.shape) == 1
    ):
        raise InputError(
            f"The actions of {name} are {actions}. They must be Discrete, or a Box of floats with "
            "one axis. Convert them with a `gymnasium.ActionWrapper`."
        )
    if not actions.is_bounded():
        raise InputError(
            f"The actions of {name} have no bounds: {actions}. Give its Box a finite low and high."
        )
    low, high = tuple(actions.low.tolist()), tuple(actions.high.tolist())
    return TaskSpec(*shapes, pixels, len(low), steps, action_low=low, action_high=high)
