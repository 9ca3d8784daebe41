"""The point maze: which starts and goals are drawn, and how they are scored."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.spatial import KDTree

from farreach.core.options import file_option, option
from farreach.core.task import Array, Pairs, Scoring, TaskSpec
from farreach.envs.maze.distance import ShortestPaths, halfway
from farreach.envs.maze.physics import MazeSimulation, build_model
from farreach.envs.maze.text import BUILT_IN, FLOOR, parse_maze

GOAL_RADIUS = 0.4  # m
JITTER = 0.25  # m from a cell's centre on each axis, which keeps the ball clear of the walls
_BIN_PAIRS = 10  # a far bin needs this many ordered pairs of cells
_DRAWS = 100  # of a goal near a given start, the last of which stands

Resets = Literal["anywhere", "origin"]
RESETS = (
    "Where training episodes begin. With `origin`, each goes on where the last one ended, and only "
    "the first, or one after a failure, begins in the maze's first floor cell."
)


@dataclass(frozen=True)
class MazeConfig:
    maze: str = file_option(
        "corridors", f"A text file, or one of {', '.join(BUILT_IN)}.", built_in=BUILT_IN
    )
    train_radius: float = option(
        4.0, "The longest true distance from a training start to its goal, in m.", ge=1, le=1024
    )
    episode_steps: int = option(40, "Steps in a training episode.", ge=1, le=10_000)


@dataclass(frozen=True)
class PointMazeConfig(MazeConfig):
    resets: Resets = option("anywhere", RESETS)


class PointMaze:
    """Positions are (x, y) in metres: x is the column and y the row, with cell centres whole."""

    Config = PointMazeConfig
    jitter = JITTER

    def __init__(self, config: PointMazeConfig, inputs: Mapping[str, bytes]) -> None:
        name = config.maze
        content = inputs[name] if name in inputs else BUILT_IN[name].read_bytes()
        self._plan = parse_maze(content, name.removeprefix("inputs/"))
        self._model = build_model(self._plan)
        self._paths = ShortestPaths(self._plan)
        self._cells = np.argwhere(self._plan == FLOOR)[:, ::-1]
        self._table = self._paths.lengths(self._cells[:, None], self._cells[None])
        self._nearest = KDTree(self._cells)
        self._radius = config.train_radius
        self.first_cell: Array = self._cells[0].astype(float)
        self.origin = self.first_cell if config.resets == "origin" else None
        edges = [0.0, float(self._radius)]
        while self.reaches_beyond(edges[-1]):
            edges.append(2 * edges[-1])
        self.spec = TaskSpec(
            observation_shape=(2,),
            goal_shape=None,
            pixels=False,
            action_size=2,
            episode_steps=config.episode_steps,
        )
        self.scoring = Scoring(
            unit="m",
            threshold=GOAL_RADIUS,
            edges=tuple(edges),
            train_radius=self._radius,
            ends_at_goal=True,
        )

    def reaches_beyond(self, distance: float) -> bool:
        """Whether enough paths are longer than this to fill a bin."""
        return bool((self._table > distance).sum() >= _BIN_PAIRS)

    def floor_plan(self) -> Array:
        """The maze's characters, by row and column."""
        return self._plan.copy()

    def true_distance(self, starts: Array, goals: Array) -> Array:
        """The shortest path of a point, in metres, for positions of shape (..., 2)."""
        return self._paths.lengths(starts, goals)

    def midpoints(self, states: Array, goals: Array, rng: np.random.Generator) -> Array:
        """Cell centres, by distances between centres. Within 2 m the goal is its own midpoint."""
        start, goal = self._nearest.query(np.stack([states, goals]))[1]
        whole = self._table[start, goal]
        middles = self._cells[halfway(self._table[start], self._table.T[goal], whole, rng)]
        return np.where(whole[:, None] <= 2, goals, middles)

    def simulate(self, count: int, domain: int = 0) -> MazeSimulation:
        return MazeSimulation(self._model, self._plan, count)

    def pairs(self, starts: Array, goals: Array) -> Pairs:
        distance = self.true_distance(starts, goals)
        return Pairs(starts, goals, distance, np.ceil(10 * distance + 20).astype(int))

    def training_pairs(self, rng: np.random.Generator, count: int) -> Pairs:
        near = self._cell_pairs(0.0, self._radius)
        # A cell in a corridor has few near goals, yet should be a start as often as one in a hall.
        return self._draw(rng, count, near / near.sum(axis=1, keepdims=True), 0.0, self._radius)

    def pairs_from(self, rng: np.random.Generator, starts: Array) -> Pairs:
        near = self._cell_pairs(0.0, self._radius)[self._nearest.query(starts)[1]]
        goals, rows = np.empty(starts.shape), np.arange(len(starts))
        for _ in range(_DRAWS):
            cells = self._cells[(near[rows] * rng.random(near[rows].shape)).argmax(axis=1)]
            goals[rows] = cells + rng.uniform(-self.jitter, self.jitter, cells.shape)
            distance = self.true_distance(starts[rows], goals[rows])
            if not len(rows := rows[(distance <= GOAL_RADIUS) | (distance > self._radius)]):
                break
        return self.pairs(starts, goals)

    def evaluation_pairs(
        self, rng: np.random.Generator, count: int, low: float, high: float
    ) -> Pairs:
        return self._draw(rng, count, self._cell_pairs(low, high), low, high)

    def _cell_pairs(self, low: float, high: float) -> Array:
        """Marks the pairs of cells that may hold a start and a goal this far apart."""
        slack = 2 * np.hypot(JITTER, JITTER)
        possible: Array = (self._table > low - slack) & (self._table <= high + slack)
        return possible

    def _draw(
        self, rng: np.random.Generator, count: int, weights: Array, low: float, high: float
    ) -> Pairs:
        chances = weights.ravel() / weights.sum()
        found = np.empty((0, 2, 2))  # pair, start or goal, axis
        while len(found) < count:
            chosen = rng.choice(weights.size, size=2 * count, p=chances)
            cells = self._cells[np.stack(np.unravel_index(chosen, weights.shape), axis=1)]
            ends = cells + rng.uniform(-self.jitter, self.jitter, cells.shape)
            distance = self.true_distance(ends[:, 0], ends[:, 1])
            apart = np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1) > GOAL_RADIUS
            found = np.concatenate([found, ends[apart & (distance > low) & (distance <= high)]])
        return self.pairs(found[:count, 0], found[:count, 1])
