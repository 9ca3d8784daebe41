"""The Ant's tasks: which starts and goals are drawn, and how they are scored.

Positions are the torso's (x, y) in metres. A cell's centre is at `CELL` times (column, row).
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from farreach.core.errors import InputError
from farreach.core.options import file_option, option
from farreach.core.task import Array, Pairs, Scoring, TaskSpec
from farreach.envs.locomotion.physics import CELL, AntSimulation, describe, skeleton
from farreach.envs.maze.task import PointMaze, PointMazeConfig
from farreach.envs.maze.text import DOORS, FLOOR, WALL, fenced

GOAL_RADIUS = 0.5  # m
LEAST_RADIUS = 4  # m, for training: in a maze, a cell's neighbour must be near enough
MAZES = {path.stem: path for path in sorted(Path(__file__).with_name("mazes").glob("*.txt"))}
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


class AntTask(ABC):
    cell = CELL

    def __init__(
        self, config: AntConfig, plan: Array, walls: Array, edges: tuple[float, ...]
    ) -> None:
        self._plan = plan
        self._model = describe(walls).compile()
        self.spec = TaskSpec(
            observation_shape=(self._model.nq + self._model.nv,),
            goal_shape=(2,),
            pixels=False,
            action_size=self._model.nu,
            episode_steps=config.episode_steps,
            legs=4,
            pace=_PACE,
        )
        self.scoring = Scoring(
            unit="m",
            threshold=GOAL_RADIUS,
            edges=edges,
            train_radius=config.train_radius,
            ends_at_goal=True,
            termination="fall",
        )

    @abstractmethod
    def true_distance(self, starts: Array, goals: Array) -> Array:
        """The shortest path of a point, in metres, for positions of shape (..., 2)."""

    def floor_plan(self) -> Array:
        return self._plan.copy()

    def skeleton(self, observations: Array) -> tuple[Array, Array]:
        return skeleton(self._model, observations[:, : self._model.nq])

    def simulate(self, count: int, domain: int = 0) -> AntSimulation:
        return AntSimulation(self._model, count)

    def pairs(self, starts: Array, goals: Array) -> Pairs:
        """The limit is the paper's 1,000 steps at 30 m, and shorter for nearer goals."""
        distance = self.true_distance(starts, goals)
        return Pairs(starts, goals, distance, np.ceil(25 * distance + 250).astype(int))


class Arena(AntTask):
    """Starts and goals lie in a square of an endless floor."""

    Config = AntConfig

    def __init__(self, config: AntConfig, inputs: Mapping[str, bytes]) -> None:
        plan = np.full((_ARENA_CELLS, _ARENA_CELLS), FLOOR)
        super().__init__(config, plan, np.zeros((1, 1), dtype=bool), _ARENA_EDGES)
        self._radius = config.train_radius

    def true_distance(self, starts: Array, goals: Array) -> Array:
        distance: Array = np.linalg.norm(np.subtract(goals, starts), axis=-1)
        return distance

    def midpoints(self, states: Array, goals: Array, rng: np.random.Generator) -> Array:
        """Within 2 m the goal is its own midpoint."""
        near = self.true_distance(states, goals)[:, None] <= 2
        return np.where(near, goals, (states + goals) / 2)

    def training_pairs(self, rng: np.random.Generator, count: int) -> Pairs:
        return self.evaluation_pairs(rng, count, 0.0, self._radius)

    def evaluation_pairs(
        self, rng: np.random.Generator, count: int, low: float, high: float
    ) -> Pairs:
        found = np.empty((0, 2, 2))  # pair, start or goal, axis
        while len(found) < count:
            ends = CELL * rng.uniform(-0.5, _ARENA_CELLS - 0.5, (16 * count, 2, 2))
            distance = self.true_distance(ends[:, 0], ends[:, 1])
            wanted = (distance > max(low, _NEAREST)) & (distance <= high)
            found = np.concatenate([found, ends[wanted]])
        return self.pairs(found[:count, 0], found[:count, 1])


class AntMaze(AntTask):
    """The point maze's pairs and paths, with larger cells."""

    Config = AntMazeConfig

    def __init__(self, config: AntMazeConfig, inputs: Mapping[str, bytes]) -> None:
        name, radius = config.maze, config.train_radius
        content = inputs[name] if name in inputs else MAZES[name].read_bytes()
        self._small = PointMaze(PointMazeConfig(name, radius / CELL), {name: content})
        plan = self._small.floor_plan()
        if np.isin(plan, list(DOORS)).any():
            raise InputError(
                f"The maze {name.removeprefix('inputs/')} has one-way doors, which cannot stop an "
                f"Ant. Write {FLOOR} in their place."
            )
        edges = [0.0, float(radius)]
        while self._small.reaches_beyond(edges[-1] / CELL):  # 1, 2, 3 and 4 radii, then 8, 16, ...
            edges.append(radius * len(edges) if len(edges) < 5 else 2 * edges[-1])
        super().__init__(config, plan, fenced(plan) == WALL, tuple(edges))

    def true_distance(self, starts: Array, goals: Array) -> Array:
        return CELL * self._small.true_distance(np.divide(starts, CELL), np.divide(goals, CELL))

    def midpoints(self, states: Array, goals: Array, rng: np.random.Generator) -> Array:
        return CELL * self._small.midpoints(states / CELL, goals / CELL, rng)

    def training_pairs(self, rng: np.random.Generator, count: int) -> Pairs:
        return self._enlarged(self._small.training_pairs(rng, count))

    def evaluation_pairs(
        self, rng: np.random.Generator, count: int, low: float, high: float
    ) -> Pairs:
        return self._enlarged(self._small.evaluation_pairs(rng, count, low / CELL, high / CELL))

    def _enlarged(self, pairs: Pairs) -> Pairs:
        return self.pairs(CELL * pairs.start, CELL * pairs.goal)
