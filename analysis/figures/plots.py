"""The figures that any task has. Call them inside `canvas.styled`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from farreach.analysis.figures.canvas import (
    BLUE,
    GREY,
    SHADE,
    SPLIT_LOOKS,
    canvas,
    legend,
    printable,
)
from farreach.analysis.results.seeds import SeedMean
from farreach.analysis.results.tables import Record, by_split, span
from farreach.core.task import Array, Terms

BASELINE_LOOK: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 1.2}
_LETTERS = 56  # that fit side by side under a panel


@dataclass(frozen=True)
class Series:
    """Values, each None where undefined, with the intervals that they have."""

    label: str
    look: Mapping[str, Any]
    values: Sequence[float | None]
    intervals: Sequence[Sequence[float] | None] = ()

    def numbers(self) -> Array:
        return np.array(self.values, float)  # None becomes NaN, which matplotlib leaves out

    def bounds(self) -> Array:
        """Of shape (2, values)."""
        intervals = self.intervals or [None] * len(self.values)
        return np.array([interval or (None, None) for interval in intervals], float).T


def success_series(label: str, look: Mapping[str, Any], bins: Sequence[Record]) -> Series:
    return Series(label, look, [bin["success"] for bin in bins], [bin["interval"] for bin in bins])


def mean_series(label: str, look: Mapping[str, Any], means: Sequence[SeedMean]) -> Series:
    return Series(label, look, [mean.value for mean in means], [mean.interval for mean in means])


def chance_series(bins: Sequence[Record]) -> Series:
    """Beside means over seeds, where intervals over episodes would be taken for theirs."""
    return Series("random policy", BASELINE_LOOK, [bin["success"] for bin in bins])


def run_success(evaluation: Record, method: str) -> Figure:
    """One run's success in each split, beside the random policy's."""
    splits = by_split(evaluation["bins"])
    series = [
        success_series(f"{split} domains" if len(splits) > 1 else method, SPLIT_LOOKS[split], bins)
        for split, bins in splits.items()
    ]
    if "random_bins" in evaluation:
        series.append(success_series("random policy", BASELINE_LOOK, evaluation["random_bins"]))
    figure = success(series, splits["train"], evaluation["unit"], evaluation["train_radius"], 3)
    return named_distance(figure, evaluation.get("terms"), evaluation["unit"])


def named_distance(figure: Figure, terms: Terms | None, unit: str) -> Figure:
    """An outside environment's distance is not known to be the true one."""
    if terms:
        figure.axes[0].set_xlabel(
            printable(f"Distance ({unit}), by {terms['distance']}"), wrap=True
        )
    return figure


