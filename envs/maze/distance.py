"""True distances in a maze. Positions are (x, y): column and row, with cell centres whole."""

import numpy as np
from scipy.sparse.csgraph import shortest_path

from farreach.core.task import Array
from farreach.envs.maze.text import WALL, arrows, fenced

_CLEARANCE = 1e-4  # m between a path and a corner that it turns around
_GRAZE = 1e-7  # m; a line this close to a wall touches it, so none slips between diagonal walls


class ShortestPaths:
    """Exact lengths of the shortest lines that cross no wall, and no door against its arrow.

    Such a line bends only at corners that jut into the floor, so it is a straight leg to a corner,
    a path between corners, and a straight leg to the goal.
    """

    def __init__(self, plan: Array) -> None:
        self._walls = fenced(plan) == WALL
        self._doors = arrows(fenced(plan))
        self._corners = _jutting_corners(self._walls)
        legs = self._straight(self._corners[:, None], self._corners[None])
        self._between = shortest_path(legs) if len(legs) else legs

    def lengths(self, starts: Array, goals: Array) -> Array:
        """From each start to its goal, of shapes (..., 2) that broadcast. Infinite from a wall."""
        starts, goals = np.asarray(starts, dtype=float), np.asarray(goals, dtype=float)
        first_legs = self._straight(starts[..., None, :], self._corners)
        last_legs = self._straight(self._corners, goals[..., None, :])
        best = self._straight(starts, goals)
        for corner, onward in enumerate(self._between.T):
            to_corner = (first_legs + onward).min(axis=-1)
            best = np.minimum(best, to_corner + last_legs[..., corner])
        return best

    def _straight(self, starts: Array, goals: Array) -> Array:
        """The length of each straight line, or infinity where it is blocked."""
        starts, goals = np.broadcast_arrays(starts, goals)
        origin, move = starts.reshape(-1, 2) + 1, (goals - starts).reshape(-1, 2)
        clear = self._passable(origin, move) & self._passable(origin + move, move)
        for axis in (0, 1):
            cell, sign = np.rint(origin[:, axis]), np.sign(move[:, axis])
            crossings = np.abs(np.rint(origin[:, axis] + move[:, axis]) - cell)
            for count in range(1, int(crossings[clear].max(initial=0)) + 1):
                rows = np.flatnonzero(clear & (crossings >= count))
                entered = cell[rows] + sign[rows] * count
                fraction = (entered - sign[rows] / 2 - origin[rows, axis]) / move[rows, axis]
                point = origin[rows] + fraction[:, None] * move[rows]
                point[:, axis] = entered
                for nudge in (-_GRAZE, _GRAZE):
                    clear[rows] &= self._passable(point + nudge, move[rows])
        return np.where(clear, np.hypot(*move.T), np.inf).reshape(starts.shape[:-1])

    def _passable(self, points: Array, moves: Array) -> Array:
        last = np.array(self._walls.shape[::-1]) - 1
        column, row = np.rint(points).astype(int).clip(0, last).T
        against = (self._doors[row, column] * moves).sum(axis=-1) < 0
        passable: Array = ~self._walls[row, column] & ~against
        return passable


def halfway(before: Array, after: Array, whole: Array, rng: np.random.Generator) -> Array:
    """For each path, any cell whose distances from its start and to its end are within 1 of half.

    `before` and `after` hold those, as (path, cell). Where no cell is so near, the nearest will do.
    """
    miss = np.maximum(abs(2 * before - whole[:, None]), abs(2 * after - whole[:, None]))
    allowed = miss <= miss.min(axis=1, keepdims=True).clip(min=2)
    marked, counts = np.flatnonzero(allowed), np.count_nonzero(allowed, axis=1)
    cells: Array = marked[counts.cumsum() - counts + rng.integers(counts)] % allowed.shape[1]
    return cells


def _jutting_corners(walls: Array) -> Array:
    """Points just off each corner where one wall cell meets three open ones."""
    quads = np.lib.stride_tricks.sliding_window_view(walls, (2, 2))
    row, column, down, right = np.nonzero(quads & (quads.sum(axis=(2, 3), keepdims=True) == 1))
    away = 1 - 2 * np.stack([right, down], axis=-1)
    corners: Array = np.stack([column, row], axis=-1) - 0.5 + _CLEARANCE * away
    return corners
