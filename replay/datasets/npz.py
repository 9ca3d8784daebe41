"""A file of episodes in OGBench's layout: what it holds, and its episodes as rollouts."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from farreach.core.rollout import Rollout
from farreach.core.streams import stream
from farreach.core.task import Array, TaskSpec
from farreach.replay.datasets.npz_columns import Column, Unusable, open_columns

_REQUIRED = ("observations", "actions", "terminals")
_VALUES = ("observations", "actions", "achieved_goals")
_MARKS = ("terminals", "timeouts")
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
    zero: Array  # marks the rows that are all zeros
    sample: Array  # rows that begin a step, from all over the file


@dataclass(frozen=True)
class Survey:
    arrays: Mapping[str, Summary]
    sizes: Array  # the rows of each episode; one of a single row has no step, and is left out
    terminated: Array  # for each episode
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


def survey(path: Path) -> Survey:
    """Reads the whole file, and refuses what no task could use."""
    with open_columns(path) as found:
        columns = _columns(found)
        marks = {name: _marks(name, columns[name]) for name in _MARKS if name in columns}
        last = marks["terminals"] | marks.get("timeouts", False)
        last[-1] = True  # a recording may stop in mid-episode
        sizes = np.diff(np.flatnonzero(last), prepend=-1)
        if sizes.max() < 2:
            raise Unusable(
                "has no steps: every row ends an episode. Only an episode's last row is true in "
                "`terminals` or `timeouts`"
            )
        values = {name: columns[name] for name in _VALUES if name in columns}
        row_bytes = sum(math.prod(at.shape[1:]) * at.dtype.itemsize for at in values.values())
        most = max(1, _PIECE_BYTES // row_bytes)
        arrays = {name: _summary(name, column, last, most) for name, column in values.items()}
    # Without `timeouts`, `terminals` only parts episodes, and says nothing of why they ended.
    terminated = marks["terminals"][last] & ("timeouts" in marks)
    return Survey(arrays, sizes, terminated, _pieces(sizes, min(most, len(last) // _PIECES + 1)))


def rollouts(path: Path, survey: Survey, spec: TaskSpec) -> Iterator[Rollout]:
    """An episode's goal is where it ended."""
    with open_columns(path) as columns:
        for ticket, piece in enumerate(survey.pieces):
            sizes = survey.sizes[piece]
            kept, rows = np.repeat(sizes > 1, sizes), int(sizes.sum())
            last = np.cumsum(sizes[sizes > 1]) - 1
            observation = columns["observations"].take(rows)[kept]
            observation = observation.astype(np.uint8 if spec.pixels else np.float32)[None]
            achieved = None
            if spec.goal_shape is not None:
                achieved = columns["achieved_goals"].take(rows)[kept].astype(np.float32)[None]
            actions = np.delete(columns["actions"].take(rows)[kept], last, axis=0)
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


def _in_replay(actions: Array, spec: TaskSpec) -> Array:
    """Undoes `TaskSpec.in_units`."""
    if spec.discrete:
        return actions.reshape(-1).astype(np.int64) - int(sum(spec.action_low))
    actions = actions.reshape(-1, spec.action_size).astype(np.float32)
    if spec.action_low:
        low, high = np.array([spec.action_low, spec.action_high], np.float32)
        actions = 2 * (actions - low) / np.where(high > low, high - low, 1) - 1
    return actions.clip(-1, 1)


def _columns(found: Mapping[str, Column]) -> dict[str, Column]:
    if missing := [f"`{name}`" for name in _REQUIRED if name not in found]:
        raise Unusable(
            f"has no {' and no '.join(missing)}. It needs {', '.join(_REQUIRED)}, and holds "
            f"{', '.join(found) or 'nothing'}"
        )
    columns = {name: found[name] for name in (*_VALUES, *_MARKS) if name in found}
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
    return columns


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


def _summary(name: str, column: Column, last: Array, most: int) -> Summary:
    rows, vector = column.shape[0], len(column.shape) <= 2
    whole = True
    extremes: list[Array] = []
    inner: list[Array] = []
    zero: list[Array] = []
    sample: list[Array] = []
    steps, kept = np.flatnonzero(~last), np.zeros(rows, bool)
    kept[stream(0, "sample").choice(steps, min(len(steps), _SAMPLE), replace=False)] = True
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
    rest = _bounds(np.array(inner)), np.concatenate(zero), np.concatenate(sample)
    return Summary(column.shape[1:], column.dtype, whole, low, high, *rest)


def _bounds(rows: Array) -> tuple[Array, Array]:
    return rows.min(axis=0).astype(float), rows.max(axis=0).astype(float)


def _pieces(sizes: Array, rows: int) -> tuple[slice, ...]:
    """Runs of whole episodes, of about this many rows. Each ends with an episode that has steps."""
    sound = np.flatnonzero(sizes > 1)
    turns = np.cumsum(sizes)[sound] // rows
    ends = (sound[np.diff(turns, append=-1) != 0] + 1).tolist()
    return tuple(map(slice, [0, *ends], ends))
