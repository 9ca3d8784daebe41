"""The ranges from which the joints of starts and goals are drawn."""

from collections.abc import Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

from farreach.core.errors import InputError
from farreach.core.task import Array
from farreach.envs.scene.config import JointRange
from farreach.envs.scene.motors import Motors
from farreach.envs.scene.names import find, label
from farreach.envs.scene.puppet import Puppet

_HINGE, _SLIDE, _BALL, _FREE = (
    int(getattr(mujoco.mjtJoint, f"mjJNT_{kind}")) for kind in ("HINGE", "SLIDE", "BALL", "FREE")
)
_ROUNDING = 1e-3  # by which a typed range may pass a limit
_PROBES = 3  # poses in which to see what an actuator moves, since it may be at a dead centre in one


@dataclass(frozen=True)
class Range:
    """Of a hinge or a slide, of a free joint's place, or of a ball joint's rotation vector."""

    joint: int
    low: Array
    high: Array
    axes: Array | None = None  # (count, 3): the range is then a ball in the space that they span

    def draw(self, rng: np.random.Generator) -> Array:
        while True:
            value = rng.uniform(self.low, self.high)
            if self.axes is None:
                return value
            if np.linalg.norm(value) <= self.high[0]:
                spanned: Array = value @ self.axes
                return spanned

    def nearest(self, value: Array) -> Array:
        """For a value that the joint can take."""
        kept: Array = (
            value.clip(self.low, self.high) if self.axes is None else self.axes @ value @ self.axes
        )
        return kept


class Ranges:
    def __init__(self, model: mujoco.MjModel, ranges: Sequence[Range]) -> None:
        self._model, self._ranges = model, ranges
        self.dofs = np.zeros(model.nv, bool)  # marks the degrees of freedom that are drawn
        # A hinge's angle takes two coordinates to chart smoothly, and a rotation two for each axis.
        self.chart_size = 0
        for each in ranges:
            kind, first = model.jnt_type[each.joint], model.jnt_dofadr[each.joint]
            self.dofs[first : first + (3 if kind in (_BALL, _FREE) else 1)] = True
            self.chart_size += len(each.low) * (2 if kind in (_HINGE, _BALL) else 1)

    def varied(self, pose: Array, rng: np.random.Generator) -> Array:
        return self._written(pose, [each.draw(rng) for each in self._ranges])

    def between(self, start: Array, goal: Array, share: float) -> Array:
        """`start` with these joints moved a share of the way to `goal`, and into their ranges."""
        values = [
            each.nearest((1 - share) * self._read(start, each) + share * self._read(goal, each))
            for each in self._ranges
        ]
        return self._written(start, values)

    def departed(self, pose: Array) -> int | None:
        """A joint that is outside its range in this pose."""
        for each in self._ranges:
            value = self._read(pose, each)[: len(each.low)]
            if (value < each.low - _ROUNDING).any() or (value > each.high + _ROUNDING).any():
                return each.joint
        return None

    def _read(self, pose: Array, each: Range) -> Array:
        value = pose[self._model.jnt_qposadr[each.joint] :]
        if self._model.jnt_type[each.joint] != _BALL:
            return value[: len(each.low)]
        turn = np.empty(3)
        mujoco.mju_quat2Vel(turn, value[:4], 1)
        return turn

    def _written(self, pose: Array, values: Sequence[Array]) -> Array:
        written, model = pose.copy(), self._model
        for each, value in zip(self._ranges, values, strict=True):
            own, first = value, model.jnt_qposadr[each.joint]
            if model.jnt_type[each.joint] == _BALL:
                own = np.array([1.0, 0, 0, 0])
                mujoco.mju_quatIntegrate(own, value, 1)
            written[first : first + len(own)] = own
        return written


