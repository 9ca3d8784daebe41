"""A data set in any format: what it holds, and its episodes as rollouts."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from farreach.core.interface.reading import ACHIEVED, OBSERVATION
from farreach.core.rollout import Rollout
from farreach.core.streams import stream
from farreach.core.task import Array, TaskSpec
from farreach.replay.datasets import resets
from farreach.replay.datasets.columns import Column, Completed, Unusable
from farreach.replay.datasets.episodes import (
    MARKS,
    STATES,
    failures,
    read_cuts,
    read_marks,
    read_stretches,
)
from farreach.replay.datasets.formats import open_columns

_REQUIRED = ("observations", "actions", "terminals")
_VALUES = ("observations", "actions", "achieved_goals")
_NEXT = ("next_observations", "next_achieved_goals")
_PIECE_BYTES = 16 * 2**20  # of the file in memory at once, unless one episode is longer
_SAMPLE = 1024  # rows of each array that a survey keeps, at most
_PIECES = 256  # at least, if there are as many episodes, so that shards get even shares


@dataclass(frozen=True)
class Summary:
    """Of one array. Only vectors have bounds."""

    shape: tuple[int, ...]  # of a row
    dtype: np.dtype[np.generic]
    whole: bool  # every value is a whole number
    low: Array
    high: Array
    inner: tuple[Array, Array]  # the same bounds without each episode's last row
    zero_bits: Array  # packed, since a run keeps its survey
    sample: Array  # rows that begin a step, from all over the file
    rows: int

    @property
    def zero(self) -> Array:
        """Marks the rows that are all zeros."""
        return np.unpackbits(self.zero_bits, count=self.rows).view(bool)


@dataclass(frozen=True)
class Survey:
    arrays: Mapping[str, Summary]
    sizes: Array  # the states of each episode; one with a single state has no step, and is left out
    closed: Array  # for each episode: its last state is in `next_observations`, and has no row
    terminated: Array  # for each episode
    fails: bool  # those that are `terminated` are known to be failures
    unmarked: int  # resets that no mark showed
    stretches: Mapping[str, Array]  # runs of rows of the observations and the achieved goals
    stepped: Array  # marks their rows from which a step leads to the next
    pieces: tuple[slice, ...]  # of episodes: a rollout each, whose ticket is its place here

    @property
    def episodes(self) -> int:
        return int((self.sizes > 1).sum())

    @property
    def steps(self) -> int:
        return int((self.sizes - 1).sum())

    @property
    def blank(self) -> Array:
        """Marks the rows that are zeros in every array, as padding is."""
        blank: Array = np.logical_and.reduce([array.zero for array in self.arrays.values()])
        return blank

    def stored_rows(self, piece: slice) -> int:
        """In replay, which gives each episode a row more for its goal."""
        sizes = self.sizes[piece]
        return int((sizes[sizes > 1] + 1).sum())


def survey(path: Path, by_marks: bool = False) -> Survey:
    """Reads the whole file, and refuses what no task could use.

    `by_marks` cuts episodes at `terminals` and `timeouts` alone, as the runs of 0.1.0 had them.
    """
    with open_columns(path) as found:
        columns = _columns(found, by_marks)
        values = [columns[name] for name in _VALUES if name in columns]
        row_bytes = sum(math.prod(at.shape[1:]) * at.dtype.itemsize for at in values)
        most = max(1, _PIECE_BYTES // row_bytes)
        marks, stretches = read_marks(columns), read_stretches(columns, most)
        cuts = resets.by_marks(marks) if by_marks else read_cuts(path, marks, stretches, most)
        failed = None if by_marks else failures(found, cuts, most)
    last, stepping = cuts.last, ~cuts.last | cuts.closed
    with open_columns(path) as columns:
        if not stepping.any():
            raise Unusable(
                "has no steps: every row ends an episode. Only an episode's last row is true in "
                "`terminals` or `timeouts`"
            )
        names = [name for name in _VALUES if name in columns]
        arrays = {name: _summary(name, columns[name], ~stepping, most) for name in names}
        for name in set(_NEXT) & set(columns) if cuts.closed.any() else ():
            _summary(name, columns[name], ~stepping, most)  # for what it refuses
    sizes = np.diff(np.flatnonzero(last), prepend=-1) + cuts.closed[last]
    if cuts.closed.any():  # so that the same episodes give the same units in either layout
        with open_columns(path) as columns:
            stretches = read_stretches(_states(columns, sizes, cuts.closed[last]), most)
    return Survey(
        arrays=arrays,
        sizes=sizes,
        closed=cuts.closed[last],
        terminated=(cuts.terminal if failed is None else failed)[last],
        fails=failed is not None and bool(failed.any()),
        unmarked=cuts.unmarked,
        stretches=stretches.states,
        stepped=stretches.stepped(np.cumsum(sizes) - 1),
        pieces=_pieces(sizes, min(most, int(sizes.sum()) // _PIECES + 1)),
    )


def rollouts(path: Path, survey: Survey, spec: TaskSpec) -> Iterator[Rollout]:
    """An episode's goal is where it ended."""
    seen, goal = spec.readings
    names = {column_of(part.path) for part in seen.parts}
    names |= {"achieved_goals"} if spec.goal_shape else set()
    with open_columns(path) as columns:
        whole = _states(columns, survey.sizes, survey.closed)
        for ticket, piece in enumerate(survey.pieces):
            sizes, closed = survey.sizes[piece], survey.closed[piece]
            kept, rows = np.repeat(sizes > 1, sizes), int((sizes - closed).sum())
            ends, last = np.cumsum(sizes - closed), np.cumsum(sizes[sizes > 1]) - 1
            states = {name: whole[name].take(len(kept)) for name in names}
            observation = seen([states[column_of(at.path)][kept] for at in seen.parts])[None]
            achieved = goal([states["achieved_goals"][kept]])[None] if spec.goal_shape else None
            actions = np.delete(columns["actions"].take(rows), ends[~closed] - 1, axis=0)
            yield Rollout(
                ticket=ticket,
                actor=0,
                incarnation=0,
                version=0,
                domains=np.zeros(1, np.int64),
                lengths=sizes[sizes > 1] - 1,
                action=_in_replay(actions, spec),
                observation=observation,
                achieved=achieved,
                desired=(observation if achieved is None else achieved)[:, last],
                terminated=survey.terminated[piece][None, sizes > 1],
            )


