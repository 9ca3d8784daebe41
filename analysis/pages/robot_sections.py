"""How a scene's robot moves: its error through time, its speeds and its contacts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import FormatStrFormatter

from farreach.analysis.figures.canvas import BLUE, GREY, animation, canvas, legend, svg
from farreach.analysis.pages.page import Panel, Section
from farreach.analysis.results.tables import Table, number
from farreach.core.task import Array

_LEAST = 0.01  # of the tolerance, at the foot of a logarithmic axis


@dataclass(frozen=True)
class Joint:
    name: str
    unit: str  # of its speed
    peak: float
    limit: float | None


@dataclass(frozen=True)
class Motion:
    """Of episodes that ran on beyond their time limit. Errors are (step, episode)."""

    period: float
    limit: int  # the steps of the longest episode of the evaluation
    errors: Array
    radius: float
    angles: Array | None
    angle: float
    joints: Sequence[Joint]
    touched: Array  # marks the episodes with a contact
    avoided: bool  # a contact is a failure


def film_section(frames: Array, seconds: float) -> Section:
    caption = (
        "The first episodes of the evaluation, drawn by MuJoCo. The goal is the green ball, with "
        f"an arrow for each axis that it fixes. A frame is {seconds:.2g} s."
    )
    panel = Panel(animation(frames), "The robot moving to its goals")
    return Section("The robot at work", caption, [panel], "medium")


def motion_sections(motion: Motion) -> list[Section]:
    count, touched = len(motion.touched), int(motion.touched.sum())
    panels = [_through_time(motion, 100 * motion.errors, 100 * motion.radius, "Error (cm)")]
    if motion.angles is not None:
        degrees = np.degrees(motion.angles), float(np.degrees(motion.angle))
        panels.append(_through_time(motion, *degrees, "Error of orientation (°)"))
    rows = [
        [
            joint.name,
            joint.unit,
            number(joint.peak),
            "none" if joint.limit is None else number(joint.limit),
        ]
        for joint in motion.joints
    ]
    contacts = (
        f"In {touched} of those {count} episodes the robot touched itself or something fixed."
    )
    return [
        Section(
            "Error through time",
            f"{count} episodes of the evaluation, left to run on after their time limit, which is "
            f"the dotted line. The axis ends at a hundredth of the tolerance. {contacts}",
            panels,
        ),
        Section(
            "Peak speeds",
            "The highest speed of each driven joint at any MuJoCo step of those episodes"
            f"{', until a contact' if motion.avoided else ''}.",
            table=Table(["Joint", "Unit", "Peak speed", "Limit"], rows, names=2),
        ),
    ]


def _through_time(motion: Motion, errors: Array, tolerance: float, title: str) -> Panel:
    figure, axes = canvas(4.4, 2.7)
    seconds, shown = motion.period * np.arange(len(errors)), errors.clip(min=_LEAST * tolerance)
    low, median, high = np.quantile(shown, [0.1, 0.5, 0.9], axis=1)
    entries = [
        (axes.plot(seconds, median, color=BLUE)[0], "median"),
        (axes.fill_between(seconds, low, high, color=BLUE, alpha=0.2, linewidth=0), "10% to 90%"),
        (axes.plot(seconds, shown.max(axis=1), color=BLUE, linewidth=0.6)[0], "worst"),
        (axes.axhline(tolerance, color=GREY, linestyle="--", linewidth=1.2), "success"),
    ]
    axes.axvline(motion.period * motion.limit, color=GREY, linestyle=":", linewidth=0.8)
    axes.set(xlabel="Time (s)", ylabel=title, yscale="log", xlim=(0, seconds[-1]))
    axes.minorticks_off()
    axes.yaxis.set_major_formatter(FormatStrFormatter("%g"))
    legend(figure, entries, columns=4)
    return Panel(svg(figure), f"{title} through time")