def given(model: mujoco.MjModel, ranges: Sequence[JointRange], key: str) -> Ranges:
    found: dict[int, Range] = {}
    for each in ranges:
        joint = find(model, "joint", each.joint, key)
        about, kind = f"{key}: joint {each.joint!r}", model.jnt_type[joint]
        low, high = np.ravel(each.low), np.ravel(each.high)
        size = 3 if kind in (_BALL, _FREE) else 1
        if not len(low) == len(high) == size:
            form = "one number" if size == 1 else "[x, y, z]"
            raise InputError(f"{about} takes {form} as low, and as high.")
        if joint in found:
            raise InputError(f"{about} is given twice. Remove one.")
        if (low > high).any():
            raise InputError(f"{about} has its low above its high. Swap them.")
        limited, (least, most) = model.jnt_limited[joint], model.jnt_range[joint]
        if kind == _BALL:
            limited, most = True, most if limited else np.pi
            least = -most
        if limited and (low.min() < least - _ROUNDING or high.max() > most + _ROUNDING):
            raise InputError(
                f"{about} goes only from {least:.4g} to {most:.4g}, in radians or metres. "
                "Keep its range within that."
            )
        found[joint] = Range(joint, low, high)
    return Ranges(model, list(found.values()))


def levers(puppet: Puppet, motors: Motors, rest: Array) -> Array:
    """(actuators, degrees of freedom): marks what each moves, by whichever transmission."""
    model, rng = puppet.model, np.random.default_rng(0)
    moved = np.zeros((model.nactuator, model.nv), bool)
    for probe in range(_PROBES):
        puppet.place(puppet.moved(rest, rng.normal(0, 0.01 * probe, model.nv)))
        moments = np.abs(puppet.moments())
        for each in motors.actuators:
            own = moments[each.outputs].max(axis=0)
            moved[each.index] |= each.moves & (own > 1e-6 * own.max() + 1e-12)
    return moved


def driven(
    puppet: Puppet, motors: Motors, rest: Array, moved: Array, aimed: bool
) -> tuple[Ranges, list[int]]:
    """The ranges of the joints that actuators move, and the joints of these that have none.

    `moved` is from `levers`. If `aimed`, a joint's range is as much as its servo can aim at.
    """
    model, ranges, endless = puppet.model, [], []
    puppet.place(rest)
    moments = puppet.moments()
    for joint in dict.fromkeys(model.dof_jntid[moved.nonzero()[1]].tolist()):
        kind, dofs = model.jnt_type[joint], model.dof_jntid == joint
        drivers = [motors.actuators[at] for at in np.flatnonzero(moved[:, dofs].any(axis=1))]
        whole = (-np.pi, np.pi) if kind in (_HINGE, _BALL) else (-np.inf, np.inf)
        low, high = model.jnt_range[joint] if model.jnt_limited[joint] else whole
        if kind == _BALL:
            torques = np.vstack([moments[each.outputs][:, dofs] for each in drivers])
            _, sizes, axes = np.linalg.svd(torques, full_matrices=False)
            axes = axes[sizes >= 1e-6 * sizes.max()]
            ranges.append(Range(joint, np.full(len(axes), -high), np.full(len(axes), high), axes))
            continue
        servo, *others = drivers
        if (aimed or motors.arm) and not others and servo.joint == joint and len(servo.targets):
            aims = (motors.reach[servo.targets[0]] - servo.offset) / (servo.slope * servo.gear)
            limits = model.jnt_range[joint] if model.jnt_limited[joint] else (-np.inf, np.inf)
            least, most = max(limits[0], aims.min()), min(limits[1], aims.max())
            if least < most and (
                motors.arm or model.jnt_limited[joint] or most - least < high - low
            ):
                low, high = least, most
        if np.isfinite(high - low):
            ranges.append(Range(joint, np.array([low]), np.array([high])))
        else:
            endless.append(joint)
    return Ranges(model, ranges), endless


def without_range(model: mujoco.MjModel, joint: int) -> InputError:
    return InputError(
        f"An actuator moves the {label(model, 'joint', joint)}, which has no range to draw goals "
        "from. Set task.goals."
    )
