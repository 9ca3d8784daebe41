"""`farreach/Ant-v0` and `farreach/AntMaze-v0`."""

import os

from farreach.core.task import Array, Pairs, View
from farreach.envs.gym_env import GoalEnv, Info
from farreach.envs.locomotion.ground import MAZES
from farreach.envs.locomotion.task import (
    LEAST_RADIUS,
    AntConfig,
    AntMaze,
    AntMazeConfig,
    Arena,
)
from farreach.envs.maze.base_env import check_radius, maze_pair, read_maze
from farreach.envs.maze.map_picture import map_picture


class _AntEnv(GoalEnv):
    task: Arena | AntMaze

    def choose_pair(self, options: Info) -> Pairs:
        return maze_pair(self.task, options, self.np_random, self.task.cell)

    def picture(self, view: View) -> Array:
        task = self.task
        return map_picture(
            task.floor_plan(), view.achieved[0] / task.cell, self._desired / task.cell
        )


class AntEnv(_AntEnv):
    def __init__(
        self, train_radius: float = AntConfig.train_radius, render_mode: str | None = None
    ) -> None:
        check_radius(train_radius, LEAST_RADIUS)
        super().__init__(Arena(AntConfig(train_radius), {}), render_mode)


class AntMazeEnv(_AntEnv):
    def __init__(
        self,
        maze: str | os.PathLike[str] = AntMazeConfig.maze,
        train_radius: float = AntConfig.train_radius,
        render_mode: str | None = None,
    ) -> None:
        check_radius(train_radius, LEAST_RADIUS)
        name = os.fspath(maze)
        config = AntMazeConfig(train_radius, maze=name)
        super().__init__(AntMaze(config, read_maze(name, MAZES)), render_mode)
