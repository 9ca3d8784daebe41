"""The rows of `results.json`."""

import json
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

Row = dict[str, Any]


def row(name: str, metric: str, values: Sequence[float], at: float | None = None) -> Row:
    """The median of some repeats, with their range as the interval."""
    low, median, high = (
        (float(f"{pick(values):.6g}") if values else None) for pick in (min, statistics.median, max)
    )
    return {
        "name": name,
        "metric": metric,
        "at": at,
        "value": median,
        "interval": [low, high] if len(values) > 1 else None,
        "seeds": len(values),
        "reference": None,
    }


def results_text(study: str, hardware: str, rows: Sequence[Row], **about: Any) -> str:
    """One row a line, so that the file is small and its changes are easy to read."""
    head = json.dumps({"format": 1, "study": study, "hardware": hardware, **about})
    body = ",\n  ".join(json.dumps(each, allow_nan=False) for each in rows)
    return f'{head[:-1]},\n "rows": [\n  {body}\n ]}}\n'


def write_results(out: Path, study: str, hardware: str, rows: Sequence[Row], **about: Any) -> Path:
    path = out / "results.json"
    path.write_text(results_text(study, hardware, rows, **about))
    return path


def table(rows: Sequence[Row]) -> str:
    def cells(each: Row) -> tuple[str, ...]:
        value = "-" if each["value"] is None else f"{each['value']:,.5g}"
        spread = "[{:,.5g}, {:,.5g}]".format(*each["interval"]) if each["interval"] else ""
        at = "" if each["at"] is None else f"{each['at']:,}"
        return each["name"], at, each["metric"], value, spread

    lines = [cells(each) for each in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
