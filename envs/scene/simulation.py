"""A batch of copies of a scene, in one domain."""

from collections.abc import Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

from farreach.core.streams import stream
from farreach.core.task import Array, Pairs, View
from farreach.envs.divergence import GuardedBatch, diverged
from farreach.envs.scene.filming import SceneCamera
from farreach.envs.scene.motors import Motors
from farreach.envs.scene.puppet import WHOLE, Puppet
from farreach.envs.scene.starts import Starts

_POSITIONS = mujoco.mjtStage.mjSTAGE_POS
_REMEMBERING = int(mujoco.mjtEnableBit.mjENBL_SLEEP) | int(mujoco.mjtEnableBit.mjENBL_IPC)


@dataclass(frozen=True)
class Rig:
    """What all simulations of a scene share."""

    model: mujoco.MjModel
    puppet: Puppet
    motors: Motors
    starts: Starts
    action_repeat: int
    sites: list[int]  # whose places a state observation has


class SceneSimulation:
    """Seen through `camera`, or by its joints if there is none."""

    _moments: Array  # where moving scenery is in its loop

    def __init__(self, rig: Rig, count: int, camera: SceneCamera | None) -> None:
        self._rig, self._camera, model = rig, camera, rig.model
        # These keep something from step to step that is no part of MuJoCo's state.
        persistent = model.opt.enableflags & _REMEMBERING or model.nplugin or model.flex_ipc.any()
        self._batch = GuardedBatch(model, count, nthread=1, persistent=bool(persistent))
        # A field is filled only by calls made after it is bound.
        for field in camera.FIELDS if camera else ("site_xpos",):
            self._batch.bind(field)
        self._points = self._batch.bind(rig.puppet.field)[:, rig.puppet.row]
        endless = (model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE) & (model.jnt_limited == 0)
        self._turns = model.jnt_qposadr[endless]

    def reset(self, pairs: Pairs, seed: int) -> View:
        clocks = stream(seed, "scenery").integers(2**31, size=(len(pairs), 2))
        self._place([self._posed(goal) for goal in pairs.goal], clocks[:, 1])
        self._goal = self._points.copy()
        self._desired = self._view().achieved
        states, holding = zip(*map(self._rig.starts.whole, pairs.start), strict=True)
        self._holding = np.array(holding)
        self._place(states, clocks[:, 0])
        return self._view()

    def desired(self) -> Array:
        return self._desired.copy()

    def step(self, actions: Array) -> View:
        rig, batch = self._rig, self._batch
        batch.ctrl[:] = rig.motors.controls(actions, batch.ctrl)
        batch.step(nstep=rig.action_repeat, stage=_POSITIONS)
        self._moments = self._moments + 1
        return self._view()

    def holding(self) -> Array:
        return self._rig.motors.actions(self._holding, self._batch.ctrl)

    def close(self) -> None:
        """A batch is freed with its last reference."""

    def _posed(self, pose: Array) -> Array:
        self._rig.puppet.put(pose)
        return self._rig.puppet.state(WHOLE)

    def _place(self, states: Sequence[Array], moments: Array) -> None:
        batch, self._moments = self._batch, moments
        batch.reset(stage=mujoco.mjtStage.mjSTAGE_NONE)
        batch.state[:] = states
        batch.forward(stage=_POSITIONS)

    def _view(self) -> View:
        batch, points = self._batch, self._points.copy()
        if self._camera is None:
            observation, achieved = self._joints(), points.astype(np.float32)
        else:
            observation = self._camera.pictures(batch, self._moments)
            achieved = observation
        error = np.linalg.norm(points - self._goal, axis=1)
        terminated = np.zeros(len(points), bool)
        return View(observation, achieved, points, error, terminated, diverged(batch))

    def _joints(self) -> Array:
        batch = self._batch
        turns, targets = batch.qpos[:, self._turns], batch.ctrl[:, self._rig.motors.relative]
        positions = np.delete(batch.qpos, self._turns, axis=1), np.cos(turns), np.sin(turns)
        sites = batch.site_xpos[:, self._rig.sites].swapaxes(0, 1)
        columns = [self._points, *positions, batch.qvel, batch.act, targets]
        columns += [*sites, *(sites - self._points)]
        return np.concatenate(columns, axis=1, dtype=np.float32)
