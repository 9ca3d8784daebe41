"""The point maze behind a slow link, as a remote simulator or a robot is. It is a user's task."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from farreach.core.task import Array
from farreach.envs.maze.physics import MazeSimulation
from farreach.envs.maze.task import PointMaze, PointMazeConfig
from farreach.tasks import Pairs, Simulation, Task, View, option


@dataclass(frozen=True)
class SlowMazeConfig(PointMazeConfig):
    wait: float = option(0.02, "Seconds that each step of a training episode waits.", ge=0)


class _Waiting(Simulation):
    def __init__(self, maze: MazeSimulation, task: "SlowMaze") -> None:
        self._maze, self._task = maze, task

    def reset(self, pairs: Pairs, seed: int) -> View:
        self._wait = self._task.config.wait if self._task.training else 0
        return self._maze.reset(pairs, seed)

    def desired(self) -> Array:
        return self._maze.desired()

    def step(self, actions: Array) -> View:
        time.sleep(self._wait)
        return self._maze.step(actions)


class SlowMaze(Task):
    """Evaluations do not wait, since they are only the benchmark's way to watch."""

    Config = SlowMazeConfig
    training = False

    def __init__(self, config: SlowMazeConfig, inputs: Mapping[str, bytes]) -> None:
        super().__init__(config, inputs)
        self._maze = PointMaze(config, inputs)
        self.spec, self.scoring = self._maze.spec, self._maze.scoring

    def simulate(self, count: int, domain: int = 0) -> Simulation:
        return _Waiting(self._maze.simulate(count), self)

    def training_pairs(self, rng: np.random.Generator, count: int) -> Pairs:
        self.training = True
        return self._maze.training_pairs(rng, count)

    def evaluation_pairs(
        self, rng: np.random.Generator, count: int, low: float, high: float
    ) -> Pairs:
        self.training = False
        return self._maze.evaluation_pairs(rng, count, low, high)
