"""Where one of a model's cameras is, and how it maps the world to a square picture."""

import mujoco
import numpy as np

from farreach.core.task import Array

_NEAR, _FAR = 0.05, 20.0  # in units of `scale`


class Lens:
    """The camera as `data` has it. `scale` is about how far away its subject is."""

    def __init__(
        self, model: mujoco.MjModel, data: mujoco.MjData, camera: int, scale: float
    ) -> None:
        self.camera = camera
        self.position: Array = data.cam_xpos[camera].copy()
        self.axes: Array = data.cam_xmat[camera].reshape(3, 3).copy()  # right, up, back: columns
        self._flat = model.cam_projection[camera] == mujoco.mjtProjection.mjPROJ_ORTHOGRAPHIC
        fovy, sensor = model.cam_fovy[camera], model.cam_sensorsize[camera]
        # Half the view's width and height, and its middle: if not flat, a unit of length away.
        self._half = np.full(2, fovy / 2 if self._flat else np.tan(np.radians(fovy) / 2))
        self._middle = np.zeros(2)
        if sensor.all() and not self._flat:  # the whole sensor fills the picture, as in MuJoCo
            focal, principal = model.cam_intrinsic[camera].reshape(2, 2)
            self._half, self._middle = sensor / 2 / focal, principal * (1, -1) / focal
        farthest = np.linalg.norm(self.position - model.stat.center) + 2 * model.stat.extent
        self._near, self._far = _NEAR * scale, max(_FAR * scale, float(farthest))

    def width(self, distance: float) -> float:
        """Of the view's narrower side, at this distance."""
        return float(2 * self._half.min() * (1 if self._flat else distance))

    def projection(self) -> Array:
        """(4, 4), from the world to clip space, whose y points down."""
        to_camera = np.eye(4)
        to_camera[:3, :3] = self.axes.T
        to_camera[:3, 3] = -to_camera[:3, :3] @ self.position
        near, far = self._near, self._far
        depth = (0, 0, 2, far + near) if self._flat else (0, 0, far + near, 2 * far * near)
        divisor = (0, 0, 0, 1) if self._flat else (0, 0, -1, 0)
        across = np.column_stack([np.eye(2), self._middle, np.zeros(2)])
        across /= (self._half * (1, -1))[:, None]
        projection: Array = np.vstack([across, np.divide(depth, near - far), divisor]) @ to_camera
        return projection

    def following(
        self, places: Array, axes: Array, positions: Array, rotations: Array
    ) -> tuple[Array, Array]:
        """A batch's `geom_xpos` and `geom_xmat`, moved so that this lens sees of them what the
        camera does from its rows of `cam_xpos` and `cam_xmat`."""
        if (places == self.position).all() and (axes == self.axes.ravel()).all():
            return positions, rotations
        turns = self.axes @ axes.reshape(-1, 3, 3).swapaxes(1, 2)
        moved = (positions - places[:, None]) @ turns.swapaxes(1, 2) + self.position
        turned = turns[:, None] @ rotations.reshape(*rotations.shape[:2], 3, 3)
        return moved, turned.reshape(rotations.shape)
