"""Finds where a recording was reset, from its marks and from how its states move."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from farreach.core.streams import stream
from farreach.core.task import Array

_LEAP = 3.0  # paces, beyond which a coordinate has not moved but been put elsewhere
_GLIDE = 1.5  # paces, within which it has gone on as before
_LEAST_STEPS = 100  # from which a pace is measured
_MOST = 0.8  # the share of marks that decides what all of them mean


@dataclass(frozen=True)
class Gait:
    """How fast the coordinates can go for two steps running, which no reset does."""

    paces: Array  # infinite for one that tells nothing, as a switch, or an angle that wraps
    least: int  # coordinates that leap at a reset; fewer do at a collision
    telling: bool  # most resets would show as a leap

    @classmethod
    def of(cls, states: Array, stepped: Array) -> "Gait | None":
        """`stepped` marks the rows from which a step is said to lead to the next."""
        moves, running = np.diff(states, axis=0), stepped[:-2] & stepped[1:-1]
        if running.sum() < _LEAST_STEPS:
            return None
        sustained = np.minimum(np.abs(moves[:-1]), np.abs(moves[1:]))[running]
        paces = np.quantile(sustained, 0.999, axis=0)
        paces[(paces == 0) | _flipping(states, paces)] = np.inf
        unrelated = states - stream(0, "gait").permutation(states)
        counts = (np.abs(unrelated) > _LEAP * paces).sum(axis=1)
        least = max(1, math.ceil(np.median(counts) / 2))
        return cls(paces, least, bool((counts >= least).mean() > 0.5))

    def judge(self, before: Array, after: Array) -> tuple[Array, Array]:
        """For each row, whether it is a leap, and whether it is plainly a step."""
        sizes = np.abs(after - before) / self.paces
        glides = (sizes <= _GLIDE).all(axis=1) & sizes.any(axis=1) & self.telling
        return (sizes > _LEAP).sum(axis=1) >= self.least, glides


def _flipping(states: Array, paces: Array) -> Array:
    """Marks angles that wrap and quaternions that change sign: they leap to their mirror image."""
    low, high, before, after = states.min(axis=0), states.max(axis=0), states[:-1], states[1:]
    leaps = np.abs(after - before) > _LEAP * paces
    off_mirror = np.minimum(np.abs(before + after), np.abs(before + after - low - high))
    mirrored = leaps & (off_mirror < _GLIDE * paces)
    up, down = ((mirrored & way).sum(axis=0) for way in (after > before, after < before))
    turn = np.isclose(high - low, [[math.tau], [360]], rtol=0.03).any(axis=0)
    flipping: Array = (up + down > 0.7 * leaps.sum(axis=0)) & (turn | ((up > 0) & (down > 0)))
    return flipping


@dataclass(frozen=True)
class Moves:
    """From each row to what the file says came next."""

    leaps: Array
    glides: Array
    joined: Array | None  # that is the next row; None without `next_observations`


@dataclass(frozen=True)
class Cuts:
    """A value for each row."""

    last: Array  # of its episode
    closed: Array  # last, and a step leads from it to its row of `next_observations`
    terminal: Array  # the environment ended the episode, and no clock did
    unmarked: int  # resets that only a leap or a clock showed


def by_marks(marks: Mapping[str, Array]) -> Cuts:
    """Without `timeouts`, `terminals` only parts episodes, and says nothing of why they ended."""
    last = marks["terminals"] | marks.get("timeouts", False)
    last[-1] = True  # a recording may stop in mid-episode
    return Cuts(last, np.zeros_like(last), marks["terminals"] & ("timeouts" in marks), 0)


def find(marks: Mapping[str, Array], moves: Moves) -> Cuts:
    """The marks as far as the states bear them out, and the resets that they leave out."""
    nothing = np.zeros_like(moves.leaps)
    terminals, timeouts = (
        _in_place(marks.get(name, nothing), moves.leaps) for name in ("terminals", "timeouts")
    )
    parted = nothing if moves.joined is None else ~moves.joined
    timed = "timeouts" in marks or bool((parted & ~terminals)[:-1].any())
    passed = terminals & moves.glides & ~parted
    if timed and _share(passed, terminals & (passed | moves.leaps) & ~timeouts & ~parted) >= _MOST:
        terminals, timeouts = nothing, timeouts | (terminals & moves.leaps)  # they mark goals
    elif terminals.mean() < 0.5:  # or else they are the other way round, which is refused
        terminals = terminals & ~(passed & np.roll(terminals, -1))
    marked = ~marks["valids"] if "valids" in marks else terminals | timeouts
    # Some recorders give the first state of the next episode as the last one's next observation.
    honest, doubtful = _share(parted, marked) > 0.5, bool(marked[-1])
    marked = marked | parted
    explicit = moves.joined is not None or "valids" in marks
    last = marked | _unmarked(marked, moves.leaps, explicit)
    unmarked, last[-1] = int((last & ~marked)[:-1].sum()), True
    closed = nothing if moves.joined is None else last & (parted | (marked & honest))
    if not honest and (doubtful or _share(~closed, last) > 0.5):
        closed[-1] = False  # no next row shows what kind its next observation is
    return Cuts(last, closed & marks.get("valids", True), terminals & timed, unmarked)


def _share(found: Array, among: Array) -> float:
    """The file's last row is followed by nothing, and does not count."""
    return float(found[:-1][among[:-1]].mean()) if among[:-1].any() else 0.0


def _in_place(marks: Array, leaps: Array) -> Array:
    """Marks that are one row off, as those of episodes' first rows are, moved to the resets."""
    if _share(leaps, marks) < 1 - _MOST and marks.mean() < 0.5:
        for shift in (-1, 1):
            if _share(leaps, np.roll(marks, shift)) > 0.5:
                return np.roll(marks, shift)
    return marks


def _unmarked(marked: Array, leaps: Array, explicit: bool) -> Array:
    """Leaps are resets unless the task makes them, as one with a teleporter does."""
    found = leaps & ~marked
    ends = np.flatnonzero(marked | found)
    lengths = np.diff(ends, prepend=-1)
    ages = lengths[found[ends]]
    limit = int(np.bincount(ages, minlength=1).argmax())
    if limit > 2 and (ages == limit).sum() > 1 and (ages % limit == 0).mean() >= _MOST:
        # A time limit, which also shows the resets that happened to land near the last state.
        firsts = np.repeat([0, *(ends + 1)], [*lengths, len(found) - ends[-1] - 1])
        clocked: Array = found | ((np.arange(len(found)) - firsts + 1) % limit == 0)
        return clocked
    sizes = np.diff(np.flatnonzero(marked), prepend=-1)
    even = len(sizes) > 2 and (sizes == np.median(sizes)).mean() >= _MOST
    # Where the marks are resets and evenly spaced, the episode's clock ran on through a leap.
    return np.zeros_like(found) if explicit or (even and _share(leaps, marked) > 0.5) else found
