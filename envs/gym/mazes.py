"""The walls of OGBench's and Gymnasium-Robotics' mazes, for which data sets are published."""

from typing import Any

import numpy as np

from farreach.core.task import Array


def in_walls(env: Any, places: Array) -> Array:
    """Marks the rows whose x and y are in a wall or outside. None is, if `env` is no such maze."""
    if hasattr(env, "maze_map") and hasattr(env, "xy_to_ij"):
        plan, cell_of = env.maze_map, env.xy_to_ij
    elif hasattr(getattr(env, "maze", None), "cell_xy_to_rowcol"):
        plan, cell_of = env.maze.maze_map, env.maze.cell_xy_to_rowcol
    else:
        return np.zeros(len(places), bool)
    floor = {(i, j) for i, row in enumerate(plan) for j, cell in enumerate(row) if cell != 1}
    return np.array([tuple(cell_of(place[:2])) not in floor for place in places], bool)
