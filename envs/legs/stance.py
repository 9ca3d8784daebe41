"""A body on a floor: where its feet are in a pose, and the poses that put them elsewhere."""

from collections.abc import Iterator
from dataclasses import dataclass

import mujoco
import numpy as np
from scipy.optimize import least_squares

from farreach.core.task import Array
from farreach.envs.legs.anatomy import Anatomy
from farreach.envs.lineage import lineage

_FOOT = 0.25  # of the hips' height: a limb that ends nearer the floor than this is a leg
_STRAIGHT = 0.2  # of that height a radian: a leg whose joints lift its foot by less is not bent
_INSIDE = 0.25  # of a joint's range, that is left on each side of it
_ANKLE = 5  # joints, from which on a leg can keep its foot level
_FAR = 1e3  # m


@dataclass(frozen=True)
class Foot:
    chain: tuple[int, ...]  # the drives from the base to it
    body: int
    point: Array  # its lowest, in that body's frame


class Stance:
    """`qpos` is the given pose, set down so that it just touches the floor."""

    def __init__(self, anatomy: Anatomy, floor: int, qpos: Array) -> None:
        self.anatomy, self._floor, model = anatomy, floor, anatomy.model
        self._model, self._data = model, mujoco.MjData(model)
        self._places = model.jnt_qposadr[anatomy.driven]
        self.qpos = qpos.copy()
        self._pose(self.targets)
        lows = list(self._lowest_points())
        level = self._data.geom_xpos[floor, 2]
        bottom = min((point[2] for _, point in lows), default=level)
        self.feet = self._feet(lows, bottom)
        self.qpos[anatomy.base_pose[2]] += level - bottom
        self._pose(self.targets)
        hips = [self._data.xanchor[anatomy.driven[foot.chain[0]], 2] for foot in self.feet]
        self.height = float(np.mean(hips) - level) if hips else 0.0
        self.soles = self._soles()
        self._levels = self._data.xmat[[foot.body for foot in self.feet]].copy()
        self._balance = self._data.subtree_com[anatomy.base, :2].copy()
        self._axes = self._data.xaxis[anatomy.driven].copy()
        self.levers = self._levers()  # (drive, axis): how fast each moves the foot below it
        own = solid_geoms(anatomy)
        spans = self._data.geom_xpos[own, :2] - self.qpos[anatomy.base_pose[:2]]
        # An upper bound would be far too wide for a long, thin leg that points down.
        turned = np.abs(self._data.geom_xmat[own].reshape(-1, 3, 3)[:, :2])
        halves = (turned @ model.geom_aabb[own, 3:, None])[..., 0]
        self.reach = float(np.linalg.norm(np.abs(spans) + halves, axis=1).max(initial=0))

    @property
    def targets(self) -> Array:
        """The driven joints' values."""
        values: Array = self.qpos[self._places]
        return values

    @property
    def allowed(self) -> bool:
        low, high = self.anatomy.limits()
        return bool(((low - 1e-2 <= self.targets) & (self.targets <= high + 1e-2)).all())

    @property
    def bent(self) -> bool:
        lifts = (np.linalg.norm(self.levers[list(foot.chain), 2]) for foot in self.feet)
        return all(lift > _STRAIGHT * self.height for lift in lifts)

    def at(self, targets: Array) -> "Stance":
        qpos = self.qpos.copy()
        qpos[self._places] = targets
        return Stance(self.anatomy, self._floor, qpos)

    def inward(self) -> Array:
        """The targets, moved well inside their limits."""
        low, high = self.anatomy.limits()
        margin = np.nan_to_num(_INSIDE * (high - low), posinf=0)
        return self.targets.clip(low + margin, high - margin)

    def crouched(self, share: float) -> Array:
        """The targets that lower it by this share of its height, with its feet under its weight."""
        first, legs = self.targets.clip(*self.anatomy.limits()), self._legs()
        first[legs] = self.inward()[legs]
        for foot in self.feet:  # a straight knee could bend either way
            first[foot.chain[-1]] -= 0.3 * self._axes[foot.chain[-1], 1]
        shift = *(self._balance - self.soles[:, :2].mean(axis=0)), share * self.height
        return self._solve(self.soles + shift, first)

    def moved(self, offsets: Array) -> Array:
        """The targets that move the feet by these."""
        return self._solve(self.soles + offsets, self.targets)

    def _legs(self) -> list[int]:
        return sorted({drive for foot in self.feet for drive in foot.chain})

    def _solve(self, soles: Array, first: Array) -> Array:
        legs, targets = self._legs(), first.copy()
        low, high = self.anatomy.limits()[:, legs]
        bodies = [foot.body for foot in self.feet]
        ankles = np.array([[len(foot.chain) >= _ANKLE] for foot in self.feet])

        def misses(values: Array) -> Array:
            targets[legs] = values
            self._pose(targets)
            away = (self._soles() - soles) * (0.3, 0.3, 1) / self.height
            tipped = 0.3 * ankles * (self._data.xmat[bodies] - self._levels)
            return np.concatenate([away.ravel(), tipped.ravel(), 0.02 * (values - first[legs])])

        start = first[legs].clip(low + 1e-6, high - 1e-6)
        targets[legs] = least_squares(misses, start, bounds=(low, high)).x
        return targets

    def _pose(self, targets: Array) -> None:
        self._data.qpos = self.qpos
        self._data.qpos[self._places] = targets
        mujoco.mj_kinematics(self._model, self._data)
        mujoco.mj_comPos(self._model, self._data)

    def _soles(self) -> Array:
        data = self._data
        points = [data.xpos[f.body] + data.xmat[f.body].reshape(3, 3) @ f.point for f in self.feet]
        return np.reshape(points, (-1, 3))

    def _levers(self) -> Array:
        levers, rates = np.zeros((len(self._places), 3)), np.zeros((3, self._model.nv))
        for foot, sole in zip(self.feet, self.soles, strict=True):
            mujoco.mj_jac(self._model, self._data, rates, None, sole, foot.body)
            chain = list(foot.chain)
            levers[chain] = rates[:, self._model.jnt_dofadr[self.anatomy.driven[chain]]].T
        return levers

    def _lowest_points(self) -> Iterator[tuple[int, Array]]:
        """Of each solid geom, with its body."""
        for geom in solid_geoms(self.anatomy):
            line = np.zeros(6)
            mujoco.mj_geomDistance(self._model, self._data, self._floor, geom, _FAR, line)
            yield int(self._model.geom_bodyid[geom]), line[3:]

    def _feet(self, lows: list[tuple[int, Array]], bottom: float) -> list[Foot]:
        """Anticlockwise round the base."""
        data, lowest = self._data, dict[tuple[int, ...], tuple[int, Array]]()
        for body, point in sorted(lows, key=lambda each: each[1][2]):
            lowest.setdefault(self._chain(body), (body, point))
        found = []
        for chain, (body, point) in lowest.items():
            inner = any(other != chain and other[: len(chain)] == chain for other in lowest)
            if chain and not inner:
                hip = data.xanchor[self.anatomy.driven[chain[0]], 2]
                if point[2] - bottom < _FOOT * (hip - bottom):
                    local = data.xmat[body].reshape(3, 3).T @ (point - data.xpos[body])
                    x, y, _ = point - data.xpos[self.anatomy.base]
                    found.append((np.arctan2(y, x), Foot(chain, body, local)))
        return [foot for _, foot in sorted(found, key=lambda each: each[0])]

    def _chain(self, body: int) -> tuple[int, ...]:
        links = self._model.jnt_bodyid[self.anatomy.driven]
        downwards = lineage(self._model, body)[::-1]
        return tuple(at for link in downwards for at in np.flatnonzero(links == link).tolist())


def solid_geoms(anatomy: Anatomy) -> Array:
    """Those of the body that can touch something."""
    model = anatomy.model
    paired = np.isin(np.arange(model.ngeom), [model.pair_geom1, model.pair_geom2])
    solid = (model.geom_contype | model.geom_conaffinity).astype(bool) | paired
    return np.flatnonzero(solid & (model.body_rootid[model.geom_bodyid] == anatomy.base))
