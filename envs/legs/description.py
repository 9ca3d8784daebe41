"""Works out what a Gymnasium environment's keys leave unsaid of its body, from its MuJoCo model."""

from dataclasses import dataclass, fields
from typing import Any

import mujoco
import numpy as np

from farreach.core.errors import InputError
from farreach.core.interface.body import Body, Relabelling
from farreach.core.task import Array
from farreach.envs.legs import symmetry
from farreach.envs.legs.anatomy import Anatomy
from farreach.envs.legs.config import BodyKeys
from farreach.envs.legs.robot import FROUDE

_ACCELERATION = 50.0  # rad/s², of a joint at a gait's full action; more only throws the body about
_NEEDED = ("height", "orientation", "velocity", "spin", "pace")


@dataclass(frozen=True)
class Sample:
    """A few steps of random actions, a row for each state."""

    observations: Array
    achieved: Array
    anatomy: Anatomy | None = None  # if the environment shows a MuJoCo model with a floating base
    qpos: Array | None = None
    qvel: Array | None = None
    seconds: float = 0.0  # of a step

    def find(self, columns: Array) -> tuple[int, ...] | None:
        """The first place in the observation of each of these, if all are there."""
        close = np.isclose(self.observations[:, None], columns[:, :, None], 1e-5, 1e-6)
        same = np.asarray(close.all(axis=0))
        return tuple(same.argmax(axis=1).tolist()) if same.any(axis=1).all() else None


def describe(name: str, keys: BodyKeys, sample: Sample, actions: int, symmetric: bool) -> Body:
    size = sample.observations.shape[1]
    given = {field.name: getattr(keys, field.name) for field in fields(keys)}
    given = {key: value for key, value in given.items() if value not in (None, Relabelling())}
    for key in given.keys() & {"height", "orientation", "velocity", "spin", "position", "senses"}:
        if any(not 0 <= at < size for at in np.ravel(given[key])):
            raise InputError(
                f"task.body.{key} is {given[key]}, and the observations of {name} have the places "
                f"0 to {size - 1}."
            )
    if not keys.turn:
        del given["sides"]
    # Relabellings that are found are of the senses that are found.
    found = _from_mujoco(sample, actions, symmetric and keys.senses is None) | given
    if missing := [f"task.body.{key}" for key in _NEEDED if found.get(key) is None]:
        raise InputError(
            f"{name} does not show a MuJoCo body whose state is in its observations. Set "
            f"{', '.join(missing)}."
        )
    if sample.achieved.shape[1] < 2:
        raise InputError(f"The goals of {name} must hold a place on the floor, as x and y.")
    found["position"] = position = found.get("position") or sample.find(sample.achieved[:, :2])
    goal = position and Sample(sample.achieved, sample.achieved).find(
        sample.observations[:, position]
    )
    if not position or not goal or goal[0] == goal[1]:
        raise InputError(
            f"The goals of {name} do not hold the x and y of task.body.position, "
            f"{position or 'which is unset'}. Give the places that its goals are values of."
        )
    if found.get("senses") is None:
        taken = [*position, found["height"], *(at for key in _NEEDED[1:4] for at in found[key])]
        places = sample.observations[:, position]
        copies = (sample.observations[:, :, None] == places[:, None]).all(axis=0).any(axis=1)
        found["senses"] = tuple(at for at in range(size) if at not in taken and not copies[at])
    body = Body(**found, goal=goal)
    _require_relabellings(body, actions)
    return body


def symmetry_in_words(body: Body) -> str:
    kinds = [f"has {body.sides} like sides"] if body.turn else []
    kinds += ["is like its mirror image"] if body.mirror else []
    return " and ".join(kinds) or "is taken to have no symmetry"


def _from_mujoco(sample: Sample, actions: int, symmetric: bool) -> dict[str, Any]:
    anatomy, qpos, qvel = sample.anatomy, sample.qpos, sample.qvel
    if anatomy is None or qpos is None or qvel is None:
        return {}
    model, pose, speeds = anatomy.model, qpos[:, anatomy.base_pose], qvel[:, anatomy.base_speeds]
    angles, rates = (each[anatomy.joints] for each in (model.jnt_qposadr, model.jnt_dofadr))
    (height,) = sample.find(pose[:, 2:3]) or [None]
    lift = max(model.qpos0[anatomy.base_pose[2]], 0) * np.linalg.norm(model.opt.gravity)
    found: dict[str, Any] = {
        "position": sample.find(pose[:, :2]),
        "height": height,
        "orientation": sample.find(pose[:, 3:]),
        "velocity": sample.find(speeds[:, :3]),
        "spin": sample.find(speeds[:, 3:]),
        "senses": sample.find(np.hstack([qpos[:, angles], qvel[:, rates]])),
        "pace": float(f"{FROUDE * np.sqrt(lift) * sample.seconds:.3g}") or None,
    }
    controls = [int(each.ctrl[0]) for each in anatomy.motors]
    if controls != list(range(actions)) or not model.actuator_ctrllimited.all():
        return found  # an action is not simply a torque for each joint
    gears = np.array([each.gear * model.actuator_gainprm[each.index, 0] for each in anatomy.drives])
    torques = np.abs(gears * model.actuator_ctrlrange.T).max(axis=0)
    fastest = (torques / anatomy.inertias(model.qpos0)).max()
    found["effort"] = float(f"{min(1, _ACCELERATION / fastest):.2g}")

    def relabelling(matrix: Array) -> Relabelling | None:
        if not (twins := symmetry.twins(anatomy, model.qpos0, matrix)):
            return None
        joints, (order, signs) = twins
        pushes = order, signs * np.sign(gears * gears[order])
        return Relabelling.of(symmetry.joined(joints, joints), pushes)

    if symmetric and found["senses"] and not model.qpos0[angles].any():
        sides = symmetry.like_sides(anatomy, model.qpos0)
        found |= {"sides": sides, "turn": relabelling(symmetry.turn(sides)) if sides > 1 else None}
        found["mirror"] = relabelling(symmetry.MIRROR)
    return found


def _require_relabellings(body: Body, actions: int) -> None:
    for key, own, times in (("turn", body.turn, body.sides), ("mirror", body.mirror, 2)):
        if own is None:
            continue
        for kind, count in (("senses", len(body.senses)), ("actions", actions)):
            order, negated = getattr(own, kind), getattr(own, f"negated_{kind}")
            if sorted(order) != list(range(count)) or not set(negated) <= set(order):
                raise InputError(
                    f"task.body.{key}.{kind} must list each of 0 to {count - 1} once, and "
                    f"negated_{kind} only some of those."
                )
        if any((at != np.arange(len(at))).any() or (by < 0).any() for at, by in own.tables(times)):
            raise InputError(
                f"task.body.{key}, applied {times} times, must bring every sense and action back."
            )


def mujoco_of(env: Any) -> tuple[Anatomy, mujoco.MjData] | None:
    model, data = (getattr(env.unwrapped, name, None) for name in ("model", "data"))
    anatomy = Anatomy.of(model) if isinstance(model, mujoco.MjModel) else None
    return (anatomy, data) if anatomy and isinstance(data, mujoco.MjData) else None
