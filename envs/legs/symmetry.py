"""Finds from its geometry whether a body is like its mirror image, or has like sides."""

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from farreach.core.interface.body import Table
from farreach.core.task import Array
from farreach.envs.legs.anatomy import Anatomy

MIRROR = np.diag([1.0, -1, 1])
_MOST_SIDES = 8
# How far twins may differ, since no real robot is quite even.
_PLACE = 0.06  # of the body's size
_AXIS = 0.995  # the cosine between their axes
_MASS = 0.2  # of the heavier
_TRAVEL = 0.15  # radians at each end


def turn(sides: int) -> Array:
    matrix: Array = Rotation.from_rotvec([0, 0, 2 * np.pi / sides]).as_matrix()
    return matrix


def like_sides(anatomy: Anatomy, qpos: Array) -> int:
    """1 for a body with two, which would as soon walk backwards."""
    counts = range(_MOST_SIDES, 2, -1)
    return next((sides for sides in counts if twins(anatomy, qpos, turn(sides))), 1)


def twins(anatomy: Anatomy, qpos: Array, matrix: Array) -> tuple[Table, Table] | None:
    """For each joint, and for each drive, the one that is where `matrix` would take it.

    The signs are for joints' values, counted from `qpos`. None if the body is not so symmetric.
    """
    model, joints, data = anatomy.model, anatomy.joints, mujoco.MjData(anatomy.model)
    data.qpos = qpos
    mujoco.mj_kinematics(model, data)
    links, centre = model.jnt_bodyid[joints], data.xpos[anatomy.base]
    anchors, middles = data.xanchor[joints] - centre, data.xipos[links] - centre
    axes, size = data.xaxis[joints], np.linalg.norm(middles, axis=1).max()
    # Each table is by (joint, candidate). An anchor may lie anywhere along its axis.
    cosines = axes @ matrix.T @ axes.T
    beside = np.cross((anchors @ matrix.T)[:, None] - anchors, axes)
    apart = (middles @ matrix.T)[:, None] - middles
    misses = np.maximum(*(np.linalg.norm(each, axis=2) for each in (beside, apart))) / size
    misses[np.abs(cosines) < _AXIS] = np.inf
    order = misses.argmin(axis=1)
    hinges = model.jnt_type[joints] == int(mujoco.mjtJoint.mjJNT_HINGE)
    signs = np.sign(cosines[np.arange(len(order)), order])
    signs *= np.where(hinges, np.sign(np.linalg.det(matrix)), 1)
    masses = model.body_mass[links]
    travel = model.jnt_range[joints] - qpos[model.jnt_qposadr[joints], None]
    travel *= model.jnt_limited[joints, None]
    drive_of = {joint: place for place, joint in enumerate(anatomy.driven.tolist())}
    own = np.searchsorted(joints, anatomy.driven)
    drives = np.array([drive_of.get(joint, -1) for joint in joints[order[own]].tolist()])
    alike = (
        misses.min(axis=1).max() < _PLACE
        and len(set(order)) == len(order)
        and (drives >= 0).all()
        and (np.abs(masses - masses[order]) <= _MASS * np.maximum(masses, masses[order])).all()
        and np.abs(np.sort(signs[:, None] * travel[order]) - travel).max() < _TRAVEL
    )
    return ((order, signs), (drives, signs[own])) if alike else None


def joined(*tables: Table) -> Table:
    """For arrays that are laid end to end."""
    firsts = np.cumsum([0, *(len(order) for order, _ in tables)])
    orders = [order + first for (order, _), first in zip(tables, firsts, strict=False)]
    return np.concatenate(orders), np.concatenate([signs for _, signs in tables])