def _states(columns: Mapping[str, Column], sizes: Array, closed: Array) -> dict[str, Column]:
    """With a row for every state, also where the file has a last one only as a next one."""
    places = np.cumsum(sizes)[closed] - 1
    return {
        name: Completed(own, columns[f"next_{name}"], places) if len(places) else own
        for name, own in columns.items()
        if name in STATES
    }


def column_of(path: tuple[str | int, ...]) -> str:
    """The array that holds this part of an environment's observation; empty if none can."""
    return {OBSERVATION: "observations", ACHIEVED: "achieved_goals"}.get(path, "")


def _in_replay(actions: Array, spec: TaskSpec) -> Array:
    """Undoes `TaskSpec.in_units`."""
    if spec.discrete:
        return actions.reshape(-1).astype(np.int64) - int(sum(spec.action_low))
    actions = actions.reshape(-1, spec.action_size).astype(np.float32)
    if spec.action_low:
        low, high = np.array([spec.action_low, spec.action_high], np.float32)
        actions = 2 * (actions - low) / np.where(high > low, high - low, 1) - 1
    return actions.clip(-1, 1)


def _columns(found: Mapping[str, Column], by_marks: bool) -> Mapping[str, Column]:
    if missing := [f"`{name}`" for name in _REQUIRED if name not in found]:
        raise Unusable(
            f"has no {' and no '.join(missing)}. It needs {', '.join(_REQUIRED)}, and holds "
            f"{', '.join(found) or 'nothing'}"
        )
    read = (*_VALUES, "terminals", "timeouts") if by_marks else (*_VALUES, *MARKS, *_NEXT)
    columns = {name: found[name] for name in read if name in found}
    for name, column in columns.items():
        if column.dtype.kind not in "biuf":
            raise Unusable(f"holds `{name}` as {column.dtype}. Save it as real numbers")
        if not column.shape or 0 in column.shape:
            raise Unusable(f"has an empty `{name}`, of shape {column.shape}. Give a row a step")
        if column.shape[0] != (rows := columns["observations"].shape[0]):
            raise Unusable(
                f"has {column.shape[0]:,} rows of `{name}` and {rows:,} of `observations`. Give "
                "them the same length; an episode's last action leads nowhere, and may be zero"
            )
        if column.shape != (own := columns.get(name.removeprefix("next_"), column).shape):
            raise Unusable(f"has `{name}` of shape {column.shape}, unlike the {own} before them")
    return columns


def _summary(name: str, column: Column, last: Array, most: int) -> Summary:
    rows, vector = column.shape[0], len(column.shape) <= 2
    whole = True
    extremes: list[Array] = []
    inner: list[Array] = []
    zero: list[Array] = []
    sample: list[Array] = []
    ends, kept = np.flatnonzero(last), np.zeros(rows, bool)
    steps = rows - len(ends)
    drawn = stream(0, "sample").choice(steps, min(steps, _SAMPLE), replace=False)
    kept[drawn + np.searchsorted(ends - np.arange(len(ends)), drawn, "right")] = True
    for first in range(0, rows, most):
        values = column.take(min(most, rows - first))
        values = values.reshape(len(values), -1)
        if column.dtype.kind == "f":
            sound = np.abs(values) <= np.finfo(np.float32).max
            if not sound.all():
                row, at = np.argwhere(~sound)[0]
                what = "NaN" if np.isnan(values[row, at]) else "an infinite or too large value"
                raise Unusable(
                    f"has {what} in row {first + row:,} of `{name}`. Mend or drop that episode"
                )
            whole = whole and bool((values == values.round()).all())
        bounded = values if vector else values[:, :0]
        extremes += _bounds(bounded)
        zero.append(np.asarray(~values.any(axis=1)))
        sample.append(bounded[kept[first : first + most]].astype(float))
        if len(stepped := bounded[~last[first : first + most]]):
            inner += _bounds(stepped)
    low, high = _bounds(np.array(extremes))
    rest = _bounds(np.array(inner)), np.packbits(np.concatenate(zero)), np.concatenate(sample)
    return Summary(column.shape[1:], column.dtype, whole, low, high, *rest, rows)


def _bounds(rows: Array) -> tuple[Array, Array]:
    return rows.min(axis=0).astype(float), rows.max(axis=0).astype(float)


def _pieces(sizes: Array, rows: int) -> tuple[slice, ...]:
    """Runs of whole episodes, of about this many rows. Each ends with an episode that has steps."""
    sound = np.flatnonzero(sizes > 1)
    turns = np.cumsum(sizes)[sound] // rows
    ends = (sound[np.diff(turns, append=-1) != 0] + 1).tolist()
    return tuple(map(slice, [0, *ends], ends))
