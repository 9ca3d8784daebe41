"""Success with and without waypoints, and eta against their ratio."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from farreach.analysis.figures.canvas import GREY, canvas, legend, svg
from farreach.analysis.pages.comparison import BRACKETS
from farreach.analysis.pages.page import Panel, Section
from farreach.analysis.results.findings import Findings, Measures
from farreach.rundir.run import Run
from farreach.studies.success import success

COLUMNS = {
    "eta": "eta",
    "Aimed at the goal": "success_direct",
    "Aimed at midpoints": "success_waypoints",
    "Invariance": "invariance",
    "Triangle violations": "triangle_violations",
}


def measures(run: Run) -> Measures:
    evaluation = run.evaluation or {}
    invariance = evaluation.get("invariance") or {}
    return {
        **success(run),
        ("success_direct", None): invariance.get("direct"),
        ("success_waypoints", None): invariance.get("waypoints"),
        ("invariance", None): invariance.get("ratio"),
        ("triangle_violations", None): evaluation.get("triangle_violations"),
    }


def sections(findings: Findings) -> list[Section]:
    example = findings.example
    if not (pairs := example.get("invariance")):
        return []
    caption = (
        f"Success on pairs {pairs['low']:g} to {pairs['high']:g} {example['unit']} apart, when "
        "the policy is aimed at the goal, and when it is aimed at a true midpoint drawn anew at "
        "each step. A policy is invariant to planning if the midpoints do not help it."
    )
    panel = Panel(svg(_bars(findings)), "Success with and without waypoints")
    table = findings.table({title: (metric, None) for title, metric in COLUMNS.items()})
    return [
        Section("Invariance to planning", caption, [panel], "large"),
        Section(
            "eta and invariance in numbers",
            f"{BRACKETS} Invariance is success aimed at the goal over success aimed at midpoints.",
            table=table,
        ),
    ]


def _bars(findings: Findings) -> Figure:
    names = findings.names
    figure, axes = canvas(4.8, 0.7 + 0.27 * max(len(names), 4))
    for place, name in enumerate(names):
        for metric, shift, alpha in (("success_direct", -0.2, 1), ("success_waypoints", 0.2, 0.35)):
            one = findings.series(name, metric)
            axes.barh(place + shift, one.numbers(), 0.38, color=one.look["color"], alpha=alpha)
            axes.hlines([place + shift], *one.bounds(), color=GREY, linewidth=1.1)
    axes.set_yticks(range(len(names)), names, size=9)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    axes.grid(False, axis="y")
    axes.set(xlim=(0, 1.01), ylim=(len(names) - 0.4, -0.6), xlabel="Success rate")
    entries = [
        (Patch(color=GREY), "aimed at the goal"),
        (Patch(color=GREY, alpha=0.35, linewidth=0), "aimed at midpoints"),
    ]
    legend(figure, entries, columns=2)
    return figure


def against_eta(findings: Findings) -> Section:
    figure, axes = canvas(4.8, 3.2)
    entries: list[tuple[Artist, str]] = []
    points, undefined = [], []
    for name in findings.names:
        eta, ratio = findings.series(name, "eta"), findings.series(name, "invariance")
        style = {**eta.look, "linestyle": "none", "markersize": 7, "clip_on": False, "zorder": 3}
        entries.append((axes.plot(eta.numbers(), ratio.numbers(), **style)[0], name))
        axes.hlines(ratio.numbers(), *eta.bounds(), color=style["color"], linewidth=1)
        axes.vlines(eta.numbers(), *ratio.bounds(), color=style["color"], linewidth=1)
        if None in (point := (eta.values[0], ratio.values[0])):
            undefined.append(name)
        elif name != "random":
            points.append(point)
    axes.axvline(0.5, color=GREY, linewidth=0.8, linestyle=":")
    axes.set_xlim(0, max(1.05, axes.get_xlim()[1]))
    axes.set_ylim(0, max(1.05, axes.get_ylim()[1]))
    axes.set(xlabel="Horizon generalisation (eta)", ylabel="Planning invariance")
    legend(figure, entries, columns=3)
    caption = (
        "Means over seeds, with their 95% intervals. To the right of the dotted line, a policy "
        "that solves near goals has unbounded Reach. The random policy is invariant only because "
        "it ignores its goal."
    )
    if undefined:
        caption += f" Left out, since a seed lacks one of the two: {', '.join(undefined)}."
    pairs = np.array(points, float)
    if len(pairs) > 2 and np.ptp(pairs, axis=0).all():
        correlation = np.corrcoef(pairs.T)[0, 1]
        caption += f" Over the {len(pairs)} learned methods, the correlation is {correlation:.2f}."
    panel = Panel(svg(figure), "eta against planning invariance")
    return Section("eta against planning invariance", caption, [panel], "large")
