"""What the Gymnasium environments with picture goals share."""

import zlib
from typing import Any

import numpy as np

from farreach.core.errors import InputError
from farreach.core.task import Array, View
from farreach.envs.gym_env import GoalEnv, Info, of_steps


class PictureEnv(GoalEnv):
    def goal_error(self, achieved_goal: Array, desired_goal: Array, info: Any) -> Array:
        goals = np.reshape(desired_goal, (-1, *self.task.spec.observation_shape))
        if of_steps(info, "goal_checksum").ravel().tolist() != [_checksum(goal) for goal in goals]:
            raise InputError(
                "A picture holds no coordinates, so its reward is known only for the episode's own "
                "goal, with that step's info. To relabel goals, compare info['state'] between "
                "steps, or use states: observation='state' for an arm, PointMaze-v0 for the maze."
            )
        return of_steps(info, "error")

    def picture(self, view: View) -> Array:
        return np.array(view.observation[0])

    def _describe(self, view: View) -> Info:
        extra = {"state": view.state[0], "goal_checksum": _checksum(self._desired)}
        return super()._describe(view) | extra


def _checksum(goal: Array) -> int:
    return zlib.crc32(goal.tobytes())
