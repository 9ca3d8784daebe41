"""MuJoCo's geoms as few triangles, since a small picture's cost is in their number."""

from typing import NamedTuple

import mujoco
import numpy as np

from farreach.core.task import Array

_SIDES = 8  # of a round shape
_MOST_TILES = 15  # along a side of a plane


class Shape(NamedTuple):
    points: Array  # (vertices, 3), in the geom's frame
    normals: Array  # (vertices, 3)
    uv: Array  # (vertices, 2) in [0, 1]: where a picture lies on it, v downwards
    triangles: Array  # (triangles, 3), anticlockwise from outside


def tessellate(kind: int, size: Array) -> Shape:
    """The surface of a box, cylinder, capsule, sphere or ellipsoid with MuJoCo's `geom_size`."""
    radius, half = size[:2]
    match mujoco.mjtGeom(kind):
        case mujoco.mjtGeom.mjGEOM_BOX:
            return _box(size)
        case mujoco.mjtGeom.mjGEOM_CYLINDER:
            tilts = np.radians([-90, -90, 0, 0, 90, 90])
            return _lathe(
                radius * np.array([0, 1, 1, 1, 1, 0]), half * np.repeat([-1, 1], 3), tilts
            )
        case mujoco.mjtGeom.mjGEOM_CAPSULE | mujoco.mjtGeom.mjGEOM_SPHERE:  # a sphere's half is 0
            tilts = np.radians([-90, -45, 0, 0, 45, 90])
            heights = radius * np.sin(tilts) + half * np.repeat([-1, 1], 3)
            return _lathe(radius * np.cos(tilts), heights, tilts)
        case mujoco.mjtGeom.mjGEOM_ELLIPSOID:
            ball = tessellate(mujoco.mjtGeom.mjGEOM_SPHERE, np.array([1.0, 0, 0]))
            normals = ball.normals / size
            normals /= np.linalg.norm(normals, axis=1, keepdims=True)
            return ball._replace(points=ball.points * size, normals=normals)
        case other:
            raise NotImplementedError(f"cannot draw a geom of type {other.name}")


def plane(size: Array, tile: float) -> Shape:
    """Tiles about `tile` wide, each with a whole picture. A size of 0 stands for no end."""
    half = np.where(size[:2] > 0, size[:2], _MOST_TILES * tile / 2)
    counts = np.minimum(2 * (half // tile) + 1, _MOST_TILES).astype(int)  # odd: no central seam
    centres = (2 * np.argwhere(np.ones(counts)) + 1) * half / counts - half
    top = _box(np.append(half / counts, 0))  # whose first face is the upper one
    points = top.points[:4] + np.pad(centres, ((0, 0), (0, 1)))[:, None]
    triangles = 4 * np.arange(len(centres))[:, None, None] + top.triangles[:2]
    normals, uv = (np.tile(each[:4], (len(centres), 1)) for each in (top.normals, top.uv))
    return Shape(points.reshape(-1, 3), normals, uv, triangles.reshape(-1, 3))


def mesh(model: mujoco.MjModel, index: int, detail: float) -> Shape:
    """One of the model's meshes, with the vertices in each cube of side `detail` merged."""
    first = model.mesh_faceadr[index]
    faces = slice(first, first + model.mesh_facenum[index])
    points = model.mesh_vert[model.mesh_vertadr[index] + model.mesh_face[faces].ravel()]
    normals = model.mesh_normal[model.mesh_normaladr[index] + model.mesh_facenormal[faces].ravel()]
    if (start := model.mesh_texcoordadr[index]) >= 0:
        uv = model.mesh_texcoord[start + model.mesh_facetexcoord[faces].ravel()].clip(0, 1)
    else:  # seen from along its thinnest axis
        flat = np.delete(points, np.ptp(points, axis=0).argmin(), axis=1)
        uv = (flat - flat.min(axis=0)) / np.ptp(flat, axis=0)
    cube = np.unique(np.floor(points / detail), axis=0, return_inverse=True)[1]
    means = np.column_stack([np.bincount(cube, axis) / np.bincount(cube) for axis in points.T])
    a, b, c = cube.reshape(-1, 3).T
    kept = np.flatnonzero(((a != b) & (b != c) & (c != a)).repeat(3))
    # Corners in one cube stay apart across a sharp edge, or a seam of the picture.
    traits = np.column_stack([cube, normals.round(), (8 * uv).round()])[kept]
    _, chosen, corners = np.unique(traits, axis=0, return_index=True, return_inverse=True)
    chosen = kept[chosen]
    return Shape(means[cube[chosen]], normals[chosen], uv[chosen], corners.reshape(-1, 3))


def _box(size: Array) -> Shape:
    x, y, z = np.eye(3)
    faces = np.array([(x, y), (x, -y), (x, z), (-x, z), (y, z), (-y, z)])  # (rightwards, upwards)
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    normals = np.cross(faces[:, 0], faces[:, 1]).repeat(4, axis=0)
    points = ((corners @ faces).reshape(-1, 3) + normals) * size
    triangles = 4 * np.arange(6)[:, None, None] + np.array([(0, 1, 2), (0, 2, 3)])
    return Shape(
        points, normals, np.tile(corners * (0.5, -0.5) + 0.5, (6, 1)), triangles.reshape(-1, 3)
    )


def _lathe(radii: Array, heights: Array, tilts: Array) -> Shape:
    """Rings about z from the bottom up; `tilts` are their normals' angles above the horizontal."""
    turn = np.linspace(0, 2 * np.pi, _SIDES, endpoint=False)

    def rings(outwards: Array, upwards: Array) -> Array:
        x, y = np.outer(outwards, np.cos(turn)), np.outer(outwards, np.sin(turn))
        return np.column_stack([x.ravel(), y.ravel(), upwards.repeat(_SIDES)])

    points = rings(radii, heights)
    index = np.arange(len(points)).reshape(-1, _SIDES)
    beside = np.roll(index, -1, axis=1)
    quads = np.stack([index[:-1], beside[:-1], beside[1:], index[1:]], axis=-1)
    triangles = quads[..., [(0, 1, 2), (0, 2, 3)]].reshape(-1, 3)
    a, b, c = points[triangles.T]
    has_area = np.linalg.norm(np.cross(b - a, c - a), axis=1) > 1e-9 * radii.max() ** 2
    uv = points[:, :2] / radii.max() * (0.5, -0.5) + 0.5
    return Shape(points, rings(np.cos(tilts), np.sin(tilts)), uv, triangles[has_area])
