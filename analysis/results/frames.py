"""Tidy rows as pandas frames."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from farreach.core import extras
from farreach.core.errors import InputError

Frame = Any  # pandas is an extra
_NUMBERS = ("value", "distance_low", "distance_high", "interval_low", "interval_high")


def frame(rows: Sequence[Mapping[str, Any]], columns: Sequence[str] | None = None) -> Frame:
    """An undefined number is NaN, even in a column that has no other."""
    table = _pandas().DataFrame(rows, columns=columns)
    return table.astype({column: float for column in _NUMBERS if column in table})


def episode_frame(path: Path) -> Frame:
    pandas = _pandas()
    try:
        # A domain may be called "NA" or "1".
        table = pandas.read_csv(path, converters={"domain": _text})
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error}.") from None
    return table


def _text(cell: str) -> str | None:
    from farreach.analysis.figures.files import as_written

    return as_written(cell) or None


def _pandas() -> Any:
    extras.require("pandas", "A data frame")
    import pandas

    return pandas
