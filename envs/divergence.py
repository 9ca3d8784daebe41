"""MuJoCo resets a simulation that diverges, and drops the contacts that it has no memory for.

It raises no error for either, and only counts a warning.
"""

from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from farreach.core.task import Array

_KINDS = ("BADQPOS", "BADQVEL", "BADQACC", "BADCTRL", "CONTACTFULL", "CNSTRFULL")
_WARNINGS = [int(getattr(mujoco.mjtWarning, f"mjWARN_{kind}")) for kind in _KINDS]
_REMEMBERING = int(mujoco.mjtEnableBit.mjENBL_SLEEP) | int(mujoco.mjtEnableBit.mjENBL_IPC)


def remembering(model: mujoco.MjModel) -> bool:
    """Whether it keeps something from step to step that is no part of MuJoCo's state."""
    return bool(model.opt.enableflags & _REMEMBERING or model.nplugin or model.flex_ipc.any())


class GuardedBatch(Batch):  # type: ignore[misc]
    """An error in some simulations, such as a full stack, counts as their divergence."""

    def step(self, *args: Any, **kwargs: Any) -> None:
        try:
            super().step(*args, **kwargs)
        except SimulationError as error:
            self.warning[error.ids, _WARNINGS[-1], 1] += 1

    def rollout(
        self, steps: int, control: Any = None, *, record: Sequence[str], ids: Array | None = None
    ) -> dict[str, Array]:
        count = len(self.qpos if ids is None else ids)
        out = {at: np.zeros((count, steps, *self.bind(at).shape[1:])) for at in record}
        try:
            super().rollout(steps, control, record=record, ids=ids, out=out)
        except SimulationError as error:
            self.warning[error.ids, _WARNINGS[-1], 1] += 1
        return out

    def forward(self, *args: Any, **kwargs: Any) -> None:
        try:
            super().forward(*args, **kwargs)
        except SimulationError as error:
            self.warning[error.ids, _WARNINGS[-1], 1] += 1


def diverged(batch: Batch) -> Array:
    """Marks the simulations that have done so since the batch's own last reset."""
    counts = batch.warning[:, :, 1]
    if not np.count_nonzero(counts):  # which takes a third of the time
        return np.zeros(len(counts), bool)
    marks: Array = counts[:, _WARNINGS].any(axis=1)
    return marks


def divergences(data: object) -> int:
    """How often one `MjData` has done so; 0 for anything else."""
    return int(data.warning.number[_WARNINGS].sum()) if isinstance(data, mujoco.MjData) else 0
