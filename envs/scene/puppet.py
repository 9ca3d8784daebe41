"""One copy of a scene that is put in poses, to see what follows from them."""

import copy

import mujoco
import numpy as np

from farreach.core.errors import InputError
from farreach.core.task import STEADYING, Array
from farreach.envs.scene.aim import Aim

WHOLE = mujoco.mjtState.mjSTATE_INTEGRATION
"""All that MuJoCo calls state."""
_POSE = sum(
    int(getattr(mujoco.mjtState, f"mjSTATE_{part}")) for part in ("QPOS", "MOCAP_POS", "MOCAP_QUAT")
)


class Puppet:
    """A **pose** is `qpos`, then the places of the mocap bodies, and then their quaternions."""

    def __init__(self, model: mujoco.MjModel, aim: Aim, keyframe: int | None) -> None:
        self.aim = aim
        # In this copy, a force follows at once and smoothly from its control, and contacts push
        # along the edges of a pyramid. No episode is played in it.
        self.model = model = copy.copy(model)
        model.actuator_delay[:] = 0
        model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CLAMPCTRL)
        model.opt.enableflags &= ~int(mujoco.mjtEnableBit.mjENBL_SLEEP)
        model.opt.cone = mujoco.mjtCone.mjCONE_PYRAMIDAL
        self.data = data = mujoco.MjData(model)
        if keyframe is not None:
            mujoco.mj_resetDataKeyframe(model, data, keyframe)
        self.written = self.state(WHOLE)  # as the keyframe has it, or the scene
        self._placed: Array | None = None

    def state(self, parts: int = _POSE) -> Array:
        state = np.empty(mujoco.mj_stateSize(self.model, parts))
        mujoco.mj_getState(self.model, self.data, state, parts)
        return state

    def put(self, pose: Array) -> None:
        """In this pose and otherwise as written, with nothing computed."""
        mujoco.mj_setState(self.model, self.data, self.written, WHOLE)
        mujoco.mj_setState(self.model, self.data, pose, _POSE)
        self._placed = None

    def place(self, pose: Array) -> None:
        """At rest in this pose, with all that follows from positions computed."""
        if self._placed is not None and np.array_equal(pose, self._placed):
            return
        self.put(pose)
        self.data.qvel[:] = 0
        try:
            mujoco.mj_fwdPosition(self.model, self.data)
        except mujoco.FatalError as error:
            said = str(error).splitlines()[0]
            raise InputError(f"MuJoCo cannot pose task.mjcf ({said}). {STEADYING}") from None
        self._placed = pose.copy()

    def step(self, count: int) -> None:
        self._placed = None
        mujoco.mj_step(self.model, self.data, count)

    def point(self, pose: Array | None = None) -> Array:
        """Where the goal's site or body is in this pose, or as last computed."""
        if pose is not None:
            self.place(pose)
        point: Array = getattr(self.data, self.aim.fields[0])[self.aim.row].copy()
        return point

    def overlap(self, pose: Array) -> float:
        """The deepest of two geoms."""
        self.place(pose)
        return float(-self.data.contact.dist.min(initial=0))

    def moved(self, pose: Array, change: Array) -> Array:
        """`change` has an entry for each degree of freedom."""
        moved = pose.copy()
        mujoco.mj_integratePos(self.model, moved[: self.model.nq], change, 1)
        return moved

    def change(self, before: Array, after: Array) -> Array:
        change, size = np.empty(self.model.nv), self.model.nq
        mujoco.mj_differentiatePos(self.model, change, 1, before[:size], after[:size])
        return change

    def point_jacobian(self) -> Array:
        jacobian = np.zeros((3, self.model.nv))
        mujoco.mj_jac(self.model, self.data, jacobian, None, self.point(), self.aim.body)
        return jacobian

    def axis(self, pose: Array) -> tuple[Array, Array]:
        """The direction of the goal's one axis in this pose, and the Jacobian of its turning."""
        model, data, aim = self.model, self.data, self.aim
        self.put(pose)
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        jacobian = np.zeros((3, model.nv))
        mujoco.mj_jacBody(model, data, None, jacobian, aim.body)
        return getattr(data, aim.fields[1])[aim.row, aim.axes[0] :: 3].copy(), jacobian

    def moments(self) -> Array:
        """(outputs, degrees of freedom): what a unit of each actuator's force does."""
        data = self.data
        sparse = data.actuator_moment, data.moment_rownnz, data.moment_rowadr, data.moment_colind
        return self._dense(*sparse)

    def constraint_jacobian(self, rows: Array) -> Array:
        data = self.data
        if not mujoco.mj_isSparse(self.model):
            dense: Array = data.efc_J.reshape(-1, self.model.nv)[rows]
            return dense
        counts, starts = data.efc_J_rownnz[rows], data.efc_J_rowadr[rows]
        return self._dense(data.efc_J, counts, starts, data.efc_J_colind)

    def _dense(self, values: Array, counts: Array, starts: Array, columns: Array) -> Array:
        dense = np.zeros((len(counts), self.model.nv))
        if len(counts):
            mujoco.mju_sparse2dense(dense, values, counts, starts, columns)
        return dense
