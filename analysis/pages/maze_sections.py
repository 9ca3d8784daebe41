"""Distances and paths over a maze's floor plan.

A plan is an array of the characters `#.><^v`. A position is (x, y) = (column, row), and cells have
their centres at whole numbers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from farreach.analysis.figures.canvas import BLUE, INK, RED, canvas, svg
from farreach.analysis.pages.page import Panel, Section
from farreach.core.task import Array

MAP_POINTS = 8000  # about how many positions a map shows
WALL = "#C5CAD0"
_WHOLE: dict[str, Any] = {"clip_on": False, "in_layout": False}  # even at the plan's edge
_MARK: dict[str, Any] = {"color": "white", "markeredgecolor": INK, **_WHOLE}


@dataclass(frozen=True)
class Route:
    positions: Array  # (steps + 1, 2)
    goal: Array
    distance: float
    success: bool
    observations: Array  # (steps + 1, ...); empty where they are pictures

    def label(self, unit: str) -> str:
        outcome = "reached in" if self.success else "failed after"
        steps = len(self.positions) - 1
        return f"{round(float(self.distance), 1):g} {unit} away: {outcome} {steps} steps"


class Survey:
    """Positions that cover the floor evenly, and a picture of values measured at them."""

    def __init__(self, plan: Array, whole_cells: bool = False) -> None:
        self.plan = plan
        fine = int(np.clip(np.sqrt(MAP_POINTS / np.sum(plan != "#")), 1, 1 if whole_cells else 8))
        self.floor = (plan != "#").repeat(fine, axis=0).repeat(fine, axis=1)
        self.positions = ((np.argwhere(self.floor)[:, ::-1] + 0.5) / fine - 0.5).astype(np.float32)

    def picture(self, values: Array) -> Array:
        picture = np.full(self.floor.shape, np.nan)
        picture[self.floor] = values
        return picture


def map_section(survey: Survey, goal: Array, learned: Array, true: Array, unit: str) -> Section:
    panels = []
    for title, values in (("Learned distance", learned), (f"True distance ({unit})", true)):
        figure, axes = canvas(4.4, 3.5 * _aspect(survey.plan))
        extent = _draw_plan(axes, survey.plan)
        image = axes.imshow(survey.picture(values), "viridis", extent=extent, interpolation="none")
        _mark_goal(axes, goal)
        figure.colorbar(image, label=title, shrink=0.85, aspect=25).outline.set_linewidth(0)
        panels.append(Panel(svg(figure), f"{title} to one goal, over the maze"))
    caption = "From every position to the star, as learned (first) and along the shortest path."
    if np.isin(survey.plan, list("><^v")).any():
        caption += " Triangles are one-way doors."
    return Section("The distance to one goal", caption, panels)


def route_section(plan: Array, routes: Sequence[Route], drawn_from: str, unit: str) -> Section:
    panels = []
    for route in routes:
        figure = Figure((3, 3 * _aspect(plan)))
        axes = figure.add_axes((0.03, 0.03, 0.94, 0.94))  # room for a star at the edge
        _draw_plan(axes, plan)
        colour = BLUE if route.success else RED
        axes.plot(*route.positions.T, color=colour, linewidth=2, solid_joinstyle="round")
        axes.plot(*route.positions[0], "o", **_MARK, markersize=8)
        _mark_goal(axes, route.goal)
        if not route.success:
            axes.plot(*route.positions[-1], "X", color=RED, markeredgecolor="white", markersize=12)
        panels.append(Panel(svg(figure), "A path through the maze", route.label(unit)))
    caption = f"From the circle to the star; a cross marks where a failure ended. {drawn_from}"
    return Section("Far episodes", caption, panels, "small")


def _aspect(plan: Array) -> float:
    return float(np.clip(plan.shape[0] / plan.shape[1], 0.4, 1.5))


def _draw_plan(axes: Axes, plan: Array) -> tuple[float, float, float, float]:
    extent = (-0.5, plan.shape[1] - 0.5, plan.shape[0] - 0.5, -0.5)
    shades = ListedColormap(["white", WALL])
    axes.imshow(plan == "#", shades, vmin=0, vmax=1, extent=extent, interpolation="none")
    for door in "><^v":  # also matplotlib's names for triangles that point those ways
        rows, columns = np.nonzero(plan == door)
        axes.plot(columns, rows, door, **_MARK, markersize=6)
    height, width = plan.shape  # outlined, since a grid has no outer wall
    axes.add_patch(Rectangle((-0.5, -0.5), width, height, fill=False, color=WALL, **_WHOLE))
    axes.set_axis_off()
    return extent


def _mark_goal(axes: Axes, goal: Array) -> None:
    axes.plot(*goal, "*", **_MARK, markersize=14, zorder=5)
