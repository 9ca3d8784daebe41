"""Draws the horizon study's picture from its recorded results: python docs/images/horizon.py"""

import json
from pathlib import Path

from farreach.analysis.figures import plots
from farreach.analysis.figures.canvas import styled
from farreach.studies.horizon import STUDY

rows = json.loads((Path(__file__).parents[2] / "benchmarks/horizon.json").read_text())["rows"]
series = []
for variant in STUDY.variants:
    own = [row for row in rows if (row["name"], row["metric"]) == (variant.name, "success")]
    values, intervals = ([row[key] for row in own] for key in ("value", "interval"))
    series.append(plots.Series(variant.name, variant.look, values, intervals))
bins = [{"low": row["at"] - 10, "high": row["at"]} for row in own]
with styled():
    plots.success(series, bins, "steps", None, 3).savefig(
        Path(__file__).with_suffix(".png"), dpi=150
    )
