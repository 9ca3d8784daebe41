"""What makes an environment a goal environment, and how its answers are read."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from farreach.core.errors import InputError
from farreach.core.interface.reading import Reading
from farreach.core.task import Array, TaskSpec
from farreach.envs.gym.loading import Env

_GOALS = ("achieved_goal", "desired_goal")
_ACHIEVED, _DESIRED = "state_achieved_goal", "state_desired_goal"
_BEHIND = ("state_observation", _ACHIEVED)  # the truth behind a picture, which is only for scoring
_LIMITLESS = 1e9  # a bound of an action that is this large stands for none


class Sight(NamedTuple):
    """One environment at one instant, with an array for each part of a `Reading`."""

    observation: list[Array]
    achieved: list[Array]
    state: Array  # the achieved goal as it is scored
    success: bool | None  # by the environment's own test, if it spoke


class Goal(NamedTuple):
    shown: list[Array]
    state: Array  # as it is scored


def keyed(seen: Any) -> Mapping[str, Any]:
    """An observation as a goal environment's Dict. A plain one is its own achieved goal."""
    return seen if _has_goals(seen) else {"observation": seen, "achieved_goal": seen}


def senses(seen: Any) -> dict[str, Any]:
    """All that a policy is to be shown of an observation, but its goals."""
    return {
        key: value
        for key, value in keyed(seen).items()
        if key not in ("achieved_goal", *_BEHIND) and "desired_goal" not in str(key)
    }


def desired(seen: Any, info: Mapping[str, Any]) -> Any:
    return seen["desired_goal"] if _has_goals(seen) else info.get("goal")


def verdict(info: Mapping[str, Any]) -> bool | None:
    given = info.get("success", info.get("is_success"))
    return None if given is None else bool(given)


def _has_goals(seen: Any) -> bool:
    return isinstance(seen, Mapping) and "desired_goal" in seen


@dataclass(frozen=True)
class Reader:
    """It copies, since an environment may write its next observation into the same array."""

    observation: Reading
    goal: Reading

    def sight(self, seen: Any, info: Mapping[str, Any]) -> Sight:
        whole = keyed(seen)
        observation = [np.array(part.of(whole)) for part in self.observation.parts]
        achieved = [np.array(part.of(whole["achieved_goal"])) for part in self.goal.parts]
        return Sight(
            observation, achieved, self._scored(achieved, _ACHIEVED, whole, info), verdict(info)
        )

    def aim(self, seen: Any, info: Mapping[str, Any]) -> Goal:
        shown = [np.array(part.of(desired(seen, info))) for part in self.goal.parts]
        return Goal(shown, self._scored(shown, _DESIRED, keyed(seen), info))

    def later_aim(self, seen: Any, info: Mapping[str, Any], before: Goal) -> Goal:
        """After a step: `before` itself, unless the answer holds another goal."""
        if desired(seen, info) is None:
            return before
        goal = self.aim(seen, info)
        pairs = list(zip(goal.shown, before.shown, strict=True))
        if any(new.shape != old.shape for new, old in pairs):  # `info["goal"]` is something else
            return before
        if all(new.tobytes() == old.tobytes() for new, old in pairs):
            return before
        # The coordinates behind a picture may come only with a reset.
        return goal if goal.state.shape == before.state.shape else Goal(goal.shown, before.state)

    def require_shapes(self, name: str, sight: Sight, goal: Goal) -> None:
        parts = *self.observation.parts, *self.goal.parts, *self.goal.parts
        for part, given in zip(parts, sight.observation + sight.achieved + goal.shown, strict=True):
            if given.shape != part.shape:
                raise InputError(
                    f"The `{part.name or 'goal'}` of {name} has shape {given.shape}, and the "
                    f"policy takes {part.shape}."
                )
        if sight.state.shape != goal.state.shape:
            raise InputError(
                f"{name} has a `{_ACHIEVED}` unlike its `{_DESIRED}`. Make them alike."
            )

    def _scored(
        self, shown: list[Array], key: str, seen: Mapping[str, Any], info: Mapping[str, Any]
    ) -> Array:
        """A goal that is a picture is scored by the coordinates behind it, if they are given."""
        if self.goal.pixels:
            behind = seen.get(key, info.get(key))
            if behind is not None:
                return np.array(behind, np.float64)
            picture: Array = self.goal([part[None] for part in shown])[0]
            return picture
        if len(shown) == 1 and shown[0].ndim and not self.goal.parts[0].levels:
            return shown[0].astype(np.float64)
        numbers: Array = self.goal.numbers([part[None] for part in shown])[0]
        return numbers


def require_goals(name: str, env: Env, seen: Any, info: Mapping[str, Any]) -> None:
    """Of the answer of a reset."""
    space = env.observation_space
    keys = space.spaces if isinstance(space, spaces.Dict) else {}
    lacks = " and ".join(f"`{key}`" for key in _GOALS if key not in keys or key not in seen)
    if lacks and (_has_goals(seen) or "goal" not in info):
        plain = f"its observation is a {type(space).__name__}, with no goal"
        cause = f"its observations lack {lacks}" if keys else plain
        raise InputError(
            f"{name} is not a goal environment: {cause}. "
            "It needs a Dict of `observation`, `achieved_goal` and `desired_goal`, or else `reset` "
            'must give an observation to reach as `info["goal"]`. Wrap it so, and register the '
            "result."
        )


def with_actions(name: str, actions: spaces.Space[Any], spec: TaskSpec) -> TaskSpec:
    if isinstance(actions, spaces.Discrete):
        first = (float(actions.start),) if actions.start else ()
        return replace(spec, action_size=int(actions.n), discrete=True, action_low=first)
    if not (
        isinstance(actions, spaces.Box)
        and actions.low.dtype.kind == "f"
        and len(actions.shape) == 1
    ):
        raise InputError(
            f"The actions of {name} are {actions}. They must be Discrete, or a Box of floats with "
            "one axis. Convert them with a `gymnasium.ActionWrapper`."
        )
    limitless = min(_LIMITLESS, float(np.finfo(actions.low.dtype).max))
    if not np.abs([actions.low, actions.high]).max() < limitless:
        raise InputError(
            f"The actions of {name} have no bounds that a policy could explore: {actions}. Give "
            "its Box the low and high beyond which an action does no more."
        )
    low, high = tuple(actions.low.tolist()), tuple(actions.high.tolist())
    return replace(spec, action_size=len(low), action_low=low, action_high=high)
