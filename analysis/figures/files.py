"""A page's plots as files for a paper, and numbers as CSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from farreach.analysis.figures.canvas import Svg
from farreach.analysis.pages.page import Page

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
    files, seen = dict[str, bytes](), Counter[str]()
    for heading, name, plot in plots:
        if any(name == same and heading != other for other, same, _ in plots):
            name = f"{heading.partition(',')[0]} {name}"  # a comparison's task
        stem = "-".join(re.findall("[a-z0-9]+", name.lower().replace("'", "")))[:80] or "plot"
        seen[stem] += 1
        stem += f".{seen[stem]}" if seen[stem] > 1 else ""
        pdf = io.BytesIO()
        plot.figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        files |= {f"{stem}.pdf": pdf.getvalue(), f"{stem}.svg": plot.content}
    return files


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
