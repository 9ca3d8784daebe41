"""Reads what a file says of its episodes: the marks, and how each row leads to the next."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from farreach.core.interface.pictures import is_picture
from farreach.core.task import Array
from farreach.replay.datasets import resets
from farreach.replay.datasets.columns import Column, Unusable
from farreach.replay.datasets.formats import open_columns

MARKS = ("terminals", "timeouts", "valids")
STATES = ("observations", "achieved_goals")
_STRETCHES = 16
_STRETCH = (2048, 2**20)  # rows, and bytes of one array, at most


@dataclass(frozen=True)
class Stretches:
    """Runs of rows from all over a file, end to end."""

    states: Mapping[str, Array]
    rows: Array  # in the file

    def stepped(self, ends: Array) -> Array:
        """Marks those from which a step leads to the next. `ends` are episodes' last rows."""
        stepped: Array = ~np.isin(self.rows, ends) & (np.diff(self.rows, append=-1) == 1)
        return stepped


def read_marks(columns: Mapping[str, Column]) -> dict[str, Array]:
    return {name: _marks(name, columns[name]) for name in MARKS if name in columns}


def read_stretches(columns: Mapping[str, Column], most: int) -> Stretches:
    """`most` rows are in memory at once."""
    count, seen = columns["observations"].shape[0], columns["observations"]
    size = min(_STRETCH[0], _STRETCH[1] // (math.prod(seen.shape[1:]) * seen.dtype.itemsize) + 2)
    kept = np.zeros(count, bool)
    for first in range(0, count, max(size, math.ceil(count / _STRETCHES))):
        kept[first : first + size] = True
    states = {
        name: np.concatenate([rows[kept[at]] for at, rows in _chunks(columns[name], most)])
        for name in STATES
        if name in columns
    }
    return Stretches(states, np.flatnonzero(kept))


def read_cuts(
    path: Path, marks: Mapping[str, Array], stretches: Stretches, most: int
) -> resets.Cuts:
    # A picture changes about as much in a step as at a reset.
    name = next(
        (key for key, at in stretches.states.items() if not is_picture(at.shape[1:], at.dtype)), ""
    )
    leaps, glides = np.zeros((2, len(marks["terminals"])), bool)
    stepped = stretches.stepped(np.flatnonzero(resets.by_marks(marks).last))
    with open_columns(path) as columns, np.errstate(all="ignore"):  # NaN is refused by its row
        if gait := name and resets.Gait.of(_numbers(stretches.states[name]), stepped):
            for at, before, after in _successors(columns[name], most):
                leaps[at], glides[at] = gait.judge(_numbers(before), _numbers(after))
    with open_columns(path) as columns:
        joined = _joined(columns, most) if "next_observations" in columns else None
        cuts = resets.find(marks, resets.Moves(leaps, glides, joined))
        if "achieved_goals" in columns and "next_achieved_goals" not in columns:
            cuts.closed[:] = False  # the goal that the last state fulfils is not known
        return cuts


def failures(columns: Mapping[str, Column], cuts: resets.Cuts, most: int) -> Array | None:
    """The terminal rows that `rewards` show to be no success. None if the file has none."""
    column = columns.get("rewards")
    shapes = (len(cuts.last),), (len(cuts.last), 1)
    if not column or column.shape not in shapes or column.dtype.kind not in "biuf":
        return None
    ended, rewards = cuts.terminal & cuts.last, np.empty(len(cuts.last))
    finals, others = [], 0  # the others' rewards fill `rewards`, so that one copy is ever held
    for at, rows in _chunks(column, most):
        finals.append(rows.ravel()[ended[at]])
        rest = rows.ravel()[~ended[at]]
        rewards[others : others + len(rest)] = rest
        others += len(rest)
    final = np.concatenate(finals).astype(float)
    usual = np.median(rewards[:others], overwrite_input=True) if others else np.median(final)
    won, lost = final > usual, np.zeros_like(ended)
    lost[ended] = ~won if won.any() else final < usual
    return lost


def _joined(columns: Mapping[str, Column], most: int) -> Array:
    """To the precision of the coarser array."""
    seen, later = columns["observations"], columns["next_observations"]
    grain = max((np.finfo(at.dtype).eps for at in (seen, later) if at.dtype.kind == "f"), default=0)
    joined = np.zeros(seen.shape[0], bool)
    for at, _, after in _successors(seen, most):
        said = later.take(len(after))
        same = np.isclose(said, after, rtol=float(grain), atol=0) if grain else said == after
        joined[at] = same.all(axis=tuple(range(1, same.ndim)))
    return joined


def _successors(column: Column, most: int) -> Iterator[tuple[slice, Array, Array]]:
    """Every row but the last, with the one after it."""
    previous = column.take(1)
    for first in range(1, column.shape[0], most):
        rows = np.concatenate([previous, column.take(min(most, column.shape[0] - first))])
        yield slice(first - 1, first + len(rows) - 2), rows[:-1], rows[1:]
        previous = rows[-1:]


def _chunks(column: Column, most: int) -> Iterator[tuple[slice, Array]]:
    for first in range(0, column.shape[0], most):
        yield slice(first, first + most), column.take(min(most, column.shape[0] - first))


def _numbers(rows: Array) -> Array:
    return rows.reshape(len(rows), -1).astype(np.float64)


def _marks(name: str, column: Column) -> Array:
    if column.shape[1:] not in ((), (1,)):
        raise Unusable(
            f"has `{name}` of shape {column.shape}. Give one value a row, episodes end to end"
        )
    values = column.take(column.shape[0]).reshape(-1)
    if len(odd := np.flatnonzero((values != 0) & (values != 1))):
        value = str(values[odd[0]]).replace("nan", "NaN")
        raise Unusable(f"has {value} in row {odd[0]:,} of `{name}`, which takes 0 and 1 alone")
    return values.astype(bool)
