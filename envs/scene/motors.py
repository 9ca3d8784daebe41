"""Turns actions in [-1, 1] into a scene's controls."""

import mujoco
import numpy as np

from farreach.core.errors import InputError
from farreach.core.task import Array
from farreach.envs.scene.config import SceneConfig
from farreach.envs.scene.names import label


class Motors:
    def __init__(self, model: mujoco.MjModel, config: SceneConfig) -> None:
        if not model.nu:
            raise InputError("task.mjcf has no actuator, so nothing can act. Add an <actuator>.")
        self._low, self._high = model.actuator_ctrlrange.T
        for actuator in np.flatnonzero(self._low >= self._high).tolist():
            raise InputError(
                f"task.mjcf: the {label(model, 'actuator', actuator)} has no ctrlrange, which "
                "actions are scaled to. Give it one."
            )
        self._middle = (self._low + self._high) / 2
        self._stride = config.action_scale * (self._high - self._low) / 2
        gain, spring = model.actuator_gainprm[:, 0], -model.actuator_biasprm[:, 1]
        servos = (model.actuator_biastype == mujoco.mjtBias.mjBIAS_AFFINE) & (spring > 0)
        servos &= (gain != 0) & (model.actuator_dyntype != mujoco.mjtDyn.mjDYN_INTEGRATOR)
        if config.relative_servos and not servos.any():
            raise InputError("task.relative_servos: the scene has no position servo. Unset it.")
        self.relative: Array = servos & config.relative_servos
        self._per_length = np.divide(spring, gain, out=np.zeros(model.nu), where=servos)

    def holding(self, lengths: Array) -> Array:
        """The controls before the first action: a relative servo's target is where it stands."""
        controls: Array = np.where(self.relative, lengths * self._per_length, self._middle)
        return controls

    def controls(self, actions: Array, before: Array) -> Array:
        origin = np.where(self.relative, before, self._middle)
        controls: Array = (origin + self._stride * actions.clip(-1, 1)).clip(self._low, self._high)
        return controls
