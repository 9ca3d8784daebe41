"""`farreach/VisualMaze-v0`."""

import os

from farreach.core.errors import InputError
from farreach.core.task import Pairs
from farreach.envs.gym_env import Info
from farreach.envs.maze.base_env import check_radius, maze_pair, read_maze
from farreach.envs.maze.text import BUILT_IN
from farreach.envs.picture_env import PictureEnv
from farreach.envs.visual_maze.task import LABELS, VisualMaze, VisualMazeConfig


class VisualMazeEnv(PictureEnv):
    task: VisualMaze

    def __init__(
        self,
        maze: str | os.PathLike[str] = VisualMazeConfig.maze,
        domain: str = LABELS[0].name,
        train_radius: float = VisualMazeConfig.train_radius,
        recolour: bool = False,
        render_mode: str | None = None,
    ) -> None:
        check_radius(train_radius)
        name, domains = os.fspath(maze), [label.name for label in LABELS]
        if domain not in domains:
            raise InputError(f"Unknown domain {domain!r}. This task has {', '.join(domains)}.")
        config = VisualMazeConfig(name, train_radius, recolour=recolour)
        task = VisualMaze(config, read_maze(name, BUILT_IN))
        super().__init__(task, render_mode, domains.index(domain))

    def choose_pair(self, options: Info) -> Pairs:
        return maze_pair(self.task.maze, options, self.np_random)
