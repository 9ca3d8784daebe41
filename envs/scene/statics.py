"""Finds the controls and activations that hold a pose, and where a scene rests if none can."""

from dataclasses import dataclass

import mujoco
import numpy as np
from mujoco import mjtConstraint
from scipy.optimize import lsq_linear

from farreach.core.task import Array
from farreach.envs.divergence import divergences
from farreach.envs.scene.linkage import rigid_rows
from farreach.envs.scene.motors import Motors
from farreach.envs.scene.puppet import Puppet

_PUSHING = [
    int(getattr(mjtConstraint, f"mjCNSTR_{kind}"))
    for kind in ("LIMIT_JOINT", "LIMIT_TENDON", "CONTACT_FRICTIONLESS", "CONTACT_PYRAMIDAL")
]
_NUDGE = 1e-6  # of a control or an activation, to see what it does
_ROUNDS = 4  # one is enough, unless a force saturates or is not linear in its control
_STEADY = 1e3  # how much more it matters that activations stay as they are than that forces balance
_BEATS = 10  # in `horizon`. Controls are chosen anew at each, while a scene comes to rest
_PATIENCE = 40  # beats
_STEPS = 10  # between looks at a scene that is coming to rest


@dataclass(frozen=True)
class Hold:
    drive: Array  # `ctrl`, and then `act`
    acceleration: Array  # what is left, for each degree of freedom
    drift: float  # how far that would take the goal's point within the horizon


