"""What each geom of a model looks like: its triangles, its colour and the picture that it wears."""

from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np
from PIL import Image

from farreach.core.task import Array
from farreach.envs.domains.domain import SIZE
from farreach.envs.rendering import shapes
from farreach.envs.rendering.lens import Lens

_UNSET = np.array([0.5, 0.5, 0.5, 1])  # a geom of this colour takes its material's
_MOST_REPEATS = SIZE // 4  # of a texture; finer ones would blur into one colour anyway


class Part(NamedTuple):
    geom: int
    shape: shapes.Shape
    colour: Array
    square: int  # counts the painted groups, then one for plain geoms, then `Outfits.textures`


class Outfits(NamedTuple):
    parts: list[Part]
    textures: list[Array]  # as large as a domain's pictures


def dress(
    model: mujoco.MjModel,
    data: mujoco.MjData,
    lens: Lens,
    geoms: Sequence[int],
    painted: Sequence[Sequence[int]],
    size: int,
) -> Outfits:
    groups = {geom: at for at, group in enumerate(painted) for geom in group}
    parts: list[Part] = []
    textures: dict[tuple[int, int, int], int] = {}
    for geom in geoms:
        shape = _shape(model, data, lens, geom, size)
        if geom in groups:
            parts.append(Part(geom, shape, np.ones(3), groups[geom]))
            continue
        square = len(painted)
        if texture := _texture(model, geom, shape):
            square += 1 + textures.setdefault(texture, len(textures))
        parts.append(Part(geom, shape, rgba(model, geom)[:3], square))
    return Outfits(parts, [_picture(model, *texture) for texture in textures])


def rgba(model: mujoco.MjModel, geom: int) -> Array:
    own, material = model.geom_rgba[geom], model.geom_matid[geom]
    colour: Array = model.mat_rgba[material] if material >= 0 and (own == _UNSET).all() else own
    return colour


def _shape(
    model: mujoco.MjModel, data: mujoco.MjData, lens: Lens, geom: int, size: int
) -> shapes.Shape:
    kind, offset = model.geom_type[geom], data.geom_xpos[geom] - lens.position
    if kind == mujoco.mjtGeom.mjGEOM_PLANE:
        # A tile is about as wide as the view, where the camera's axis meets the plane.
        normal, axis = data.geom_xmat[geom, 2::3], lens.axes[:, 2]
        distance = max(abs(offset @ normal), 1e-3) / max(abs(axis @ normal), 0.3)
        return shapes.plane(model.geom_size[geom], lens.width(distance))
    if kind == mujoco.mjtGeom.mjGEOM_MESH:
        pixel = lens.width(max(float(np.linalg.norm(offset)), 1e-3)) / size
        detail = min(pixel, model.geom_rbound[geom] / 2)
        return shapes.mesh(model, model.geom_dataid[geom], detail)
    return shapes.tessellate(kind, model.geom_size[geom])


def _texture(model: mujoco.MjModel, geom: int, shape: shapes.Shape) -> tuple[int, int, int] | None:
    """The texture of a geom's material, and how often it repeats rightwards and downwards."""
    material, size = model.geom_matid[geom], model.geom_size[geom, :2]
    texture = (
        model.mat_texid[material, mujoco.mjtTextureRole.mjTEXROLE_RGB] if material >= 0 else -1
    )
    if texture < 0:
        return None
    repeats, uniform = model.mat_texrepeat[material], model.mat_texuniform[material]
    if model.geom_type[geom] == mujoco.mjtGeom.mjGEOM_PLANE:
        tile = np.ptp(shape.points[:4, :2], axis=0)
        repeats = repeats * tile / (2 * np.where(uniform | (size == 0), 1, size))
    elif uniform:
        repeats = repeats * model.geom_aabb[geom, 3:5]
    across, down = np.clip(repeats.round(), 1, _MOST_REPEATS)
    return int(texture), int(across), int(down)


def _picture(model: mujoco.MjModel, texture: int, across: int, down: int) -> Array:
    shape = model.tex_height[texture], model.tex_width[texture], model.tex_nchannel[texture]
    pixels = model.tex_data[model.tex_adr[texture] :][: np.prod(shape)].reshape(shape)
    if model.tex_type[texture] != mujoco.mjtTexture.mjTEXTURE_2D:
        pixels = pixels[: shape[1]]  # a cube's first face
    colours = pixels[..., :3] if shape[2] >= 3 else pixels[..., :1].repeat(3, axis=2)

    def fitted(picture: Array) -> Array:
        return np.asarray(Image.fromarray(picture).resize((SIZE, SIZE), Image.Resampling.BOX))

    return fitted(np.tile(fitted(colours), (down, across, 1)))
