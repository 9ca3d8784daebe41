"""The Ant's tasks, and how they are scored. Positions are the torso's (x, y) in metres."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from farreach.core.body import Body
from farreach.core.options import file_option, option
from farreach.core.task import Array, Pairs, Scoring, TaskSpec
from farreach.envs.locomotion.ground import MAZES, Ground, OpenFloor, TextMaze, WalkingTask
from farreach.envs.locomotion.physics import CELL, AntSimulation, describe, skeleton
from farreach.envs.maze.task import RESETS, Resets

GOAL_RADIUS = 0.5  # m
LEAST_RADIUS = 4  # m, for training: in a maze, a cell's neighbour must be near enough
_PACE = 0.1  # m a step
_ARENA_CELLS = 8  # on each side
_ARENA_EDGES = (0.0, 10.0, 15.0, 20.0, 25.0, 30.0)  # m, the paper's
_NEAREST = 1.0  # m from a start to its goal in the arena


@dataclass(frozen=True)
class AntConfig:
    train_radius: float = option(
        10.0,
        "The longest true distance from a training start to its goal, in m.",
        ge=LEAST_RADIUS,
        le=1024,
    )
    episode_steps: int = option(100, "Steps of 50 ms in a training episode.", ge=1, le=10_000)


@dataclass(frozen=True)
class AntMazeConfig(AntConfig):
    maze: str = file_option(
        "horns", f"A text file of 4 m cells, or one of {', '.join(MAZES)}.", built_in=MAZES
    )
    resets: Resets = option("anywhere", RESETS)


class AntTask(WalkingTask):
    def __init__(self, config: AntConfig, ground: Ground, edges: tuple[float, ...]) -> None:
        super().__init__(ground)
        scene = describe()
        ground.build(scene)
        self._model = scene.compile()
        self.spec = TaskSpec(
            observation_shape=(self._model.nq + self._model.nv,),
            goal_shape=(2,),
            pixels=False,
            action_size=self._model.nu,
            episode_steps=config.episode_steps,
            body=Body.radial(self._model.nu, _PACE, legs=4),
        )
        self.scoring = Scoring(
            unit="m",
            threshold=GOAL_RADIUS,
            edges=edges,
            train_radius=config.train_radius,
            ends_at_goal=True,
            termination="fall",
        )

    def time_limit(self, distance: Array) -> Array:
        """The paper's 1,000 steps at 30 m, and fewer for nearer goals."""
        steps: Array = 25 * distance + 250
        return steps

    def skeleton(self, observations: Array) -> tuple[Array, Array]:
        return skeleton(self._model, observations[:, : self._model.nq])

    def simulate(self, count: int, domain: int = 0) -> AntSimulation:
        return AntSimulation(self._model, count)


class Arena(AntTask):
    Config = AntConfig

    def __init__(self, config: AntConfig, inputs: Mapping[str, bytes]) -> None:
        floor = OpenFloor(_ARENA_CELLS, CELL, config.train_radius, _NEAREST)
        super().__init__(config, floor, _ARENA_EDGES)


class AntMaze(AntTask):
    Config = AntMazeConfig

    def __init__(self, config: AntMazeConfig, inputs: Mapping[str, bytes]) -> None:
        self._maze = maze = TextMaze(config.maze, inputs, CELL, config.train_radius)
        self.origin = maze.first_cell if config.resets == "origin" else None
        super().__init__(config, maze, maze.edges((2, 3, 4)))

    def pairs_from(self, rng: np.random.Generator, starts: Array) -> Pairs:
        return self.pairs(*self._maze.near_to(rng, starts))