class Statics:
    """Balances the forces on the kinematic trees that `dofs` marks part of.

    A pose is held if the goal's point moves less than `tolerance` in `horizon` seconds.
    """

    def __init__(
        self, puppet: Puppet, motors: Motors, dofs: Array, tolerance: float, horizon: float
    ) -> None:
        self._puppet, self._motors = puppet, motors
        self._tolerance, self._horizon = tolerance, horizon
        trees = puppet.model.dof_treeid
        self._dofs = np.isin(trees, trees[dofs])

    def slack(self, pose: Array, drive: Array | None = None) -> Array:
        self._puppet.place(pose)
        return self._motors.slack(self._puppet.data.actuator_length, drive)

    def hold(self, pose: Array, drive: Array, bounds: Array) -> Hold:
        """The drive within `bounds` that best holds this pose, and of those the nearest to `drive`.

        By Gauss's principle, what no force can balance is left as the scene's own acceleration.
        """
        puppet, model, data = self._puppet, self._puppet.model, self._puppet.data
        puppet.place(pose)
        mujoco.mj_fwdVelocity(model, data)
        supports, least = self._supports()
        drive, pushes = drive.clip(*bounds.T), np.zeros(len(supports))
        free, best = np.flatnonzero(bounds[:, 0] < bounds[:, 1]), np.inf
        (forces, rates), weights = self._response(drive), np.ones(model.na)
        kept = drive, forces
        for _ in range(_ROUNDS):
            if np.abs(forces).max(initial=0) < 1e-9 and np.abs(rates).max(initial=0) < 1e-9:
                kept = drive, forces
                break
            pulls, paces = self._slopes(drive, free, bounds[free, 1])
            slopes = self._weighed(np.vstack([pulls, supports])).T
            if best == np.inf:
                weights = _row_weights(slopes[:, : len(free)], paces.T)
            paces = np.pad(paces.T * weights[:, None], ((0, 0), (0, len(supports))))
            miss = np.concatenate([self._weighed(forces[None])[0], weights * rates])
            low = np.concatenate([bounds[free, 0] - drive[free], least - pushes])
            high = np.concatenate([bounds[free, 1] - drive[free], np.full(len(pushes), np.inf)])
            change, expected = _least_change(np.vstack([slopes, paces]), -miss, low, high)
            drive, pushes = drive.copy(), pushes + change[len(free) :]
            drive[free] += change[: len(free)]
            forces, rates = self._response(drive)
            forces += pushes @ supports
            left = np.linalg.norm(np.concatenate([self._weighed(forces[None])[0], weights * rates]))
            if left < best:
                best, kept = float(left), (drive, forces)
            if left <= 1.001 * expected + 1e-12 * np.linalg.norm(miss):
                break
        acceleration = np.zeros((1, model.nv))
        mujoco.mj_solveM(model, data, acceleration, (kept[1] * self._dofs)[None])
        pace = float(np.linalg.norm(puppet.point_jacobian() @ acceleration[0]))
        return Hold(kept[0], acceleration[0], pace * self._horizon**2 / 2)

    def holds(self, pose: Array) -> bool:
        """Whether actions can keep the goal's point where this pose has it."""
        return self._by_actions(pose).drift <= self._tolerance

    def settled(self, pose: Array) -> Array | None:
        """Where the scene comes to rest while actions hold it as well as they can, if it does."""
        puppet, model, data = self._puppet, self._puppet.model, self._puppet.data
        looks = max(round(self._horizon / _BEATS / _STEPS / model.opt.timestep), 1)
        velocity, momentum, energy = np.zeros(model.nv), np.zeros(model.nv), 0.0
        for _ in range(_PATIENCE):
            hold, before = self._by_actions(pose), puppet.point()
            if hold.drift <= self._tolerance / _BEATS:
                return pose
            data.qvel, (data.ctrl, data.act) = velocity, np.split(hold.drive, [model.nu])
            warnings, first, farthest = divergences(data), energy, 0.0
            for _ in range(looks):
                try:
                    puppet.step(_STEPS)
                except mujoco.FatalError:
                    return None
                mujoco.mj_mulM(model, data, momentum, data.qvel)
                energy, last = momentum[self._dofs] @ data.qvel[self._dofs], energy
                if energy < last:  # a swing is fastest where it would rest, so it is stopped there
                    data.qvel[:] = energy = first = 0
                farthest = max(farthest, float(np.linalg.norm(puppet.point() - before)))
            if divergences(data) > warnings:
                return None
            pose, velocity = puppet.state(), data.qvel.copy()
            if farthest < self._tolerance / _BEATS**2 * (2 if not first else 1):
                return pose
        return None

    def shortfall(self, pose: Array) -> int:
        """The joint that gives way most, if this pose is not held."""
        model, acceleration = self._puppet.model, self._by_actions(pose).acceleration
        effects = np.linalg.norm(self._puppet.point_jacobian() * acceleration, axis=0)
        return int(model.dof_jntid[effects.argmax()])

    def _by_actions(self, pose: Array) -> Hold:
        return self.hold(pose, self.slack(pose), self._motors.reach)

    def _supports(self) -> tuple[Array, Array]:
        """The forces that constraints can give, a row each, and the least multiple of each."""
        puppet, data = self._puppet, self._puppet.data
        rigid = rigid_rows(puppet)
        rows = np.flatnonzero(rigid | (data.efc_type[:, None] == _PUSHING).any(axis=1))
        supports = puppet.constraint_jacobian(rows)
        near = supports[:, self._dofs].any(axis=1)
        return supports[near], np.where(rigid[rows[near]], -np.inf, 0)

    def _response(self, drive: Array) -> tuple[Array, Array]:
        """The force on each degree of freedom but for constraints, and each activation's rate."""
        model, data = self._puppet.model, self._puppet.data
        data.ctrl, data.act = drive[: model.nu], drive[model.nu :]
        mujoco.mj_fwdActuation(model, data)
        return data.qfrc_actuator + data.qfrc_passive - data.qfrc_bias, data.act_dot.copy()

    def _slopes(self, drive: Array, free: Array, most: Array) -> tuple[Array, Array]:
        """Of the response, with a row for each `free` entry of the drive."""
        nudges = np.where(drive[free] + _NUDGE > most, -_NUDGE, _NUDGE)
        nudged = np.tile(drive, (len(free), 1))
        nudged[np.arange(len(free)), free] += nudges
        own, others = self._response(drive), zip(*map(self._response, nudged), strict=True)
        pulls, paces = (
            (np.array(other) - at) / nudges[:, None] for at, other in zip(own, others, strict=True)
        )
        return pulls, paces

    def _weighed(self, forces: Array) -> Array:
        """Rows of forces, in coordinates in which the scene's inertia is the identity."""
        model, data, weighed = self._puppet.model, self._puppet.data, np.empty_like(forces)
        mujoco.mj_solveM2(model, data, weighed, forces, np.sqrt(data.qLDiagInv)[None])
        return weighed[:, self._dofs]


def _row_weights(forces: Array, rates: Array) -> Array:
    """For each activation's rate, given the slopes of both in the drive."""
    sizes = np.abs(rates).max(axis=1, initial=0)
    weights: Array = _STEADY * max(np.abs(forces).max(initial=0), 1) / np.where(sizes, sizes, 1)
    return weights


def _least_change(slopes: Array, aim: Array, low: Array, high: Array) -> tuple[Array, float]:
    """The bounded least-squares solution that is about the shortest, and what it leaves."""
    sizes = np.linalg.norm(slopes, axis=0)
    used = sizes > 1e-9 * sizes.max(initial=0)
    change, scaled, sizes = np.zeros(len(used)), slopes[:, used] / sizes[used], sizes[used]
    low, high = low[used] * sizes, high[used] * sizes
    solution = np.linalg.lstsq(scaled, aim, rcond=1e-8)[0]
    if (solution < low).any() or (solution > high).any():
        ridge = 1e-7 * np.eye(len(sizes))
        padded = np.vstack([scaled, ridge]), np.pad(aim, (0, len(sizes)))
        solution = lsq_linear(*padded, (low, high), method="bvls").x
    change[used] = solution / sizes
    return change, float(np.linalg.norm(slopes @ change - aim))
