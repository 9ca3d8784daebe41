"""A scene's observation by state: what is in it, in order, and what each entry is called."""

from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

import mujoco
import numpy as np

from farreach.core.task import Array
from farreach.envs.scene.aim import Aim
from farreach.envs.scene.names import label
from farreach.envs.scene.robot.arm import Arm

Entry = dict[str, str]
"""The `name` and the `unit` of one number."""

_KINDS = {int(kind): name[6:].lower() for name, kind in mujoco.mjtJoint.__members__.items()}
_XYZ = ("x", "y", "z")
_QUATERNION = [(f"quaternion {part}", "1") for part in ("w", *_XYZ)]
_SPIN = [(f"speed about its own {axis}", "rad/s") for axis in _XYZ]
_POSITIONS = {
    "hinge": [("angle", "rad")],
    "slide": [("position", "m")],
    "ball": _QUATERNION,
    "free": [*((axis, "m") for axis in _XYZ), *_QUATERNION],
}
_SPEEDS = {
    "hinge": [("speed", "rad/s")],
    "slide": [("speed", "m/s")],
    "ball": _SPIN,
    "free": [*((f"speed along {axis}", "m/s") for axis in _XYZ), *_SPIN],
}


class Senses:
    def __init__(
        self, model: mujoco.MjModel, aim: Aim, sites: Sequence[int], targets: Array, arm: Arm | None
    ) -> None:
        """`targets` are the controls that are shown. An arm's are in its joints' units."""
        self._model, self.aim, self.sites = model, aim, list(sites)
        endless = (model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE) & (model.jnt_limited == 0)
        # An arm's servo tells one turn of its joint from the next.
        self._turns = np.setdiff1d(model.jnt_qposadr[endless], arm.qpos if arm else ()).astype(int)
        self._plain = np.setdiff1d(np.arange(model.nq), self._turns)
        self._targets = arm.ctrl if arm else targets
        self._units = (
            list(zip(arm.slopes.tolist(), arm.offsets.tolist(), strict=True)) if arm else []
        )
        self._arm = arm

    def observe(self, library: ModuleType, state: Mapping[str, Any]) -> Any:
        """From batches of `achieved`, `qpos`, `qvel`, `act`, `ctrl` and, as a list, `sites`.

        The `library` is NumPy or torch, so that an exported policy sees what was trained on.
        """
        qpos, sites, points = state["qpos"], state["sites"], state["achieved"][:, :3]
        columns = (
            [state["achieved"], qpos[:, self._plain.tolist()]]
            if len(self._plain)
            else [state["achieved"]]
        )
        if len(self._turns):
            turns = qpos[:, self._turns.tolist()]
            columns += [library.cos(turns), library.sin(turns)]
        columns += [state["qvel"], state["act"]] if self._model.na else [state["qvel"]]
        units = self._units or [(1.0, 0.0)] * len(self._targets)
        for at, (slope, offset) in zip(self._targets.tolist(), units, strict=True):
            columns.append((state["ctrl"][:, at : at + 1] - offset) / slope)
        return library.concatenate([*columns, *sites, *(at - points for at in sites)], axis=1)

    def places(self, arm: Arm) -> tuple[tuple[int, ...], ...]:
        """Of the arm's joints, their speeds and their targets, in an observation."""
        first = len(self.goal_entries())
        speeds = first + len(self._plain) + 2 * len(self._turns)
        targets = speeds + self._model.nv + self._model.na + np.arange(len(arm.ctrl))
        found = first + np.searchsorted(self._plain, arm.qpos), speeds + arm.dofs, targets
        return tuple(tuple(each.tolist()) for each in found)

    def goal_entries(self) -> list[Entry]:
        about = label(self._model, self.aim.kind, self.aim.row)
        entries = [_entry(f"{about}: {part}", "m") for part in _XYZ]
        axes = (f"{about}: its {_XYZ[axis]} axis along" for axis in self.aim.axes)
        return entries + [_entry(f"{axis} {part}", "1") for axis in axes for part in _XYZ]

    def entries(self) -> list[Entry]:
        own, model = state_entries(self._model), self._model
        entries = [*self.goal_entries(), *(own["qpos"][at] for at in self._plain)]
        for function in ("cosine", "sine"):
            entries += [_entry(f"{own['qpos'][at]['name']}, {function}", "1") for at in self._turns]
        entries += [*own["qvel"], *own["act"]]
        if self._arm:
            joints = (own["qpos"][at] for at in self._arm.qpos)
            entries += [_entry(f"{at['name']}, last target", at["unit"]) for at in joints]
        else:
            entries += [own["ctrl"][at] for at in self._targets]
        sites = [label(model, "site", site) for site in self.sites]
        for words in ("", " from the goal's point"):
            entries += [_entry(f"{site}: {part}{words}", "m") for site in sites for part in _XYZ]
        return entries


def state_entries(model: mujoco.MjModel) -> dict[str, list[Entry]]:
    """For the fields of `MjData` that a policy may be given, each flattened."""
    joints = [(label(model, "joint", at), _KINDS[model.jnt_type[at]]) for at in range(model.njnt)]
    found = {
        field: [_entry(f"{name}: {part}", unit) for name, kind in joints for part, unit in of[kind]]
        for field, of in (("qpos", _POSITIONS), ("qvel", _SPEEDS))
    }
    for field, word in (("ctrl", "control"), ("act", "activation")):
        found[field] = [
            _entry(
                f"{label(model, 'actuator', at)}: {word}{f' {part}' * int(count > 1)}",
                "the actuator's own",
            )
            for at, count in enumerate(getattr(model, f"actuator_{field}num"))
            for part in range(count)
        ]
    movable = [label(model, "body", at) for at in np.flatnonzero(model.body_mocapid >= 0).tolist()]
    for field, parts in (("mocap_pos", _POSITIONS["free"][:3]), ("mocap_quat", _QUATERNION)):
        found[field] = [_entry(f"{name}: {part}", unit) for name in movable for part, unit in parts]
    return found


def _entry(name: str, unit: str) -> Entry:
    return {"name": name, "unit": unit}
