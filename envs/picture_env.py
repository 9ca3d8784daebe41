"""What the Gymnasium environments with picture goals share."""

import zlib
from typing import Any

import numpy as np

from farreach.core.errors import InputError
from farreach.core.task import Array, View
from farreach.envs.gym_env import GoalEnv, Info, Observation


class PictureEnv(GoalEnv):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def goal_error(self, achieved_goal: Array, desired_goal: Array, info: Any) -> Array:
        infos = np.array(info, object)
        goals = np.reshape(desired_goal, (-1, *self.task.spec.observation_shape))
        known = [step and step.get("goal_checksum") for step in infos.flat]
        if known != [_checksum(goal) for goal in goals]:
            raise InputError(
                "A picture holds no coordinates, so its reward is known only for the episode's own "
                "goal, with that step's info. To relabel goals, compare info['state'] between "
                "steps, or use states: observation='state' for an arm, PointMaze-v0 for the maze."
            )
        return np.reshape([step["error"] for step in infos.flat], infos.shape)

    def render(self) -> Any:
        return self._latest.copy() if self.render_mode else None

    def _observe(self, view: View) -> Observation:
        self._latest = view.observation[0]
        return super()._observe(view)

    def _describe(self, view: View) -> Info:
        extra = {"state": view.state[0], "goal_checksum": _checksum(self._desired)}
        return super()._describe(view) | extra


def _checksum(goal: Array) -> int:
    return zlib.crc32(goal.tobytes())
