"""Gives Gymnasium's interface to environments that were written for the old `gym` package."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import gymnasium
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec, load_env_creator


def registered(name: str) -> EnvSpec | None:
    """Of an id that `gym.register` was given."""
    if not (gym := sys.modules.get("gym")):
        return None
    registry = gym.envs.registry
    if not (spec := getattr(registry, "env_specs", registry).get(name)):
        return None
    kwargs = getattr(spec, "kwargs", None) or getattr(spec, "_kwargs", {})
    return EnvSpec(name, spec.entry_point, max_episode_steps=spec.max_episode_steps, kwargs=kwargs)


def modernised(spec: EnvSpec) -> EnvSpec:
    """The change must lie inside Gymnasium's own wrappers, which unpack five values."""

    def create(**kwargs: Any) -> gymnasium.Env[Any, Any]:
        maker: Any = spec.entry_point
        made = (load_env_creator(maker) if isinstance(maker, str) else maker)(**kwargs)
        env = made if isinstance(made, gymnasium.Env) else _Foreign(made)
        env.reset = _reset(made)  # type: ignore[method-assign]
        env.step = _step(made.step)  # type: ignore[method-assign]
        return env

    return replace(spec, entry_point=create)


class _Foreign(gymnasium.Env[Any, Any]):
    def __init__(self, env: Any) -> None:
        self.observation_space = _space(env.observation_space)
        self.action_space = _space(env.action_space)
        self.close = getattr(env, "close", self.close)  # type: ignore[method-assign]


def _space(old: Any) -> Any:
    kind = type(old).__name__
    if isinstance(old, spaces.Space):
        return old
    if kind == "Dict":
        return spaces.Dict({key: _space(inner) for key, inner in old.spaces.items()})
    if kind == "Tuple":
        return spaces.Tuple(map(_space, old.spaces))
    if kind == "Box":
        return spaces.Box(old.low, old.high, old.shape, old.dtype)
    return spaces.Discrete(old.n, start=getattr(old, "start", 0)) if kind == "Discrete" else old


def _reset(env: Any) -> Callable[..., Any]:
    own = env.reset
    named = inspect.signature(own).parameters
    takes_all = any(each.kind is each.VAR_KEYWORD for each in named.values())

    def reset(*, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        given: dict[str, Any] = {"options": options} if options else {}
        if takes_all or "options" in named:
            given["options"] = options
        if takes_all or "seed" in named:
            given["seed"] = seed
        elif callable(getattr(env, "seed", None)):
            env.seed(seed)
        answer = own(**given)
        paired = isinstance(answer, tuple) and len(answer) == 2 and isinstance(answer[1], dict)
        return answer if paired else (answer, {})

    return reset


def _step(own: Callable[[Any], Any]) -> Callable[..., Any]:
    def step(action: Any) -> Any:
        if len(answer := own(action)) != 4:
            return answer
        seen, reward, done, info = answer
        late = bool(done and info.get("TimeLimit.truncated"))
        return seen, reward, bool(done) and not late, late, info

    return step
