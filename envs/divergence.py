"""MuJoCo resets a simulation that diverges, and raises no error."""

import mujoco
from mujoco.batch import Batch

from farreach.core.task import Array

_WARNINGS = [
    int(getattr(mujoco.mjtWarning, f"mjWARN_BAD{name}"))
    for name in ("QPOS", "QVEL", "QACC", "CTRL")
]


def diverged(batch: Batch) -> Array:
    """Marks the simulations that have done so since the batch's own last reset."""
    marks: Array = batch.warning[:, _WARNINGS, 1].any(axis=1)
    return marks
