"""`farreach/PointMaze-v0`."""

import os

from farreach.envs.maze.base_env import MazeEnv, check_radius, read_maze
from farreach.envs.maze.task import PointMaze, PointMazeConfig
from farreach.envs.maze.text import BUILT_IN


class PointMazeEnv(MazeEnv):
    def __init__(
        self,
        maze: str | os.PathLike[str] = PointMazeConfig.maze,
        train_radius: float = PointMazeConfig.train_radius,
        render_mode: str | None = None,
    ) -> None:
        check_radius(train_radius)
        name = os.fspath(maze)
        task = PointMaze(PointMazeConfig(name, train_radius), read_maze(name, BUILT_IN))
        super().__init__(task, render_mode)
