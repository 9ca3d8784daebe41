"""What must reach the goal: the point of a site or a body, and perhaps its orientation."""

from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

from farreach.core.errors import InputError
from farreach.core.task import Array
from farreach.envs.scene.config import SceneConfig
from farreach.envs.scene.names import find

_AXES = {"free": (), "x": (0,), "y": (1,), "z": (2,), "whole": (0, 1)}


@dataclass(frozen=True)
class Aim:
    """A goal is the point, and then a unit vector for each of `axes`, all in the world's frame."""

    kind: str  # "site" or "body"
    row: int
    body: int
    axes: tuple[int, ...]
    radius: float
    angle: float  # in radians

    @classmethod
    def of(cls, model: mujoco.MjModel, config: SceneConfig) -> "Aim":
        kind, name = ("site", config.goal_site) if config.goal_site else ("body", config.goal_body)
        if not name:
            raise InputError(
                "Say what must reach the goal: set task.goal_site or task.goal_body to its name."
            )
        row = find(model, kind, name, f"task.goal_{kind}")
        body = int(model.site_bodyid[row]) if kind == "site" else row
        angle = np.radians(config.success_angle)
        return cls(kind, row, body, _AXES[config.goal_orientation], config.success_radius, angle)

    @property
    def fields(self) -> tuple[str, str]:
        """Of `MjData`: those with the point and with the rotation matrix in `row`."""
        return ("site_xpos", "site_xmat") if self.kind == "site" else ("xpos", "xmat")

    def parts(self, points: Any, rotations: Any) -> list[Any]:
        """Of the goals that a batch fulfils, for NumPy and for torch."""
        return [points, *(rotations.reshape(-1, 3, 3)[:, :, axis] for axis in self.axes)]

    def errors(self, achieved: Array, goals: Array) -> tuple[Array, Array]:
        """The distance, and the least angle of a turn that would align the axes."""
        own, wanted = (at.reshape(*at.shape[:-1], -1, 3) for at in (achieved, goals))
        distance = np.linalg.norm(own[..., 0, :] - wanted[..., 0, :], axis=-1)
        cosine = (own[..., 1:, :] * wanted[..., 1:, :]).sum(axis=(-1, -2))
        if len(self.axes) == 2:  # from the trace of the rotation between the two
            thirds = [np.cross(at[..., 1, :], at[..., 2, :]) for at in (own, wanted)]
            cosine = (cosine + (thirds[0] * thirds[1]).sum(axis=-1) - 1) / 2
        return distance, np.arccos(cosine.clip(-1, 1)) * bool(self.axes)

    def reached(self, distance: Array, angle: Array) -> Array:
        reached: Array = (distance <= self.radius) & (angle <= self.angle)
        return reached
