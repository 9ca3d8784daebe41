"""The grid worlds of "Invariance to Planning in Goal-Conditioned RL"."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from farreach.core.errors import InputError
from farreach.core.options import file_option, option
from farreach.core.task import Array, Pairs, Scoring, TaskSpec
from farreach.envs.grid.moves import MOVES, Board, GridSimulation
from farreach.envs.maze.distance import halfway
from farreach.envs.maze.text import FLOOR, parse_maze

MAX_SIDE = 64  # cells
BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("grids").glob("*.txt"))}
_MAZE = f"A text file, or one of {', '.join(BUILT_IN)}."
_WALK = "Steps in a training episode, which is a random walk whatever the method."
_BINS = "The upper edges of the distance bins, in steps. They end at the maze's longest path."


@dataclass(frozen=True)
class GridConfig:
    maze: str = file_option("halls", _MAZE, built_in=BUILT_IN)
    episode_steps: int = option(50, _WALK, ge=1, le=10_000)
    time_limit: int = option(1500, "Steps in an evaluation episode.", ge=1, le=100_000)
    bins: tuple[int, ...] = option((10, 20, 30, 40, 50), _BINS)

    def __post_init__(self) -> None:
        if not self.bins or any(low >= high for low, high in pairwise((0, *self.bins))):
            raise ValueError("task.bins must rise from above 0, as [10, 20, 40] does")


@dataclass(frozen=True)
class SMazeConfig(GridConfig):
    maze: str = file_option("winding", _MAZE, built_in=BUILT_IN)
    episode_steps: int = option(10, _WALK, ge=1, le=10_000)
    bins: tuple[int, ...] = option((25, 50, 100, 112), _BINS)


class Grid:
    """Positions are whole (x, y): x is the column and y the row."""

    Config = GridConfig

    def __init__(self, config: GridConfig, inputs: Mapping[str, bytes]) -> None:
        name = config.maze
        content = inputs[name] if name in inputs else BUILT_IN[name].read_bytes()
        self._plan = parse_maze(content, name.removeprefix("inputs/"), MAX_SIDE)
        self._board, self._time_limit = Board(self._plan), config.time_limit
        self._floor = self._board.index(np.argwhere(self._plan == FLOOR)[:, ::-1])
        self._table = self._board.steps[np.ix_(self._floor, self._floor)]
        longest = int(self._table.max())
        self.spec = TaskSpec(
            observation_shape=(2,),
            goal_shape=None,
            pixels=False,
            action_size=len(MOVES),
            episode_steps=config.episode_steps,
            discrete=True,
            random_walks=True,
            lattice=self._plan.shape[::-1],
        )
        edges = sorted({0, *(min(edge, longest) for edge in config.bins)})
        self.scoring = Scoring(
            unit="steps",
            threshold=0.5,
            edges=tuple(map(float, edges)),
            train_radius=None,
            ends_at_goal=True,
        )
        for low, high in pairwise(edges):
            if not self._between(low, high).any():  # a door is a step, but no start or goal
                raise InputError(
                    f"No two floor cells are over {low} and at most {high} steps apart. "
                    "Widen that bin in task.bins."
                )

    def floor_plan(self) -> Array:
        """The maze's characters, by row and column."""
        return self._plan.copy()

    def true_distance(self, starts: Array, goals: Array) -> Array:
        """The fewest steps, for positions of shape (..., 2). Infinite from or to a wall."""
        start, goal = self._board.index(starts), self._board.index(goals)
        return np.where((start < 0) | (goal < 0), np.inf, self._board.steps[start, goal])

    def midpoints(self, states: Array, goals: Array, rng: np.random.Generator) -> Array:
        board = self._board
        start, goal = board.index(states), board.index(goals)
        before, after = board.steps[start], board.steps_to[goal]
        middles: Array = board.positions[halfway(before, after, board.steps[start, goal], rng)]
        return middles

    def simulate(self, count: int, domain: int = 0) -> GridSimulation:
        return GridSimulation(self._board)

    def pairs(self, starts: Array, goals: Array) -> Pairs:
        distance = self.true_distance(starts, goals)
        return Pairs(starts, goals, distance, np.full(len(starts), self._time_limit))

    def training_pairs(self, rng: np.random.Generator, count: int) -> Pairs:
        """Any two cells. A random walk pays no heed to its goal."""
        start = rng.integers(len(self._floor), size=count)
        goal = (start + rng.integers(1, len(self._floor), size=count)) % len(self._floor)
        return self._of_floor(start, goal)

    def evaluation_pairs(
        self, rng: np.random.Generator, count: int, low: float, high: float
    ) -> Pairs:
        return self._of_floor(*rng.choice(np.argwhere(self._between(low, high)), count).T)

    def _between(self, low: float, high: float) -> Array:
        between: Array = (self._table > low) & (self._table <= high)
        return between

    def _of_floor(self, start: Array, goal: Array) -> Pairs:
        positions = self._board.positions[self._floor]
        return self.pairs(positions[start], positions[goal])


class SMaze(Grid):
    Config = SMazeConfig
