"""Draws `farreach bench scaling`: a row for each mode, and a column for each factor."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure


def plot_scaling(rows: Sequence[Mapping[str, Any]], hardware: str, path: Path) -> None:
    rates = [each for each in rows if each["metric"] == "steps_per_second" and each["value"]]
    names = list(dict.fromkeys(each["name"] for each in rates))
    modes, factors = (list(dict.fromkeys(name.split("/")[at] for name in names)) for at in (0, 1))
    size = (max(5.0, 3.2 * len(factors)), 2.8 * len(modes) + 0.4)
    figure = Figure(figsize=size, layout="constrained")
    figure.suptitle(f"Median and range. Driver's machine: {hardware}", fontsize=8)
    for name in names:
        mode, factor = name.split("/")
        place = modes.index(mode) * len(factors) + factors.index(factor) + 1
        axes = figure.add_subplot(len(modes), len(factors), place)
        points = [each for each in rates if each["name"] == name]
        counts, values = [each["at"] for each in points], [each["value"] for each in points]
        ideal = [values[0] * count / counts[0] for count in counts]
        axes.plot(counts, ideal, "--", color="0.6", label="linear")
        axes.plot(counts, values, "o-", color="#0072b2", label="measured")
        for each in points:
            if each["interval"]:
                axes.vlines(each["at"], *each["interval"], color="#0072b2")
            if bound := each.get("bottleneck"):
                at = (each["at"], each["value"])
                axes.annotate(
                    f"bound by\n{bound}",
                    at,
                    (0, -24),
                    textcoords="offset points",
                    ha="center",
                    size=7,
                )
        axes.set(title=mode.capitalize(), xlabel=factor, xticks=counts, ylabel="steps a second")
        axes.margins(x=0.2)
        axes.set_ylim(bottom=0)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, fontsize=8, loc="upper left")
    figure.savefig(path, dpi=130)
