"""A maze from above, for the `render` of environments that are seen by state."""

import numpy as np
from PIL import Image, ImageDraw

from farreach.core.task import Array
from farreach.envs.maze.text import FLOOR, WALL

_CELL = 24  # pixels
_WALL, _FLOOR, _DOOR = (60, 64, 72), (240, 240, 235), (240, 200, 120)
AGENT, GOAL = (30, 100, 220), (220, 50, 50)


def map_picture(plan: Array, agent: Array, goal: Array) -> Array:
    """RGB. The places are (x, y) in cells, whose centres are whole."""
    cells = np.select([plan[..., None] == WALL, plan[..., None] == FLOOR], [_WALL, _FLOOR], _DOOR)
    picture = Image.fromarray(cells.astype(np.uint8).repeat(_CELL, axis=0).repeat(_CELL, axis=1))
    for place, radius, colour in ((goal, 0.35, GOAL), (agent, 0.22, AGENT)):
        corners = _CELL * (np.nan_to_num(place) + 0.5 + [[-radius], [radius]])
        ImageDraw.Draw(picture).ellipse(corners.ravel().tolist(), colour)
    return np.array(picture)
