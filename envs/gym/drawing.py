"""Lets several of Gymnasium's MuJoCo environments draw in one process.

Each has an OpenGL context of its own, but its viewer draws in whichever was made last, and frees
its textures there too. A viewer can lie anywhere inside an environment, so its class is mended.
"""

import sys
from functools import cache, wraps
from typing import Any

_VIEWERS = "gymnasium.envs.mujoco.mujoco_rendering"  # needs packages that farreach does not


def separate_viewers() -> None:
    """Call it once an environment is made, and so has imported what it draws with."""
    if module := sys.modules.get(_VIEWERS):
        _mend(module.OffScreenViewer)


@cache
def _mend(viewer: Any) -> None:
    draw, free_context = viewer.render, viewer.free

    @wraps(draw)
    def render(self: Any, *args: Any, **kwargs: Any) -> Any:
        self.make_context_current()
        return draw(self, *args, **kwargs)

    def free(self: Any) -> None:
        if textures := vars(self).pop("con", None):
            with self.opengl_context.as_current():
                textures.free()
        free_context(self)

    viewer.render = render
    viewer.free = viewer.close = free  # its own `close` also ends GLFW, and every context of that
