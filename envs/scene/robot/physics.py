"""Draws each episode's physics from the ranges of a `Physics`."""

import mujoco
import numpy as np
from mujoco.batch import Batch

from farreach.core.errors import InputError
from farreach.core.task import Array
from farreach.envs.scene.config import Physics
from farreach.envs.scene.names import label

_USUAL = Physics()
# The fields of a model that a key multiplies. Those of a tuple share their draws.
_SCALED: dict[str, list[tuple[str, ...]]] = {
    "mass": [("body_mass", "body_inertia")],
    "friction": [("geom_friction",), ("dof_frictionloss", "dof_damping")],
    "gain": [("actuator_gainprm", "actuator_biasprm")],
}


def require_variable(model: mujoco.MjModel, physics: Physics, key: str) -> None:
    plain = (
        (model.actuator_gaintype <= int(mujoco.mjtGain.mjGAIN_AFFINE))
        & (model.actuator_biastype <= int(mujoco.mjtBias.mjBIAS_AFFINE))
        & (model.actuator_plugin < 0)
    )
    if physics.gain != _USUAL.gain and not plain.all():
        raise InputError(
            f"{key}.gain cannot scale the {label(model, 'actuator', plain.argmin())}, whose force "
            "is not linear in its gains. Leave the key out."
        )


def vary(batch: Batch, model: mujoco.MjModel, physics: Physics, rng: np.random.Generator) -> None:
    """Each body, geom, joint and actuator of each simulation gets a factor of its own."""
    varied = [key for key in _SCALED if getattr(physics, key) != getattr(_USUAL, key)]
    for key in varied:
        for fields in _SCALED[key]:
            low, high = getattr(physics, key)
            factors = rng.uniform(low, high, batch.expand(fields[0]).shape[:2])
            for field in fields:
                written = getattr(model, field)
                batch.expand(field)[:] = written * (
                    factors[..., None] if written.ndim > 1 else factors
                )
    if varied:
        batch.set_const()


class Delay:
    """Controls on their way to the actuators."""

    def __init__(self, controls: Array, steps: Array, repeat: int) -> None:
        """Each simulation has had its `controls` for ever, and gets others its `steps` late."""
        self._ages = -((np.arange(repeat) - steps[:, None]) // repeat)  # in actions
        self._sent = np.repeat(controls[:, None], self._ages.max() + 1, axis=1)

    def arriving(self, controls: Array) -> Array:
        """As (simulation, MuJoCo step, control), for the action that sends these."""
        self._sent = np.concatenate([controls[:, None], self._sent[:, :-1]], axis=1)
        return np.take_along_axis(self._sent, self._ages[..., None], axis=1)
