"""What the Gymnasium environments of mazes share: a maze file, and cells chosen at a reset."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from gymnasium import spaces

from farreach.core.errors import InputError
from farreach.core.task import Array, Pairs, Task, View
from farreach.envs.gym_env import GoalEnv, Info
from farreach.envs.maze.map_picture import map_picture
from farreach.envs.maze.text import FLOOR

_OPTIONS = ("reset_cell", "goal_cell")


class MazeTask(Task, Protocol):
    def floor_plan(self) -> Array: ...

    def pairs(self, starts: Array, goals: Array) -> Pairs: ...


def check_radius(radius: float, least: float = 1) -> None:
    if not least <= radius < np.inf:
        raise InputError(f"train_radius is in metres and at least {least:g}, not {radius}.")


def read_maze(name: str, built_in: Mapping[str, Path]) -> dict[str, bytes]:
    """A task's `inputs`, from the name of a built-in maze or the path of a file."""
    try:
        return {name: built_in.get(name, Path(name).expanduser()).read_bytes()}
    except OSError as error:
        raise InputError(
            f"Cannot read the maze {name!r}: {error.strerror}. "
            f"The built-in ones are {', '.join(built_in)}."
        ) from None


class MazeEnv(GoalEnv):
    task: MazeTask

    def __init__(self, task: MazeTask, render_mode: str | None) -> None:
        far_corner = np.array(task.floor_plan().shape[::-1], dtype=np.float32) - 0.5
        bounds = spaces.Box(np.full_like(far_corner, -0.5), far_corner)
        super().__init__(task, render_mode, bounds=bounds)

    def picture(self, view: View) -> Array:
        return map_picture(self.task.floor_plan(), view.achieved[0], self._desired)

    def choose_pair(self, options: Info) -> Pairs:
        return maze_pair(self.task, options, self.np_random)


def maze_pair(task: MazeTask, options: Info, rng: np.random.Generator, cell: float = 1.0) -> Pairs:
    """A training pair, or the centres of the given cells. One left out is any other cell."""
    if not options:
        return task.training_pairs(rng, 1)
    if unknown := set(options) - set(_OPTIONS):
        raise InputError(f"The reset options are {_OPTIONS}, not {sorted(unknown)}.")
    floor = np.argwhere(task.floor_plan() == FLOOR).tolist()
    cells = {key: _floor_cell(key, given, floor) for key, given in options.items()}
    for key in _OPTIONS:
        if key not in cells:
            cells[key] = rng.choice([c for c in floor if c not in cells.values()])
    start, goal = (np.array([cells[key][::-1]], dtype=float) for key in _OPTIONS)
    if (start == goal).all():
        raise InputError("reset_cell and goal_cell are the same cell. Choose two.")
    return task.pairs(cell * start, cell * goal)


def _floor_cell(key: str, value: Any, floor: list[list[int]]) -> Any:
    cell = np.asarray(value).tolist()
    if cell not in floor:
        raise InputError(f"{key}={value} is not a floor cell. Give (row, column), from 0.")
    return cell
