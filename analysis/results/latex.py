"""A table as LaTeX, for a document that loads `booktabs`."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from textwrap import wrap

from farreach.analysis.results.tables import Table

_SIGNS = {"\\": "backslash", "~": "asciitilde", "^": "asciicircum", "<": "less", ">": "greater"}
_ESCAPES = str.maketrans(
    {sign: rf"\{sign}" for sign in "&%$#_{}"}
    | {sign: rf"\text{name}{{}}" for sign, name in (_SIGNS | {"|": "bar"}).items()}
)
_LETTERS = 24  # in a line of a name
_ESTIMATE = re.compile(r"(\S+) (\[\S+, \S+\])")


def tabular(table: Table) -> str:
    """Long names wrap and intervals go under their values, so that the table stays narrow."""
    columns = "l" * table.names + "r" * (len(table.header) - table.names)
    header = [re.sub(r"(?<=\d)-(?=\d)", "--", _escaped(title)) for title in table.header]
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", _row(header), r"\midrule"]
    for row in table.rows:
        cells = [[*map(_escaped, wrap(name, _LETTERS))] for name in row[: table.names]]
        cells += map(_figure, row[table.names :])
        lines += map(_row, zip_longest(*cells, fillvalue=""))
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _figure(cell: str) -> list[str]:
    if found := _ESTIMATE.fullmatch(cell):
        return [_escaped(found[1]), rf"{{\scriptsize {_escaped(found[2])}}}"]
    return [_escaped(cell)]


def _escaped(text: str) -> str:
    return " ".join(text.split()).translate(_ESCAPES)


def _row(cells: Sequence[str]) -> str:
    line = " & ".join(cells)
    # The end of the row before would take either sign for its own argument.
    return ("{}" if line.startswith(("[", "*")) else "") + line + r" \\"
