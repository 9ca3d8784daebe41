"""Pictures of a scene in a domain."""

import mujoco
import numpy as np
from mujoco.batch import Batch

from farreach.core.errors import InputError
from farreach.core.task import Array
from farreach.envs.domains.domain import Look
from farreach.envs.rendering.camera import HIDDEN, backdrops
from farreach.envs.rendering.layer import Layer, over
from farreach.envs.rendering.outfits import rgba
from farreach.envs.scene.config import SceneConfig
from farreach.envs.scene.names import find, label

_PLACED = "farreach/placed"
_CHUNK = 64  # simulations whose vertices are held at once
_CLOSEST = 0.01  # share of the scene's extent, for a camera that is itself at the goal's point
_UNDRAWN = {
    int(mujoco.mjtGeom.mjGEOM_HFIELD): "a height field",
    int(mujoco.mjtGeom.mjGEOM_SDF): "a signed distance field",
}
_OR_STATE = "or use task.observation=state"


def place_camera(scene: mujoco.MjSpec, config: SceneConfig) -> None:
    """Adds the config's camera, if it has one. Up is z, or y when it looks straight down."""
    if config.camera_position is None:
        return
    back = np.subtract(config.camera_position, config.camera_target)
    right = np.cross((0, 0, 1), back) if back[:2].any() else np.array([1.0, 0, 0])
    axes = np.concatenate([right, np.cross(back, right)])
    scene.worldbody.add_camera(
        name=_PLACED, pos=config.camera_position, xyaxes=axes, fovy=config.camera_fov
    )


def stage(model: mujoco.MjModel, data: mujoco.MjData, config: SceneConfig, subject: Array) -> Layer:
    """All that the camera sees, in one layer, since anything may hide anything else.

    `data` is the scene at rest, and `subject` the goal's point there.
    """
    for count, kind in ((model.nflex, "flex"), (model.nskin, "skin")):
        if count:
            raise InputError(
                f"The {label(model, kind, 0)} cannot be drawn. Remove it, {_OR_STATE}."
            )
    seen = [g for g in range(model.ngeom) if model.geom_group[g] < HIDDEN and rgba(model, g)[3]]
    if not seen:
        raise InputError(f"No geom is visible. Put some in groups 0 to 2, {_OR_STATE}.")
    for geom in seen:
        if undrawn := _UNDRAWN.get(model.geom_type[geom]):
            raise InputError(
                f"The {label(model, 'geom', geom)} is {undrawn}, which cannot be drawn. "
                f'Hide it with group="3", {_OR_STATE}.'
            )
    painted = []
    for key, names in (("task.table", config.table), ("task.objects", config.objects)):
        painted.append([find(model, "geom", name, key) for name in names])
        for geom in set(painted[-1]) - set(seen):
            raise InputError(
                f"{key}: the {label(model, 'geom', geom)} is transparent or in a group above 2, "
                "so it is not drawn. Name a visible one."
            )
    camera = chosen_camera(model, config)
    distance = float(np.linalg.norm(data.cam_xpos[camera] - subject))
    scale = max(distance, _CLOSEST * model.stat.extent)
    return Layer(model, camera, seen, *painted, size=config.picture_size, data=data, scale=scale)


def chosen_camera(model: mujoco.MjModel, config: SceneConfig) -> int:
    if not model.ncam:
        raise InputError(
            "The scene has no camera. Place one with task.camera_position=[X,Y,Z] and "
            f"task.camera_target, {_OR_STATE}."
        )
    name = _PLACED if config.camera_position else config.camera
    camera = 0 if name is None else find(model, "camera", name, "task.camera")
    if model.cam_projection[camera] == mujoco.mjtProjection.mjPROJ_FISHEYE:
        raise InputError(
            f"The {label(model, 'camera', camera)} is a fisheye, which cannot be drawn. Choose "
            "another with task.camera, or place one with task.camera_position."
        )
    return camera


class SceneCamera:
    FIELDS = ("geom_xpos", "geom_xmat", "cam_xpos", "cam_xmat")

    def __init__(self, layer: Layer, look: Look, size: int) -> None:
        self._layer, self._size = layer, size
        self._paints = [np.hstack([table, look.object]) for table in look.table]
        self._walls = backdrops(look, size)

    def pictures(self, batch: Batch, moments: Array) -> Array:
        """uint8 (count, size, size, 3), from the batch's `FIELDS` and the scenery's clock."""
        lens = self._layer.lens
        views = batch.cam_xpos[:, lens.camera], batch.cam_xmat[:, lens.camera]
        positions, rotations = lens.following(*views, batch.geom_xpos, batch.geom_xmat)
        drawn = np.empty((len(moments), self._size, self._size, 4), np.uint8)
        frames = moments % len(self._paints)
        for frame in np.unique(frames):
            alike, paint = np.flatnonzero(frames == frame), self._paints[frame]
            for rows in np.split(alike, range(_CHUNK, len(alike), _CHUNK)):
                drawn[rows] = self._layer.draw(positions[rows], rotations[rows], paint, self._size)
        return over(drawn, self._walls[moments % len(self._walls)])
