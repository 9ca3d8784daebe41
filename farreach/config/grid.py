"""Expands `KEY=A,B` words into every combination of their values."""

import itertools
import math
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from farreach.config.load import parse_overrides
from farreach.core.errors import InputError

MAX_POINTS = 1000


@dataclass(frozen=True, repr=False)  # no repr, since an override may hold a password
class Point:
    overrides: dict[str, Any]  # for `load_experiment`
    varied: dict[str, str]  # the keys that have several values, with this point's as typed

    @property
    def label(self) -> str:
        """Such as `seed-1-count-4`, for a name or a path. Two points may share one."""
        words = "-".join(f"{key.rpartition('.')[2]}-{text}" for key, text in self.varied.items())
        return slug(words)

    def without(self, keys: Collection[str]) -> "Point":
        return Point(
            {key: value for key, value in self.overrides.items() if key not in keys},
            {key: text for key, text in self.varied.items() if key not in keys},
        )


def slug(text: str) -> str:
    return re.sub("[^a-z0-9]+", "-", text.lower()).strip("-")


def expand(words: Iterable[str]) -> list[Point]:
    """One point for each combination, the last key changing fastest; one if nothing varies.

    A comma in a URL, or inside brackets or braces, belongs to the value.
    """
    axes: dict[str, list[str]] = {}
    for word in words:
        key, equals, text = word.partition("=")
        if not (key and equals):
            parse_overrides([word])  # raises the usual message
        values = axes[key] = _split(text)
        if len(values) > 1 and ("" in values or len(set(values)) < len(values)):
            raise InputError(f"{key} has an empty or repeated value. Write it as {key}=A,B,C.")
    if (size := math.prod(map(len, axes.values()))) > MAX_POINTS:
        raise InputError(f"That is {size} combinations, and the limit is {MAX_POINTS}. Vary less.")
    chosen = (dict(zip(axes, texts, strict=True)) for texts in itertools.product(*axes.values()))
    return [
        Point(
            parse_overrides(f"{key}={text}" for key, text in texts.items()),
            {key: text for key, text in texts.items() if len(axes[key]) > 1},
        )
        for texts in chosen
    ]


def _split(text: str) -> list[str]:
    if "://" in text:
        return [text]
    values, depth = [""], 0
    for character in text:
        depth += (character in "[{") - (character in "]}")
        if character == "," and depth == 0:
            values.append("")
        else:
            values[-1] += character
    return [value.strip() for value in values] if len(values) > 1 else values
