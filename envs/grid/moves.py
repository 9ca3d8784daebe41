"""How an agent moves on a grid: a table of next cells, which steps a whole batch at once."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import shortest_path

from farreach.core.task import Array, Pairs, View
from farreach.envs.maze.text import WALL, arrows

MOVES = np.array([(0, 0), (0, -1), (0, 1), (-1, 0), (1, 0)])  # stay, up, down, left, right


class Board:
    """The open cells of a plan, numbered. A move into a wall, or against a door, stays put."""

    def __init__(self, plan: Array) -> None:
        places = np.argwhere(plan != WALL)[:, ::-1]
        self.positions: Array = places.astype(np.float32)
        cells = np.arange(len(places))
        self._numbers = np.full(np.add(plan.shape[::-1], 2), -1)  # by x and y, inside a fence
        self._numbers[tuple(places.T + 1)] = cells
        ahead = self.index(places[:, None] + MOVES)
        against = arrows(plan)[plan != WALL] @ MOVES.T < 0  # (cell, move)
        blocked = (ahead < 0) | against | np.take_along_axis(against, ahead, axis=0)
        self.onward: Array = np.where(blocked, cells[:, None], ahead)
        edges = (cells.repeat(len(MOVES)), self.onward.ravel())
        graph = csr_array((np.ones(self.onward.size), edges))
        self.steps: Array = shortest_path(graph, unweighted=True).astype(np.int16)  # (from, to)
        self.steps_to: Array = self.steps.T.copy()

    def index(self, positions: Array) -> Array:
        """The number of the cell at each position, or -1 for a wall."""
        fenced = (np.rint(positions).astype(int) + 1).clip(0, np.subtract(self._numbers.shape, 1))
        numbers: Array = self._numbers[fenced[..., 0], fenced[..., 1]]
        return numbers


class GridSimulation:
    def __init__(self, board: Board) -> None:
        self._board = board

    def reset(self, pairs: Pairs, seed: int) -> View:
        self._cells, self._goals = self._board.index(pairs.start), self._board.index(pairs.goal)
        return self._view()

    def desired(self) -> Array:
        goals: Array = self._board.positions[self._goals]
        return goals

    def step(self, actions: Array) -> View:
        self._cells = self._board.onward[self._cells, actions]
        return self._view()

    def close(self) -> None:
        pass

    def _view(self) -> View:
        positions, never = self._board.positions[self._cells], np.zeros(len(self._cells), bool)
        error = self._board.steps[self._cells, self._goals].astype(np.float32)
        return View(positions, positions, positions, error, never, never.copy())
