"""A batch of copies of a scene, in one domain."""

from dataclasses import dataclass

import mujoco
import numpy as np

from farreach.core.streams import stream
from farreach.core.task import Array, Pairs, View
from farreach.envs.divergence import GuardedBatch, diverged
from farreach.envs.scene.filming import SceneCamera
from farreach.envs.scene.motors import Motors
from farreach.envs.scene.poses import Poses

_POSITIONS = mujoco.mjtStage.mjSTAGE_POS


@dataclass(frozen=True)
class Rig:
    """What all simulations of a scene share."""

    model: mujoco.MjModel
    poses: Poses
    motors: Motors
    action_repeat: int


class SceneSimulation:
    """Seen through `camera`, or by its joints if there is none."""

    _moments: Array  # where moving scenery is in its loop

    def __init__(self, rig: Rig, count: int, camera: SceneCamera | None) -> None:
        self._rig, self._camera, model = rig, camera, rig.model
        asleep = bool(model.opt.enableflags & mujoco.mjtEnableBit.mjENBL_SLEEP)
        self._batch = GuardedBatch(model, count, nthread=1, persistent=asleep or model.nplugin > 0)
        # A field is filled only by calls made after it is bound.
        for field in ("actuator_length", *(("geom_xpos", "geom_xmat") if camera else ())):
            self._batch.bind(field)
        self._points = self._batch.bind(rig.poses.field)[:, rig.poses.row]
        endless = (model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE) & (model.jnt_limited == 0)
        self._turns = model.jnt_qposadr[endless]

    def reset(self, pairs: Pairs, seed: int) -> View:
        clocks = stream(seed, "scenery").integers(2**31, size=(len(pairs), 2))
        self._place(pairs.goal, clocks[:, 1])
        self._goal = self._points.copy()
        self._desired = self._view().achieved
        self._place(pairs.start, clocks[:, 0])
        return self._view()

    def desired(self) -> Array:
        return self._desired.copy()

    def step(self, actions: Array) -> View:
        rig, batch = self._rig, self._batch
        batch.ctrl[:] = rig.motors.controls(actions, batch.ctrl)
        batch.step(nstep=rig.action_repeat, stage=_POSITIONS)
        self._moments = self._moments + 1
        return self._view()

    def close(self) -> None:
        """A batch is freed with its last reference."""

    def _place(self, poses: Array, moments: Array) -> None:
        batch, self._moments = self._batch, moments
        batch.reset(stage=mujoco.mjtStage.mjSTAGE_NONE)
        batch.qpos[:] = poses
        batch.forward(stage=_POSITIONS)
        batch.ctrl[:] = self._rig.motors.holding(batch.actuator_length)

    def _view(self) -> View:
        batch, points = self._batch, self._points.copy()
        if self._camera is None:
            observation, achieved = self._joints(), points.astype(np.float32)
        else:
            observation = self._camera.pictures(batch.geom_xpos, batch.geom_xmat, self._moments)
            achieved = observation
        error = np.linalg.norm(points - self._goal, axis=1)
        terminated = np.zeros(len(points), bool)
        return View(observation, achieved, points, error, terminated, diverged(batch))

    def _joints(self) -> Array:
        batch = self._batch
        turns, targets = batch.qpos[:, self._turns], batch.ctrl[:, self._rig.motors.relative]
        positions = np.delete(batch.qpos, self._turns, axis=1), np.cos(turns), np.sin(turns)
        columns = [self._points, *positions, batch.qvel, batch.act, targets]
        return np.concatenate(columns, axis=1, dtype=np.float32)
