"""Makes a pose one that a scene can take: its equality constraints met, within its limits."""

import mujoco
import numpy as np
from mujoco import mjtConstraint, mjtEq

from farreach.core.task import Array
from farreach.envs.scene.names import label
from farreach.envs.scene.puppet import Puppet

EQUALITY = int(mjtConstraint.mjCNSTR_EQUALITY)
_LIMITED = {
    int(mjtConstraint.mjCNSTR_LIMIT_JOINT): "joint",
    int(mjtConstraint.mjCNSTR_LIMIT_TENDON): "tendon",
}
_LOOPS = [int(mjtEq.mjEQ_CONNECT), int(mjtEq.mjEQ_WELD)]
_RIGID = [*_LOOPS, int(mjtEq.mjEQ_JOINT), int(mjtEq.mjEQ_TENDON)]  # a flex follows as it is played
# In radians or metres:
_EXACT = 1e-7
_GIVE = 2e-3  # MuJoCo's constraints are soft, so a keyframe saved under load is this far off
_STRIDE = 0.4  # the longest move of a joint at once, so that a closed loop does not flip over
_ROUNDS = 30


def rigid_rows(puppet: Puppet) -> Array:
    """Marks the constraints of the placed pose that are equalities of joints, tendons or bodies."""
    data = puppet.data
    rows: Array = data.efc_type == EQUALITY
    if rows.any():
        rows[rows] = (puppet.model.eq_type[data.efc_id[rows], None] == _RIGID).any(axis=1)
    return rows


class Linkage:
    def __init__(self, puppet: Puppet) -> None:
        self._puppet, model = puppet, puppet.model
        self._all = np.ones(model.nv, bool)
        loops = np.flatnonzero(np.isin(model.eq_type, _LOOPS) & model.eq_active0)
        self._loops = len(loops) > 0
        self._handles = _handles(model, loops)
        self.rest = puppet.state()
        self._allowed = np.array([_GIVE, _GIVE])  # for equalities, and for limits
        if self.broken(self.rest):
            self.rest = self._nearest(self.rest, self._all, limits=True)
        rows, misses = self._misses(self.rest, limits=True)
        equal = puppet.data.efc_type[rows] == EQUALITY
        own = [np.abs(misses[kind]).max(initial=0) for kind in (equal, ~equal)]
        self._allowed = np.add(own, (10 * _EXACT, _GIVE))

    def broken(self, pose: Array) -> str | None:
        """The equality constraint or the limit that this pose breaks most, in words."""
        rows, misses = self._misses(pose, limits=True)
        if not len(rows):
            return None
        model, data = self._puppet.model, self._puppet.data
        excess = np.abs(misses) - np.where(data.efc_type[rows] == EQUALITY, *self._allowed)
        if excess.max() <= 0:
            return None
        kind, part = data.efc_type[rows[excess.argmax()]], data.efc_id[rows[excess.argmax()]]
        if kind == EQUALITY:
            return f"the {label(model, 'equality', part)}"
        return f"the range of the {label(model, _LIMITED[kind], part)}"

    def mended(self, before: Array, pose: Array, drawn: Array) -> Array:
        """`pose`, which is `before` with the `drawn` degrees of freedom changed, once the others
        have followed. If that is not enough, the drawn ones give way to equality constraints."""
        puppet = self._puppet
        if not self.broken(pose):
            return pose
        if self._loops:
            change, handles = puppet.change(before, pose), pose[puppet.model.nq :]
            strides = int(np.abs(change).max() // _STRIDE) + 1
            if np.array_equal(handles, before[puppet.model.nq :]):
                pose = before
                for _ in range(strides - 1):
                    pose = self._nearest(puppet.moved(pose, change / strides), ~drawn, False, 2)
                pose = puppet.moved(pose, change / strides)
        pose = self._nearest(pose, ~drawn, limits=True)
        return self._nearest(pose, self._all, limits=False) if self.broken(pose) else pose

    def carrying(self, pose: Array) -> Array:
        """With each mocap body moved as the body that it holds has moved from rest."""
        if not self._handles:
            return pose
        puppet, data = self._puppet, self._puppet.data
        puppet.place(self.rest)
        places, turns = data.xpos.copy(), data.xquat.copy()
        puppet.place(pose)
        mocap_pos, mocap_quat = data.mocap_pos.copy(), data.mocap_quat.copy()
        for mocap, body in self._handles.items():
            back, offset, turn = np.empty(4), np.empty(3), np.empty(4)
            mujoco.mju_negQuat(back, turns[body])
            mujoco.mju_mulQuat(turn, data.xquat[body], back)
            mujoco.mju_rotVecQuat(offset, mocap_pos[mocap] - places[body], turn)
            mocap_pos[mocap] = data.xpos[body] + offset
            mujoco.mju_mulQuat(mocap_quat[mocap], turn, data.mocap_quat[mocap])
        return np.concatenate([pose[: puppet.model.nq], mocap_pos.ravel(), mocap_quat.ravel()])

    def _misses(self, pose: Array, limits: bool) -> tuple[Array, Array]:
        """Rows of MuJoCo's constraints, and by how much each is missed."""
        self._puppet.place(pose)
        data, rows = self._puppet.data, rigid_rows(self._puppet)
        if limits and data.nl:
            rows |= (data.efc_type[:, None] == [*_LIMITED]).any(axis=1) & (data.efc_pos < 0)
        return np.flatnonzero(rows), data.efc_pos[rows]

    def _nearest(self, pose: Array, free: Array, limits: bool, rounds: int = _ROUNDS) -> Array:
        """By Gauss-Newton steps in the `free` degrees of freedom."""
        for _ in range(rounds):
            rows, misses = self._misses(pose, limits)
            if np.abs(misses).max(initial=0) < _EXACT or not free.any():
                break
            change = np.zeros(len(free))
            slopes = self._puppet.constraint_jacobian(rows)[:, free]
            change[free] = np.linalg.lstsq(slopes, -misses, rcond=1e-6)[0]
            if (longest := np.abs(change).max()) < _EXACT:
                break
            pose = self._puppet.moved(
                pose, change * min(1, _STRIDE / longest if self._loops else 1)
            )
        return pose


def _handles(model: mujoco.MjModel, loops: Array) -> dict[int, int]:
    """For each mocap body that an equality constraint ties to a moving body, that body."""
    handles = {}
    for equality in loops:
        ends = np.array([model.eq_obj1id[equality], model.eq_obj2id[equality]])
        if model.eq_objtype[equality] == mujoco.mjtObj.mjOBJ_SITE:
            ends = model.site_bodyid[ends]
        for handle, body in (ends, ends[::-1]):
            mocap = model.body_mocapid[model.body_rootid[handle]]
            if mocap >= 0 and model.body_treeid[handle] < 0 <= model.body_treeid[body]:
                handles[int(mocap)] = int(body)
    return handles
