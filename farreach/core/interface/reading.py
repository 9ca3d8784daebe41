"""What a run records of an environment's or a file's forms and units, and applies for good."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farreach.core.interface import pictures
from farreach.core.options import from_json

Path = tuple[str | int, ...]
Leaves = Mapping[Path, NDArray[Any]]
OBSERVATION: Path = ("observation",)
ACHIEVED: Path = ("achieved_goal",)


def leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """The arrays in nested Dicts and Tuples."""
    if isinstance(value, Mapping):
        for key in sorted(value, key=str):
            yield from leaves(value[key], (*path, key))
    elif isinstance(value, tuple) and not all(isinstance(each, float) for each in value):
        for place, inner in enumerate(value):
            yield from leaves(inner, (*path, place))
    else:
        yield path, value


@dataclass(frozen=True)
class Part:
    """One array of an observation or a goal."""

    path: Path
    shape: tuple[int, ...]
    choices: tuple[int, ...] = ()  # of a `Discrete`, which is shown one-hot: the first, the count
    levels: tuple[float, ...] = ()  # of a picture: the values of black and white
    opaque: bool = False  # a picture's last channel is an alpha that says nothing
    bytes: bool = False  # it comes as uint8

    @property
    def name(self) -> str:
        return "/".join(map(str, self.path))

    def of(self, value: Any) -> Any:
        for key in self.path:
            value = value[key]
        return value

    @cached_property
    def planes(self) -> NDArray[Any]:
        """Of a picture: the index of each value that is shown, as (row, column, channel)."""
        index = pictures.planes(np.arange(math.prod(self.shape)).reshape(self.shape), self.shape)
        return index[..., :-1] if self.opaque else index

    @cached_property
    def cells(self) -> NDArray[Any]:
        return pictures.cells(self.planes)

    def shades(self, batch: NDArray[Any]) -> NDArray[Any]:
        """Of a picture: its values as bytes, a row each."""
        rows = batch.reshape(len(batch), -1)
        if rows.dtype == np.uint8 and self.levels == (0, 255):
            return rows
        black, white = self.levels
        scaled = (rows.astype(np.float32) - black) * (255 / (white - black))
        return np.nan_to_num(scaled).round().clip(0, 255).astype(np.uint8)

    def numbers(self, batch: NDArray[Any]) -> NDArray[Any]:
        if self.levels:
            coarse: NDArray[Any] = self.shades(batch)[:, self.cells].mean(axis=2) / 255
            return coarse
        rows = batch.reshape(len(batch), -1)
        if self.choices:
            rows = rows == self.choices[0] + np.arange(self.choices[1])
        return rows.astype(np.float64)

    def of_shades(self, rows: NDArray[Any]) -> NDArray[Any]:
        """Undoes `shades`, but for its rounding."""
        black, white = self.levels
        values = rows if self.bytes else (black + rows * ((white - black) / 255)).astype(np.float32)
        return values.reshape(len(rows), *self.shape)

    def of_numbers(self, rows: NDArray[Any]) -> NDArray[Any]:
        """Undoes `numbers`, for a part that is no picture."""
        if self.choices:
            rows = rows.argmax(axis=1) + self.choices[0]
        elif self.bytes:
            rows = rows.round().astype(np.uint8)
        return rows.reshape(len(rows), *self.shape)


@dataclass(frozen=True)
class Reading:
    """Makes one array of several parts: a picture, or coordinates in units that suit learning.

    A coordinate with a period is shown as a point on a circle of that circumference: the cosine in
    its own place, and the sine after all others.
    """

    parts: tuple[Part, ...]
    shape: tuple[int, ...]  # of the result
    pixels: bool = False
    multiple: int = 1  # of a picture's sides, to which it is padded
    # Each has a value for every coordinate, or is empty if the coordinates are left as they are.
    origin: tuple[float, ...] = ()
    unit: tuple[float, ...] = ()
    period: tuple[float, ...] = ()  # 0 for none

    @classmethod
    def as_it_is(cls, path: Path, shape: tuple[int, ...], pixels: bool) -> "Reading":
        part = Part(path, shape, levels=(0, 255) if pixels else (), bytes=pixels)
        return cls((part,), shape, pixels)

    @cached_property
    def plain(self) -> bool:
        """Whether it changes nothing."""
        return self == self.as_it_is(self.parts[0].path, self.shape, self.pixels)

    @cached_property
    def sheet(self) -> NDArray[Any]:
        """Of a picture: where each value lies in the parts' `shades`, end to end."""
        firsts = np.cumsum([0, *(math.prod(part.shape) for part in self.parts)])
        sources = [part.planes + first for part, first in zip(self.parts, firsts, strict=False)]
        return pictures.side_by_side(sources, self.multiple)

    @cached_property
    def wrapping(self) -> NDArray[Any]:
        return np.flatnonzero(self.period)

    @property
    def result_units(self) -> tuple[float, ...]:
        """For each coordinate of the result, the environment's units in one of its own."""
        return (*self.unit, *(self.unit[at] for at in self.wrapping))

    def numbers(self, batches: Sequence[NDArray[Any]]) -> NDArray[Any]:
        """The parts' coordinates end to end, in the environment's units."""
        return np.hstack([part.numbers(at) for part, at in zip(self.parts, batches, strict=True)])

    def __call__(self, batches: Sequence[NDArray[Any]]) -> NDArray[Any]:
        """From a batch of each part."""
        if self.plain:
            return batches[0].astype(np.uint8 if self.pixels else np.float32)
        if self.pixels:
            rows = [part.shades(at) for part, at in zip(self.parts, batches, strict=True)]
            black = np.zeros((len(rows[0]), 1), np.uint8)
            return np.hstack([*rows, black]).take(self.sheet, axis=1)
        values = self.numbers(batches)
        if self.unit:
            values = (values - self.origin) / self.unit
            radii = (np.divide(self.period, self.unit) / math.tau)[self.wrapping]
            angles = values[:, self.wrapping] / radii
            values[:, self.wrapping] = radii * np.cos(angles)
            values = np.hstack([values, radii * np.sin(angles)])
        return values.astype(np.float32).reshape(len(values), *self.shape)

    def undone(self, results: NDArray[Any]) -> list[NDArray[Any]]:
        """The batch of each part that gives these. An angle is within half a turn of its origin."""
        if self.plain:
            return [results]
        sizes = [part.choices[1] if part.choices else math.prod(part.shape) for part in self.parts]
        values, cuts = results.reshape(len(results), -1), np.cumsum(sizes)
        if self.pixels:
            shades = np.full((len(values), cuts[-1] + 1), 255, np.uint8)  # an alpha is opaque
            shades[:, self.sheet.ravel()] = values
            own = np.split(shades, cuts, axis=1)
            return [part.of_shades(at) for part, at in zip(self.parts, own, strict=False)]
        if self.unit:
            values, sines = np.split(values.astype(np.float64), [cuts[-1]], axis=1)
            radii = (np.divide(self.period, self.unit) / math.tau)[self.wrapping]
            values[:, self.wrapping] = radii * np.arctan2(sines, values[:, self.wrapping])
            values = values * self.unit + self.origin
        own = np.split(values, cuts, axis=1)
        return [part.of_numbers(at) for part, at in zip(self.parts, own, strict=False)]


@dataclass(frozen=True)
class Interface:
    """The default leaves all as it comes: for built-in tasks, and for the runs of 0.1.0."""

    observation: Reading | None = None  # its paths begin at the keys of the observation's Dict
    goal: Reading | None = None  # its paths begin within an achieved or a desired goal
    whole: bool = False  # the two readings give the same array: goals are whole observations
    action_dtype: str = "float32"
    heavy: bool = False  # an instance of the environment takes much memory
    recut: bool = False  # the episodes of a file are cut at its resets, and not by marks alone

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> "Interface":
        def reading(own: Mapping[str, Any]) -> Reading:
            parts = [from_json(Part, part) for part in own["parts"]]
            return from_json(Reading, {**own, "parts": parts})

        readings = {key: reading(values[key]) for key in ("observation", "goal") if values.get(key)}
        return cls(**{**values, **readings})
