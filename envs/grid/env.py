"""`farreach/Grid-v0` and `farreach/SMaze-v0`."""

import os
from typing import Any

from farreach.core.errors import InputError
from farreach.envs.grid.task import BUILT_IN, Grid, GridConfig
from farreach.envs.gym_env import Info, Observation
from farreach.envs.maze.base_env import MazeEnv, read_maze


class GridEnv(MazeEnv):
    def __init__(
        self, maze: str | os.PathLike[str] = GridConfig.maze, render_mode: str | None = None
    ) -> None:
        name = os.fspath(maze)
        super().__init__(Grid(GridConfig(name), read_maze(name, BUILT_IN)), render_mode)

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        if action not in self.action_space:
            raise InputError(f"An action is a whole number from 0 to 4, not {action!r}.")
        return super().step(action)
