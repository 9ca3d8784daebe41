"""Where a body walks: which starts and goals are drawn, and how far apart they truly are.

Positions are (x, y) in metres. A cell's centre is at `cell` times (column, row).
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path

import mujoco
import numpy as np
from scipy.ndimage import binary_dilation

from farreach.core.errors import InputError
from farreach.core.task import Array, Pairs
from farreach.envs.maze.task import JITTER, PointMaze, PointMazeConfig
from farreach.envs.maze.text import DOORS, FLOOR, WALL, fenced

MAZES = {path.stem: path for path in sorted(Path(__file__).with_name("mazes").glob("*.txt"))}
Ends = tuple[Array, Array]  # starts and goals


class Ground(ABC):
    cell: float  # the side of the plan's cells
    plan: Array

    @abstractmethod
    def true_distance(self, starts: Array, goals: Array) -> Array:
        """The shortest path of a point, for positions of shape (..., 2)."""

    @abstractmethod
    def midpoints(self, states: Array, goals: Array, rng: np.random.Generator) -> Array: ...

    @abstractmethod
    def near(self, rng: np.random.Generator, count: int) -> Ends:
        """Within the training radius."""

    @abstractmethod
    def between(self, rng: np.random.Generator, count: int, low: float, high: float) -> Ends: ...

    def build(self, scene: mujoco.MjSpec, floor: float = 0.0) -> list[mujoco.MjsGeom]:
        """Adds its walls to a scene whose floor is at this height."""
        return []


class OpenFloor(Ground):
    """Starts and goals lie in a square of an endless floor, and over `nearest` apart."""

    def __init__(self, cells: int, cell: float, radius: float, nearest: float) -> None:
        self.cell, self.plan = cell, np.full((cells, cells), FLOOR)
        self._radius, self._nearest = radius, nearest

    def true_distance(self, starts: Array, goals: Array) -> Array:
        distance: Array = np.linalg.norm(np.subtract(goals, starts), axis=-1)
        return distance

    def midpoints(self, states: Array, goals: Array, rng: np.random.Generator) -> Array:
        """A near goal is its own midpoint."""
        near = self.true_distance(states, goals)[:, None] <= 2 * self._nearest
        return np.where(near, goals, (states + goals) / 2)

    def near(self, rng: np.random.Generator, count: int) -> Ends:
        return self.between(rng, count, 0.0, self._radius)

    def between(self, rng: np.random.Generator, count: int, low: float, high: float) -> Ends:
        found = np.empty((0, 2, 2))  # pair, start or goal, axis
        while len(found) < count:
            ends = self.cell * rng.uniform(-0.5, len(self.plan) - 0.5, (16 * count, 2, 2))
            distance = self.true_distance(ends[:, 0], ends[:, 1])
            wanted = (distance > max(low, self._nearest)) & (distance <= high)
            found = np.concatenate([found, ends[wanted]])
        return found[:count, 0], found[:count, 1]


class TextMaze(Ground):
    """The point maze's pairs and paths, with other cells."""

    def __init__(self, name: str, inputs: Mapping[str, bytes], cell: float, radius: float) -> None:
        content = inputs[name] if name in inputs else MAZES[name].read_bytes()
        self._small = PointMaze(PointMazeConfig(name, radius / cell), {name: content})
        self.cell, self.plan, self._radius = cell, self._small.floor_plan(), radius
        if np.isin(self.plan, list(DOORS)).any():
            raise InputError(
                f"The maze {name.removeprefix('inputs/')} has one-way doors, which cannot stop a "
                f"body that walks. Write {FLOOR} in their place."
            )

    @property
    def first_cell(self) -> Array:
        return self.cell * self._small.first_cell

    def make_room(self, reach: float) -> None:
        """Keeps starts and goals so near their cells' centres that a body is clear of the walls."""
        self._small.jitter = min(JITTER, 0.5 - reach / self.cell)

    def edges(self, radii: tuple[float, ...]) -> tuple[float, ...]:
        """Of bins that end at these multiples of the radius and then double, as far as it goes."""
        edges, given = [0.0, float(self._radius)], iter(radii)
        while self._small.reaches_beyond(edges[-1] / self.cell):
            edges.append(self._radius * next(given, 0) or 2 * edges[-1])
        return tuple(edges)

    def true_distance(self, starts: Array, goals: Array) -> Array:
        small = (np.divide(each, self.cell) for each in (starts, goals))
        return self.cell * self._small.true_distance(*small)

    def midpoints(self, states: Array, goals: Array, rng: np.random.Generator) -> Array:
        return self.cell * self._small.midpoints(states / self.cell, goals / self.cell, rng)

    def near(self, rng: np.random.Generator, count: int) -> Ends:
        return self._enlarged(self._small.training_pairs(rng, count))

    def near_to(self, rng: np.random.Generator, starts: Array) -> Ends:
        return self._enlarged(self._small.pairs_from(rng, starts / self.cell))

    def between(self, rng: np.random.Generator, count: int, low: float, high: float) -> Ends:
        bounds = low / self.cell, high / self.cell
        return self._enlarged(self._small.evaluation_pairs(rng, count, *bounds))

    def build(self, scene: mujoco.MjSpec, floor: float = 0.0) -> list[mujoco.MjsGeom]:
        """They are half as high as a cell is wide."""
        cell = self.cell
        return [
            scene.worldbody.add_geom(
                type=mujoco.mjtGeom.mjGEOM_BOX,
                pos=(cell * (first + end - 3) / 2, cell * (row - 1), floor + cell / 4),
                size=(cell * (end - first) / 2, cell / 2, cell / 4),
                conaffinity=1,
            )
            for row, first, end in _runs(fenced(self.plan) == WALL)
        ]

    def _enlarged(self, pairs: Pairs) -> Ends:
        return self.cell * pairs.start, self.cell * pairs.goal


def _runs(walls: Array) -> Iterator[tuple[int, int, int]]:
    """Of the walls that border on floor: each one's row, first column and end."""
    exposed = walls & binary_dilation(~walls, np.ones((3, 3)))
    changes = np.diff(exposed.astype(int), axis=1, prepend=0, append=0)
    ends = np.argwhere(changes == -1)[:, 1]
    for (row, first), end in zip(np.argwhere(changes == 1), ends, strict=True):
        yield row, first, end


class WalkingTask(ABC):
    """What tasks share whose pairs are those of a `Ground`."""

    def __init__(self, ground: Ground) -> None:
        self._ground, self.cell = ground, ground.cell

    @abstractmethod
    def time_limit(self, distance: Array) -> Array:
        """In steps."""

    def floor_plan(self) -> Array:
        return self._ground.plan.copy()

    def true_distance(self, starts: Array, goals: Array) -> Array:
        return self._ground.true_distance(starts, goals)

    def midpoints(self, states: Array, goals: Array, rng: np.random.Generator) -> Array:
        return self._ground.midpoints(states, goals, rng)

    def pairs(self, starts: Array, goals: Array) -> Pairs:
        distance = self.true_distance(starts, goals)
        return Pairs(starts, goals, distance, np.ceil(self.time_limit(distance)).astype(int))

    def training_pairs(self, rng: np.random.Generator, count: int) -> Pairs:
        return self.pairs(*self._ground.near(rng, count))

    def evaluation_pairs(
        self, rng: np.random.Generator, count: int, low: float, high: float
    ) -> Pairs:
        return self.pairs(*self._ground.between(rng, count, low, high))
