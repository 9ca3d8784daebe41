"""A film of a body that walks over a floor plan, drawn without OpenGL so that any node can."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from farreach.analysis.figures.canvas import AMBER, BLUE, GREEN, INK, RED, SHADE, animation
from farreach.analysis.pages.maze_sections import WALL, Route
from farreach.analysis.pages.page import Panel, Section
from farreach.core.task import Array

_SIDE = 320  # pixels, of the close view and of the map beside it
_FINE = 2  # samples a pixel on each axis
_FRAMES = 200  # at most
_VIEW = 4.0  # across the close view, in lengths of the body
_SLANT = np.array([(1, 0), (0, 0.7), (0, -0.7)])  # from above and in front, without perspective
_SQUARE = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])


@dataclass(frozen=True)
class Walk:
    """In metres."""

    route: Route
    bones: Array  # (steps + 1, bone, end, 3)
    radii: Array  # (bone,)
    plan: Array
    cell: float
    goal_radius: float


@dataclass(frozen=True)
class _Sheet:
    """A square picture that is drawn on in metres, with `centre` in its middle."""

    pen: ImageDraw.ImageDraw
    centre: Array
    matrix: Array  # (3, 2), from metres to samples

    def points(self, places: Array) -> list[float]:
        flat = places @ self.matrix[: places.shape[-1]] - self.centre @ self.matrix[:2]
        found: list[float] = (flat + _FINE * _SIDE / 2).ravel().tolist()
        return found

    def patch(self, centre: Array, radius: float, colour: str) -> None:
        self.pen.ellipse(self.points(centre + radius * np.array([[-1], [1]])), colour)

    def bone(self, ends: Array, radius: float, colour: str) -> None:
        x0, y0, x1, y1 = self.points(ends)
        size = radius * self.matrix[0, 0]
        self.pen.line((x0, y0, x1, y1), colour, round(2 * size))
        for end in ((x0, y0), (x1, y1)):
            self.pen.circle(end, size, colour)


def walk_section(walk: Walk) -> Section:
    steps = len(walk.bones) - 1
    skip = steps // _FRAMES + 1
    moments = [*range(0, steps, skip), steps]
    frames = np.stack([walk_frame(walk, at) for at in moments])
    caption = (
        "The first of the far episodes below, from close by and on the map. The goal is green, "
        f"tiles are 1 m wide, walls are drawn flat, and a frame is {skip} of its steps."
    )
    panel = Panel(animation(frames), "The body walking towards its goal", walk.route.label("m"))
    return Section("A far episode", caption, [panel], "large")


def walk_frame(walk: Walk, moment: int) -> Array:
    """A body without bones is only a dot on the map."""
    close = [_close_view(walk, moment)] if len(walk.radii) else []
    return np.hstack([*close, _map(walk, moment)])


def _close_view(walk: Walk, moment: int) -> Array:
    # The camera follows a running mean, since the torso sways.
    centre = walk.route.positions[max(moment - 10, 0) : moment + 11].mean(axis=0)
    ends = walk.bones[0].reshape(-1, 3)
    across = _VIEW * np.linalg.norm(ends - ends[:, None], axis=2).max()
    picture, sheet = _blank(centre, _SLANT / across)
    half = int(0.75 * across) + 2
    for tile in np.argwhere(np.ones((2 * half + 1,) * 2)) - half + centre.round():
        if tile.sum() % 2:
            sheet.pen.polygon(sheet.points(tile + _SQUARE), SHADE)
    _draw_ground(sheet, walk, moment, walk.goal_radius)
    bones = walk.bones[moment]
    for bone, radius in zip(bones, walk.radii, strict=True):
        sheet.bone(bone[:, :2], radius, "#A9AFB6")  # its shadow
    for index in np.argsort(bones.mean(axis=1)[:, 1:].sum(axis=1)):  # the farthest first
        sheet.bone(bones[index], walk.radii[index] + across / 470, INK)
        sheet.bone(bones[index], walk.radii[index], AMBER)
    return np.asarray(picture.reduce(_FINE))


def _map(walk: Walk, moment: int) -> Array:
    cells = np.array(walk.plan.shape[::-1])
    across = walk.cell * (cells.max() + 0.5)
    picture, sheet = _blank(walk.cell * (cells - 1) / 2, np.eye(3, 2) / across)
    outline = sheet.points(sheet.centre + walk.cell * cells * _SQUARE)
    sheet.pen.polygon(outline, outline=WALL, width=_FINE)
    for quarter, door in enumerate("^<v>"):
        for cell in np.argwhere(walk.plan == door)[:, ::-1]:
            x, y = sheet.points(walk.cell * cell)
            size = 0.3 * walk.cell * sheet.matrix[0, 0]
            sheet.pen.regular_polygon((x, y, size), 3, 90 * quarter, WALL)
    _draw_ground(sheet, walk, moment, across / 50)
    sheet.patch(walk.route.positions[moment], across / 70, AMBER)
    return np.asarray(picture.reduce(_FINE))


def _blank(centre: Array, matrix: Array) -> tuple[Image.Image, _Sheet]:
    picture = Image.new("RGB", (_FINE * _SIDE,) * 2, "white")
    return picture, _Sheet(ImageDraw.Draw(picture), centre, _FINE * _SIDE * matrix)


def _draw_ground(sheet: _Sheet, walk: Walk, moment: int, goal_radius: float) -> None:
    for cell in np.argwhere(walk.plan == "#")[:, ::-1]:
        sheet.pen.polygon(sheet.points(walk.cell * (cell + _SQUARE)), WALL)
    sheet.patch(walk.route.goal, goal_radius, GREEN)
    trail = sheet.points(walk.route.positions[: max(moment, 1) + 1])
    sheet.pen.line(trail, BLUE if walk.route.success else RED, 2 * _FINE)
