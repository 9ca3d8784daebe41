"""Large pictures of one simulation by MuJoCo's own renderer, for people to look at."""

import copy
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field

import mujoco
import numpy as np

from farreach.core.task import Array
from farreach.envs.rendering import context

GREEN = (0.1, 0.75, 0.35, 0.6)
_SKY = (205, 214, 224)  # where a scene has none, since a dark robot would be lost on black
_SPARE_GEOMS = 1000  # for sites, tendons and marks


@dataclass(frozen=True)
class Mark:
    """A shape that is drawn into the scene, such as a goal."""

    kind: mujoco.mjtGeom
    size: Sequence[float]
    centre: Array
    rotation: Array = field(default_factory=lambda: np.eye(3))
    colour: Sequence[float] = GREEN


class Portrait:
    """Put `data` in a pose and aim `camera`, and then `draw`."""

    def __init__(self, model: mujoco.MjModel, side: int) -> None:
        self._model = model = copy.copy(model)
        model.vis.global_.offwidth = model.vis.global_.offheight = self._side = side
        model.vis.headlight.ambient = np.maximum(model.vis.headlight.ambient, 0.25)
        model.vis.quality.offsamples = model.vis.quality.shadowsize = 0
        self.data, self.camera = mujoco.MjData(model), mujoco.MjvCamera()
        self._scene = mujoco.MjvScene(model, model.ngeom + _SPARE_GEOMS)
        for flag in (mujoco.mjtRndFlag.mjRND_SHADOW, mujoco.mjtRndFlag.mjRND_REFLECTION):
            self._scene.flags[flag] = False  # each would draw the meshes again
        with context.apart():
            self._canvas = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        weakref.finalize(self, _free, self._canvas).atexit = False

    def draw(self, marks: Sequence[Mark] = ()) -> Array:
        model, data, scene, side = self._model, self.data, self._scene, self._side
        mujoco.mj_fwdPosition(model, data)
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            model, data, mujoco.MjvOption(), None, self.camera, everything, scene
        )
        for mark in marks:
            shape = np.array(mark.size, float), mark.centre, mark.rotation.ravel()
            mujoco.mjv_initGeom(
                scene.geoms[scene.ngeom], mark.kind, *shape, np.array(mark.colour, np.float32)
            )
            scene.ngeom += 1
        picture, frame = np.empty((side, side, 3), np.uint8), mujoco.MjrRect(0, 0, side, side)
        depth = np.empty((side, side), np.float32)
        with context.apart():
            mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._canvas)
            mujoco.mjr_render(frame, scene, self._canvas)
            mujoco.mjr_readPixels(picture, depth, frame, self._canvas)
        if int(mujoco.mjtTexture.mjTEXTURE_SKYBOX) not in model.tex_type:
            picture[depth == 1] = _SKY
        return picture[::-1].copy()


def _free(canvas: mujoco.MjrContext) -> None:
    with context.apart():
        canvas.free()
