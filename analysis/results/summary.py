"""An evaluation, as the terminal shows it."""

from collections.abc import Mapping
from typing import Any

from rich import box
from rich.columns import Columns
from rich.console import Group, RenderableType
from rich.table import Table as RichTable
from rich.text import Text

from farreach.analysis.results.tables import (
    NO_ENVIRONMENT,
    Table,
    domain_table,
    headline,
    success_table,
)


def summary(evaluation: Mapping[str, Any]) -> RenderableType:
    if not evaluation["bins"]:
        return Text(NO_ENVIRONMENT)
    tables = [success_table(evaluation)]
    if "domains" in evaluation:
        tables.append(domain_table(evaluation))
    figures = [
        Text.assemble(f"{label}: ", (value, "bold"))
        for label, value in headline(evaluation).items()
    ]
    parts: list[RenderableType] = [*map(_drawn, tables), Columns(figures, padding=(0, 3))]
    if terms := evaluation.get("terms"):
        parts.append(Text(f"Success is by {terms['success']}. Distance is {terms['distance']}."))
    return Group(*parts)


def _drawn(table: Table) -> RichTable:
    # Cells are `Text`, since rich would read brackets in a plain string as markup.
    drawn = RichTable(box=box.SIMPLE_HEAD, pad_edge=False)
    for index, title in enumerate(table.header):
        drawn.add_column(Text(title), justify="left" if index < table.names else "right")
    for row in table.rows:
        drawn.add_row(*map(Text, row))
    return drawn
