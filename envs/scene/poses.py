"""Draws a scene's starts and goals. A pose is a value of `qpos`."""

from collections.abc import Sequence

import mujoco
import numpy as np

from farreach.core.errors import InputError
from farreach.core.task import STEADYING, Array
from farreach.envs.scene.config import JointRange, SceneConfig
from farreach.envs.scene.names import find, label

_OVERLAP = 0.002  # m by which geoms may overlap more than they do in the pose that is varied
_PATIENCE = 2000  # draws in a row that may be refused
_HINGE, _SLIDE, _FREE = (
    int(getattr(mujoco.mjtJoint, f"mjJNT_{kind}")) for kind in ("HINGE", "SLIDE", "FREE")
)


class Poses:
    def __init__(self, model: mujoco.MjModel, config: SceneConfig) -> None:
        self._model, self._data = model, mujoco.MjData(model)
        kind, name = ("site", config.goal_site) if config.goal_site else ("body", config.goal_body)
        if not name:
            raise InputError(
                "Say what must reach the goal: set task.goal_site or task.goal_body to its name."
            )
        # The field of `MjData` that holds the goal's point, and its row there.
        self.field = "site_xpos" if kind == "site" else "xpos"
        self.row = find(model, kind, name, f"task.goal_{kind}")
        self.rest: Array = model.qpos0
        if config.keyframe is not None:
            self.rest = model.key_qpos[find(model, "keyframe", config.keyframe, "task.keyframe")]
        self._starts = _limits(model, config.starts, "task.starts")
        self._goals = _limits(model, config.goals, "task.goals") if config.goals else _driven(model)
        # A hinge's angle takes two coordinates to chart smoothly, and a slide's place one.
        hinges = model.jnt_qposadr[model.jnt_type == _HINGE]
        self.chart_size = sum(1 + int(index in hinges) for index in self._goals)
        self.rest_point, overlap = self._examine(self.rest)
        self._allowed_overlap = overlap + _OVERLAP

    def pair(self, rng: np.random.Generator, low: float, high: float) -> tuple[Array, Array, float]:
        """A start, a goal and their points' distance, which is in (low, high]."""
        overlaps = 0
        for _ in range(_PATIENCE):
            start = _varied(self.rest, self._starts, rng)
            goal = _varied(start, self._goals, rng)
            (here, first), (there, second) = self._examine(start), self._examine(goal)
            if max(first, second) > self._allowed_overlap:
                overlaps += 1
            elif low < (distance := float(np.linalg.norm(there - here))) <= high:
                return start, goal, distance
        if overlaps > _PATIENCE / 2:
            raise InputError(
                "Geoms overlap in nearly all of the poses that task.starts and task.goals give. "
                "Narrow those ranges."
            )
        raise InputError(
            f"Hardly any goal is more than {low:g} m from its start. Let task.goals vary the "
            "joints that move the goal's site or body, or lower task.success_radius."
        )

    def _examine(self, pose: Array) -> tuple[Array, float]:
        """The goal's point, and the deepest overlap of two geoms."""
        data = self._data
        data.qpos = pose
        try:
            mujoco.mj_fwdPosition(self._model, data)
        except mujoco.FatalError as error:
            said = str(error).splitlines()[0]
            raise InputError(f"MuJoCo cannot pose task.mjcf ({said}). {STEADYING}") from None
        return getattr(data, self.field)[self.row].copy(), -data.contact.dist.min(initial=0)


Limits = dict[int, tuple[float, float]]  # by the index in `qpos`


def _varied(pose: Array, limits: Limits, rng: np.random.Generator) -> Array:
    varied = pose.copy()
    for index, (low, high) in limits.items():
        varied[index] = rng.uniform(low, high)
    return varied


def _limits(model: mujoco.MjModel, ranges: Sequence[JointRange], key: str) -> Limits:
    limits: Limits = {}
    for given in ranges:
        joint = find(model, "joint", given.joint, key)
        about, first = f"{key}: joint {given.joint!r}", int(model.jnt_qposadr[joint])
        low, high = np.ravel(given.low), np.ravel(given.high)
        size = {_HINGE: 1, _SLIDE: 1, _FREE: 3}.get(model.jnt_type[joint])
        if size is None:
            raise InputError(f"{about} is a ball joint, which takes no range. Leave it out.")
        if not len(low) == len(high) == size:
            form = "one number" if size == 1 else "[x, y, z]"
            raise InputError(f"{about} takes {form} as low, and as high.")
        if first in limits:
            raise InputError(f"{about} is given twice. Remove one.")
        if (low > high).any():
            raise InputError(f"{about} has its low above its high. Swap them.")
        least, most = model.jnt_range[joint]
        if model.jnt_limited[joint] and (low[0] < least - 1e-3 or high[0] > most + 1e-3):
            raise InputError(
                f"{about} goes only from {least:.4g} to {most:.4g}, in radians or metres. "
                "Keep its range within that."
            )
        limits |= dict(enumerate(zip(low, high, strict=True), first))
    return limits


def _driven(model: mujoco.MjModel) -> Limits:
    """The whole range of each hinge and slide that has an actuator."""
    limits: Limits = {}
    for joint in model.actuator_trnid[model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT, 0]:
        kind, limited = model.jnt_type[joint], model.jnt_limited[joint]
        if kind == _SLIDE and not limited:
            raise InputError(f"The {label(model, 'joint', joint)} has no range. Set task.goals.")
        if kind in (_HINGE, _SLIDE):
            low, high = model.jnt_range[joint] if limited else (-np.pi, np.pi)
            limits[int(model.jnt_qposadr[joint])] = low, high
    return limits
