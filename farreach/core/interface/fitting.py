"""Chooses how observations and goals are read, from a few episodes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farreach.core.interface import pictures, units
from farreach.core.interface.reading import ACHIEVED, Leaves, Part, Path, Reading
from farreach.core.interface.units import Motion

_GOAL_PICTURE_MULTIPLE = 12  # the stride of the VAE, which every picture of a goal must suit
_DERIVED = 1e-3  # of a coordinate's spread: what a linear fit may leave of one that is implied


class Unreadable(Exception):
    """What no method can be shown, and the remedy."""


@dataclass(frozen=True)
class Episodes:
    """Each array has a row for every state, with episodes end to end."""

    seen: Leaves  # all of the observation but its goals, by path from the keys of its Dict
    achieved: Leaves  # by path within a goal, as `desired` is
    desired: Leaves
    stepped: NDArray[Any]  # marks the rows from which a step leads to the next row
    steps: int  # of the longest episode that there can be
    choices: Mapping[Path, tuple[int, int]] = field(default_factory=dict)  # by path from the keys


def readings(episodes: Episodes) -> tuple[Reading, Reading, bool]:
    """Those of the observation and of a goal, and whether the two give the same array."""
    seen, achieved = _distinct(episodes.seen), episodes.achieved
    both = {path: np.concatenate([at, episodes.desired[path]]) for path, at in achieved.items()}
    parts = _parts(seen, episodes.choices, ())
    goal_parts = _parts(both, episodes.choices, ACHIEVED)
    whole = len(seen) == len(achieved) and all(map(_same, seen.values(), achieved.values()))
    if all(part.levels for part in goal_parts):
        if not whole:
            raise Unreadable(_unlike_pictures(parts, achieved, seen))
        goal = _picture(goal_parts, _GOAL_PICTURE_MULTIPLE)
    else:
        goal = _goal(goal_parts, episodes)
    if whole:
        own = (replace(its, path=at.path) for at, its in zip(parts, goal.parts, strict=True))
        return replace(goal, parts=tuple(own)), goal, True
    if parts and all(part.levels for part in parts):
        return _picture(parts, 1), goal, False
    places = goal.numbers(list(achieved.values()))
    plain = [part.numbers(seen[part.path]) for part in parts if not part.levels]
    if not plain or not _implied(places, np.hstack(plain)):
        parts += tuple(replace(part, path=ACHIEVED + part.path) for part in goal_parts)
    batches = [*seen.values(), *achieved.values()][: len(parts)]
    return _observation(parts, batches, goal, places, episodes.stepped), goal, False


def _distinct(seen: Leaves) -> Leaves:
    """Without a picture that repeats another. Equal numbers may yet come to differ."""
    kept: dict[Path, NDArray[Any]] = {}
    for path, values in seen.items():
        picture = pictures.is_picture(values.shape[1:], values.dtype)
        if not picture or not any(np.array_equal(values, other) for other in kept.values()):
            kept[path] = values
    return kept


def _parts(found: Leaves, choices: Mapping[Path, tuple[int, int]], root: Path) -> tuple[Part, ...]:
    parts = []
    for path, values in found.items():
        part = Part(path, values.shape[1:], choices.get(root + path, ()))
        if pictures.is_picture(part.shape, values.dtype):
            black, white = pictures.levels(values)
            channels = pictures.planes(values, part.shape)
            opaque = channels.shape[-1] == 4 and bool((channels[..., 3] == white).all())
            part = Part(path, part.shape, (), (black, white), opaque, values.dtype == np.uint8)
        parts.append(part)
    return tuple(parts)


def _same(first: NDArray[Any], second: NDArray[Any]) -> bool:
    """To the precision of the coarser."""
    if first.shape != second.shape:
        return False
    grain = max(
        (np.finfo(at.dtype).eps for at in (first, second) if at.dtype.kind == "f"), default=0
    )
    return np.allclose(first, second, rtol=float(grain), atol=0)


def _unlike_pictures(parts: tuple[Part, ...], achieved: Leaves, seen: Leaves) -> str:
    shown = [at for at in parts if any(_same(seen[at.path], own) for own in achieved.values())]
    if not shown:
        return (
            "has an `achieved_goal` that is a picture, but not its `observation`. Make them the "
            "same picture, or make the goals coordinates"
        )
    others = ", ".join(f"`{part.name}`" for part in parts if part not in shown)
    return (
        f"has goals that are pictures, and the methods for those cannot also be shown {others}. "
        "Make the goals coordinates, or remove that with `gymnasium.wrappers.FilterObservation`"
    )


def _picture(parts: tuple[Part, ...], multiple: int) -> Reading:
    shape = Reading(parts, (), True, multiple).sheet.shape
    unpadded = Reading(parts, shape, True)
    return unpadded if unpadded.sheet.shape == shape else replace(unpadded, multiple=multiple)


def _goal(parts: tuple[Part, ...], episodes: Episodes) -> Reading:
    raw = Reading(parts, ())
    places, wishes = (
        raw.numbers(list(at.values())) for at in (episodes.achieved, episodes.desired)
    )
    motion = Motion(places, episodes.stepped)
    unit = units.goal_units(motion, wishes, episodes.steps)
    return _in_units(parts, units.origins(np.vstack([places, wishes])), unit, motion.periods)


def _observation(
    parts: tuple[Part, ...],
    batches: list[NDArray[Any]],
    goal: Reading,
    places: NDArray[Any],
    stepped: NDArray[Any],
) -> Reading:
    """A coordinate that is one of the goal's is read as that is, so that learners can tell."""
    motion = Motion(Reading(parts, ()).numbers(batches), stepped)
    count, size = motion.values.shape[1], places.shape[1]
    theirs = goal.origin or [0] * size, goal.unit or [1] * size, goal.period or [0] * size
    origin, known, period = units.origins(motion.values), np.full(count, np.nan), motion.periods
    for place, own in zip(places.T, zip(*theirs, strict=True), strict=True):
        slack = 1e-3 * np.ptp(place)
        for at in np.flatnonzero(np.abs(motion.values - place[:, None]).max(axis=0) <= slack):
            if slack or np.isnan(known[at]):
                origin[at], known[at], period[at] = own
    unit = units.sense_units(motion, known, min(theirs[1]))
    sizes = [part.numbers(at[:1]).shape[1] for part, at in zip(parts, batches, strict=True)]
    fixed = np.repeat([bool(part.levels or part.choices) for part in parts], sizes)
    origin[fixed], unit[fixed], period[fixed] = 0, 1, 0
    return _in_units(parts, origin, unit, period)


def _in_units(
    parts: tuple[Part, ...], origin: NDArray[Any], unit: NDArray[Any], period: NDArray[Any]
) -> Reading:
    shape = (len(unit) + int(np.count_nonzero(period)),)
    if not (origin.any() or period.any() or (unit != 1).any()):
        return Reading(parts, shape)
    return Reading(parts, shape, False, 1, *(tuple(at.tolist()) for at in (origin, unit, period)))


def _implied(places: NDArray[Any], senses: NDArray[Any]) -> bool:
    """Whether the achieved goal is a linear function of the rest."""
    centred = [at - at.mean(axis=0) for at in (senses, places)]
    inputs, targets = (at / np.where(at.any(axis=0), np.abs(at).max(axis=0), 1) for at in centred)
    weights, _, rank, _ = np.linalg.lstsq(inputs, targets, rcond=1e-6)
    return bool(len(inputs) > 2 * rank and np.abs(inputs @ weights - targets).max() < _DERIVED)
