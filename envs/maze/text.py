"""Mazes as text: `#` is wall, `.` is floor, and an arrow is a door that opens one way."""

from pathlib import Path

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from farreach.core.errors import InputError
from farreach.core.task import Array

WALL, FLOOR = "#", "."
DOORS = {">": (1, 0), "<": (-1, 0), "v": (0, 1), "^": (0, -1)}  # as (x, y): y counts rows
MAX_SIDE = 32  # cells; the table of true distances grows with the fourth power of this
BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("mazes").glob("*.txt"))}


class _Fault(Exception):
    def __init__(self, row: int, message: str) -> None:
        self.row, self.message = row, message


def parse_maze(content: bytes, name: str, max_side: int = MAX_SIDE) -> Array:
    """The maze's characters, by row and column. Everything outside them counts as wall."""
    text = content.decode("utf-8-sig", errors="replace")
    if not text.strip():
        raise InputError(f"The maze {name} is empty. Draw {WALL} for wall, {FLOOR} for floor.")
    lines = [line.strip() for line in text.splitlines()]
    first = next(index for index, line in enumerate(lines) if line)
    while not lines[-1]:
        lines.pop()
    try:
        plan = _grid(lines[first:], max_side)
        _check_doors(plan)
        _check_joined(plan)
    except _Fault as fault:
        line = first + fault.row + 1
        raise InputError(f"The maze {name}, line {line}: {fault.message}") from None
    return plan


def arrows(plan: Array) -> Array:
    """Each door's direction as (x, y), and zeros elsewhere; of shape (rows, columns, 2)."""
    directions = np.zeros((*plan.shape, 2), dtype=int)
    for character, direction in DOORS.items():
        directions[plan == character] = direction
    return directions


def fenced(plan: Array) -> Array:
    """The plan inside one more ring of wall, which shifts rows and columns by one."""
    return np.pad(plan, 1, constant_values=WALL)


def _grid(rows: list[str], max_side: int) -> Array:
    known = {WALL, FLOOR, *DOORS}
    for row, line in enumerate(rows):
        if row >= max_side or len(line) > max_side:
            raise _Fault(row, f"it is too large. The limit is {max_side} by {max_side} cells.")
        for column, character in enumerate(line):
            if character not in known:
                raise _Fault(
                    row,
                    f"{character!r} in column {column + 1} is not a cell. Write {WALL} for wall, "
                    f"{FLOOR} for floor and {' '.join(DOORS)} for doors, and save as UTF-8.",
                )
    widths = [len(line) for line in rows]
    usual = max(widths, key=lambda width: widths.count(width) if width else 0)
    for row, width in enumerate(widths):
        if width != usual:
            raise _Fault(
                row, f"this row has {width} cells and others have {usual}. Make them all as long."
            )
    plan = np.array([list(line) for line in rows])
    if (plan == FLOOR).sum() < 2:
        raise _Fault(0, f"a start and a goal need at least two floor cells ({FLOOR}).")
    return plan


def _check_doors(plan: Array) -> None:
    around = fenced(plan)
    for row, column in np.argwhere(np.isin(plan, list(DOORS))):
        x, y = DOORS[plan[row, column]]
        ends = {around[row + 1 + sign * y, column + 1 + sign * x] for sign in (1, -1)}
        sides = {around[row + 1 + sign * x, column + 1 + sign * y] for sign in (1, -1)}
        if ends != {FLOOR} or sides != {WALL}:
            raise _Fault(
                row,
                f"the door in column {column + 1} needs floor before and behind it, "
                "and a wall on each side.",
            )


def _check_joined(plan: Array) -> None:
    around = fenced(plan)
    doors, cells = arrows(around).reshape(-1, 2), np.flatnonzero(around != WALL)
    moves = []
    for x, y in DOORS.values():
        neighbours = cells + y * around.shape[1] + x
        free = (around.flat[neighbours] != WALL) & (doors[neighbours] @ (x, y) >= 0)
        moves.append(np.stack([cells[free], neighbours[free]]))
    edges = np.concatenate(moves, axis=1)
    graph = coo_array((np.ones(edges.shape[1]), tuple(edges)), shape=(around.size, around.size))
    parts = connected_components(graph, connection="strong")[1].reshape(around.shape)[1:-1, 1:-1]
    floor = plan == FLOOR
    apart = np.argwhere(floor & (parts != np.bincount(parts[floor]).argmax()))
    if len(apart):
        row, column = apart[0]
        raise _Fault(
            row,
            f"the maze is split: the floor in column {column + 1} is not connected both ways to "
            "the rest. Open a way there and back, or fill it with wall.",
        )
