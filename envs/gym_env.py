"""Any task as a Gymnasium goal environment, on the same simulation code as training."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from farreach.core.errors import InputError
from farreach.core.streams import draw_seed
from farreach.core.task import Array, Pairs, Task, View

Observation = dict[str, Array]
Info = dict[str, Any]


class GoalEnv(gymnasium.Env[Any, Any]):
    """The reward is 1 within the task's threshold of the goal, and 0 elsewhere.

    A subclass builds its task from keyword arguments, and has a `picture`. It overrides
    `choose_pair` to take options at a reset, and `goal_error` if its goals are not coordinates.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(
        self, task: Task, render_mode: str | None, domain: int = 0, bounds: spaces.Box | None = None
    ) -> None:
        """`bounds` is the space of observations, where the task knows a tighter one."""
        if render_mode not in (None, "rgb_array"):
            raise InputError(f"The one render_mode is 'rgb_array', not {render_mode!r}.")
        self.render_mode = render_mode
        self.task, spec = task, task.spec
        self._simulation = task.simulate(1, domain)
        observation = bounds or _box(spec.observation_shape, spec.pixels)
        goal = observation if spec.goal_shape is None else _box(spec.goal_shape, pixels=False)
        self.observation_space = spaces.Dict(
            {"observation": observation, "achieved_goal": goal, "desired_goal": goal}
        )
        self.action_space = (
            spaces.Discrete(spec.action_size)
            if spec.discrete
            else spaces.Box(-1.0, 1.0, (spec.action_size,), np.float32)
        )

    def choose_pair(self, options: Info) -> Pairs:
        if options:
            raise InputError(f"This environment takes no reset options, but got {list(options)}.")
        return self.task.training_pairs(self.np_random, 1)

    def goal_error(self, achieved_goal: Array, desired_goal: Array, info: Any) -> Array:
        """The error in the task's unit, for one goal or a batch."""
        error: Array = np.linalg.norm(np.subtract(achieved_goal, desired_goal), axis=-1)
        return error

    def picture(self, view: View) -> Array:
        """What `render` gives."""
        raise NotImplementedError

    def render(self) -> Any:
        return self.picture(self._latest) if self.render_mode else None

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        super().reset(seed=seed)
        pair = self.choose_pair(options or {})
        view = self._simulation.reset(pair, draw_seed(self.np_random))
        self._desired = self._simulation.desired()[0]
        return self._observe(view), {**self._describe(view), "distance": float(pair.distance[0])}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        actions = np.asarray(action, dtype=self.action_space.dtype)[None]
        if actions.shape[1:] != self.action_space.shape:
            raise InputError(
                f"An action has shape {self.action_space.shape}, not {actions.shape[1:]}."
            )
        view = self._simulation.step(actions)
        info = self._describe(view)
        arrived = info["success"] and self.task.scoring.ends_at_goal
        terminated = arrived or info["failed"]
        return self._observe(view), float(info["success"]), terminated, info["unstable"], info

    def compute_reward(self, achieved_goal: Array, desired_goal: Array, info: Any) -> Array:
        return self._reached(achieved_goal, desired_goal, info).astype(np.float64)

    def compute_terminated(self, achieved_goal: Array, desired_goal: Array, info: Any) -> Array:
        """At the goal, if that ends episodes, and for any goal where `info` tells of a fall."""
        arrived = self._reached(achieved_goal, desired_goal, info) & self.task.scoring.ends_at_goal
        ended: Array = arrived | _flag(info, "failed", arrived)
        return ended

    def compute_truncated(self, achieved_goal: Array, desired_goal: Array, info: Any) -> Array:
        """Only where the physics diverged: the time limit is a wrapper's."""
        return _flag(info, "unstable", self._reached(achieved_goal, desired_goal, info))

    def close(self) -> None:
        self._simulation.close()

    def _reached(self, achieved_goal: Array, desired_goal: Array, info: Any) -> Array:
        near = self.goal_error(achieved_goal, desired_goal, info) <= self.task.scoring.threshold
        reached: Array = near & ~_flag(info, "unstable", near)
        return reached

    def _observe(self, view: View) -> Observation:
        self._latest = view
        return {
            "observation": view.observation[0].copy(),
            "achieved_goal": view.achieved[0].copy(),
            "desired_goal": self._desired.copy(),
        }

    def _describe(self, view: View) -> Info:
        error, unstable = float(view.error[0]), bool(view.unstable[0])
        near = error <= self.task.scoring.threshold if view.success is None else view.success[0]
        success = bool(near) and not unstable
        # Gymnasium-Robotics' mazes say `success`; Stable-Baselines3 logs `is_success`.
        verdicts = {"success": success, "is_success": success, "failed": bool(view.terminated[0])}
        return verdicts | {"error": error, "unstable": unstable}


def of_steps(info: Any, key: str) -> Array:
    """From one step's `info`, a sequence of them, or a vector environment's. It is 0 if absent."""
    if info is None or isinstance(info, Mapping):
        return np.asarray((info or {}).get(key, 0))
    steps = np.array(info, object)
    return np.reshape([(step or {}).get(key, 0) for step in steps.flat], steps.shape)


def _flag(info: Any, key: str, like: Array) -> Array:
    flags = of_steps(info, key).astype(bool)
    either: Array = np.zeros_like(like) | (flags if flags.any() else False)
    return either


def _box(shape: tuple[int, ...], pixels: bool) -> spaces.Box:
    if pixels:
        return spaces.Box(0, 255, shape, np.uint8)
    return spaces.Box(-np.inf, np.inf, shape, np.float32)