def success(
    series: Sequence[Series], bins: Sequence[Record], unit: str, radius: float | None, columns: int
) -> Figure:
    """Bins are evenly spaced, so the axis is logarithmic where their edges double."""
    figure, axes = canvas(4.8, 2.9)
    places = np.arange(len(bins))
    entries: list[tuple[Artist, str]] = []
    for index, one in enumerate(series):
        # Side by side, so that intervals do not hide one another.
        x = places + (index - (len(series) - 1) / 2) * min(0.05, 0.4 / len(series))
        (line,) = axes.plot(x, one.numbers(), **one.look, clip_on=False, zorder=4 - index / 100)
        axes.vlines(x, *one.bounds(), color=one.look["color"], linewidth=1.1, zorder=2.5)
        entries.append((line, one.label))
    if radius is not None:
        edges = [bins[0]["low"], *(bin["high"] for bin in bins)]
        end = float(np.interp(radius, edges, np.arange(len(edges)) - 0.5))
        axes.axvspan(-0.5, end, color=SHADE, linewidth=0, zorder=0)
        axes.axvline(end, color=GREY, linewidth=0.8, linestyle=":")
        axes.text(-0.5, 1.06, f"trained within {radius:g} {unit}", size=8.5, color=GREY)
    spans = [span(bin) for bin in bins]
    crowded = len(spans) * (max(map(len, spans)) + 1) > _LETTERS
    slant: dict[str, Any] = (
        {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    )
    axes.set_xticks(places, spans, **slant)
    figure.set_figheight(figure.get_figheight() + 0.4 * crowded)
    axes.set(xlim=(-0.5, len(bins) - 0.5), ylim=(-0.03, 1.03))
    axes.set(xlabel=f"True distance from start to goal ({unit})", ylabel="Success rate")
    legend(figure, entries, columns)
    return figure


def progress(
    updates: Sequence[int], series: Sequence[Series], title: str, baseline: float | None = None
) -> Figure:
    """A measure through training. `baseline` is the error of doing nothing."""
    figure, axes = canvas(4.4, 2.6)
    entries: list[tuple[Artist, str]] = [
        (axes.plot(updates, one.numbers(), **one.look, clip_on=False)[0], one.label)
        for one in series
    ]
    if baseline is not None:
        entries.append((axes.axhline(baseline, **BASELINE_LOOK), "doing nothing"))
    axes.set_ylim(0, 1.06 * axes.get_ylim()[1])
    axes.set_ylabel(title)
    _count_updates(axes, ticks=6)
    legend(figure, entries, columns=3)
    return figure


def learning(curves: Sequence[tuple[Array, Series]], axis: str, title: str) -> Figure:
    """Success through training, each series at its own places and within its band."""
    figure, axes = canvas(4.4, 2.7)
    entries: list[tuple[Artist, str]] = []
    for places, one in curves:
        marked = list(range(len(places) - 1, -1, -(len(places) // 8 + 1)))
        (line,) = axes.plot(places, one.numbers(), **one.look, markevery=marked, clip_on=False)
        # Where seeds agree there is no interval, and the band closes on its line.
        low, high = np.where(np.isnan(one.bounds()), one.numbers(), one.bounds())
        axes.fill_between(places, low, high, color=one.look["color"], alpha=0.13, linewidth=0)
        entries.append((line, one.label))
    axes.set(ylim=(-0.03, 1.03), ylabel=printable(title))
    _count_updates(axes, ticks=6)
    axes.set_xlabel(axis)
    legend(figure, entries, legend_columns([one for _, one in curves]))
    return figure


def legend_columns(series: Sequence[Series]) -> int:
    longest = max(len(one.label) for one in series)
    return 3 if longest <= 16 else 2 if longest <= 26 else 1


def loss(name: str, updates: Array, values: Array) -> Figure:
    figure = Figure((2.5, 1.8))  # fixed margins: a page has many of these, and layout is slow
    axes = figure.add_axes((0.23, 0.24, 0.72, 0.62))
    axes.plot(updates, values, color=BLUE, linewidth=1, marker="o", markersize=0.8)
    axes.set_title(printable(name), loc="left", size=9.5)
    axes.yaxis.set_major_locator(MaxNLocator(4))
    axes.yaxis.set_major_formatter("{x:.4g}")
    axes.set_xlim(right=1.02 * updates[-1])
    _count_updates(axes, ticks=3)
    return figure


def dots(rows: Sequence[Series], title: str, baseline: tuple[str, float] | None = None) -> Figure:
    """A row for each series, which holds a single value."""
    lines = max(row.label.count("\n") + 1 for row in rows)
    figure, axes = canvas(4.4, 0.7 + (0.07 + 0.15 * lines) * max(len(rows), 3))
    for place, row in enumerate(rows):
        axes.plot(row.numbers(), [place], **row.look, clip_on=False, zorder=3)
        axes.hlines([place], *row.bounds(), color=row.look["color"], linewidth=1.4)
    if baseline is not None:
        legend(figure, [(axes.axvline(baseline[1], **BASELINE_LOOK), baseline[0])], columns=1)
    axes.set_yticks(range(len(rows)), [printable(row.label) for row in rows], size=9)
    axes.tick_params(axis="y", length=0)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.set_xlim(0, 1.06 * axes.get_xlim()[1])
    axes.set(ylim=(len(rows) - 0.4, -0.6), xlabel=title)
    return figure


def calibration(true: Array, learned: Array, unit: str, radius: float | None) -> Figure:
    figure, axes = canvas()
    axes.scatter(true, learned, s=7, color=BLUE, alpha=0.5, linewidths=0, rasterized=True)
    if radius is not None:
        axes.axvspan(0, radius, color=SHADE, linewidth=0, zorder=0)
    axes.set_xlim(left=0)
    axes.set(xlabel=f"True distance ({unit})", ylabel="Learned distance")
    return figure


def _count_updates(axes: Axes, ticks: int) -> None:
    axes.set_xlim(left=0)
    axes.set_xlabel("Updates")
    axes.xaxis.set_major_locator(MaxNLocator(ticks, integer=True, steps=[1, 2, 2.5, 5, 10]))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
