"""A page's plots and tables as files for a paper, and numbers as CSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from farreach.analysis.figures.canvas import Svg, saved
from farreach.analysis.pages.page import Page
from farreach.analysis.results.latex import tabular

T = TypeVar("T")

# Spreadsheets may trim spaces first, and East Asian ones take the full-width signs too.
_FORMULA = re.compile(r"\s*[-=+@－＝＋＠]")


def plot_files(page: Page) -> dict[str, bytes]:
    """By file name, from each plot's description. Call it inside `canvas.styled`."""
    plots = [
        (heading, panel.description, panel.image)
        for heading, sections in page.chapters.items()
        for section in sections
        for panel in section.panels
        if isinstance(panel.image, Svg)
    ]
    files: dict[str, bytes] = {}
    for stem, plot in _by_stem(plots).items():
        pdf = saved(plot.figure, "pdf", metadata={"CreationDate": None})
        files |= {f"{stem}.pdf": pdf, f"{stem}.svg": plot.content}
    return files


def table_files(page: Page) -> dict[str, bytes]:
    """Each table of numbers as LaTeX, by file name, from its title."""
    tables = [
        (heading, section.title, section.table)
        for heading, sections in page.chapters.items()
        for section in sections
        if section.table and section.table.names < len(section.table.header)
    ]
    return {f"{stem}.tex": tabular(table).encode() for stem, table in _by_stem(tables).items()}


def _by_stem(items: Sequence[tuple[str, str, T]]) -> dict[str, T]:
    """From each one's chapter and name."""
    found, seen = dict[str, T](), Counter[str]()
    for heading, name, item in items:
        if any(name == same and heading != other for other, same, _ in items):
            name = f"{heading.partition(',')[0]} {name}"  # a comparison's task
        stem = "-".join(re.findall("[a-z0-9]+", name.lower().replace("'", "")))[:80] or "plot"
        seen[stem] += 1
        found[stem + (f".{seen[stem]}" if seen[stem] > 1 else "")] = item
    return found


def csv_text(rows: Sequence[Mapping[str, Any]]) -> str:
    """An undefined value is an empty field, and text stays text in a spreadsheet."""
    text = io.StringIO()
    columns = dict.fromkeys(column for row in rows for column in row)
    writer = csv.DictWriter(text, list(columns), lineterminator="\n")
    writer.writeheader()
    writer.writerows({column: _cell(value) for column, value in row.items()} for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    # `csv` does not quote a lone carriage return, at which a spreadsheet would start a new row.
    text = re.sub(r"\r\n?", "\n", value)
    return f"'{text}" if _FORMULA.match(text) else text


def as_written(cell: str) -> str:
    """A CSV file's text, without the apostrophe that kept it from being a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell
