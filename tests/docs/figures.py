"""Compares the figures that a page states with the files in `benchmarks/`.

A claim is some words of the page, and then the values of the numbers that follow them:

    yield "| `rooms` |", maze("rooms", "success")          # a table's row, over all bins
    yield "A run took", maze("rooms", "core_seconds")      # prose
    yield "## Results … Seed", ..., 0.5                    # after a heading; `...` skips a number

Line breaks do not matter. Numbers in code spans and in the targets of links do not count.
"""

import json
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
NUMBER = re.compile(r"(?<![\w.])(\d{1,3}(?:,\d{3})+|\d+)(\.\d+)?(%?)")
UNCOUNTED = re.compile(r"`[^`]*`|\]\([^)]*\)")


class Results:
    """One file of `benchmarks/`."""

    def __init__(self, name):
        self.rows = json.loads((ROOT / "benchmarks" / f"{name}.json").read_text())["rows"]

    def __call__(self, name, metric, at=..., field="value"):
        """That field of the one row that fits, or a list of them if there are several."""
        rows = [row for row in self.rows if (row["name"], row["metric"]) == (name, metric)]
        found = [row[field] for row in rows if at in (..., row["at"])]
        assert found, f"no row {name}, {metric}, {at}"
        return found if found[1:] else found[0]


def flat(values):
    if isinstance(values, dict):
        values = list(values.values())
    if not isinstance(values, list | tuple):
        return [values]
    return [each for value in values for each in flat(value)]


def agrees(number, value):
    """Rounded either way, at the last digit shown. A bare 0 or 1 stands for 0.00 or 1.00."""
    whole, decimals, percent = number
    shown = float((digits := whole.replace(",", "")) + decimals)
    if decimals:
        unit = 10.0 ** (1 - len(decimals))
    elif shown >= 1000:  # its last zeros may be rounding, though two digits must be right
        unit = 10.0 ** min(len(digits) - len(digits.rstrip("0")), len(digits) - 2)
    else:
        unit = 0.01 if shown <= 1 and not percent else 1.0
    return abs(shown - value * (100 if percent else 1)) < 0.999 * unit


def disagreements(page, claims):
    text, found = " ".join(page.split()), []
    for words, *values in claims:
        rest = text
        for part in words.split(" … "):
            rest = rest.partition(part)[2]
        values = flat(values)
        numbers = NUMBER.findall(UNCOUNTED.sub(" ", rest))[: len(values)]
        if len(numbers) < len(values):
            found.append(f"the page lacks {words!r}, or its figures")
            continue
        found += [
            f"after {words!r}, {''.join(number)} should be {value:.6g}"
            for number, value in zip(numbers, values, strict=True)
            if value is not ... and not agrees(number, value)
        ]
    return found
