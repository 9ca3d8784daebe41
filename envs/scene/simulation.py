"""A batch of copies of a scene, in one domain."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import mujoco
import numpy as np
from mujoco.batch import Batch

from farreach.core.streams import stream
from farreach.core.task import Array, Pairs, View
from farreach.envs.divergence import GuardedBatch, diverged, remembering
from farreach.envs.scene.config import Physics
from farreach.envs.scene.filming import SceneCamera
from farreach.envs.scene.motors import Motors
from farreach.envs.scene.puppet import WHOLE, Puppet
from farreach.envs.scene.robot.physics import Delay, vary
from farreach.envs.scene.senses import Senses
from farreach.envs.scene.starts import Starts

_POSITIONS = mujoco.mjtStage.mjSTAGE_POS
_RECORDED = ("qvel", "sensordata")


@dataclass(frozen=True)
class Rig:
    """What all simulations of a scene share."""

    model: mujoco.MjModel
    puppet: Puppet
    motors: Motors
    starts: Starts
    senses: Senses
    action_repeat: int
    driven: list[int]  # the joints that actions move
    contact_weights: Array  # of the model's last sensors, which count the robot's contacts
    avoid_contact: bool

    @property
    def period(self) -> float:
        return float(self.action_repeat * self.model.opt.timestep)


class SceneSimulation:
    """Seen through `camera`, or by its joints if there is none."""

    _moments: Array  # where moving scenery is in its loop
    touched: Array  # marks the episodes in which the robot has met itself or something fixed
    speeds: Array  # (simulation, degree of freedom): the highest during the last action

    def __init__(self, rig: Rig, count: int, camera: SceneCamera | None, physics: Physics) -> None:
        self._rig, self._camera, self._physics, model = rig, camera, physics, rig.model
        self.batch = GuardedBatch(model, count, nthread=1, persistent=remembering(model))
        self._sensed = self.batch
        if physics.noise[1]:  # it is put where the sensors say that the scene is
            bare = copy.copy(model)
            bare.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONSTRAINT)
            self._sensed = GuardedBatch(bare, count, nthread=1, persistent=remembering(bare))
        # A field is filled only by calls made after it is bound.
        for batch in (self.batch, self._sensed):
            for field in (*rig.senses.aim.fields, *(camera.FIELDS if camera else ["site_xpos"])):
                batch.bind(field)

    def reset(self, pairs: Pairs, seed: int) -> View:
        rig, physics, count = self._rig, self._physics, len(pairs)
        clocks = stream(seed, "scenery").integers(2**31, size=(count, 2))
        self._rng = rng = stream(seed, "physics")
        vary(self.batch, rig.model, physics, rng)
        self._place([self._posed(goal) for goal in pairs.goal], clocks[:, 1])
        self.goal = self._achieved(self.batch)
        self._desired = self._pictures() if self._camera else self.goal.astype(np.float32)
        states, holding = zip(*map(rig.starts.whole, pairs.start), strict=True)
        self._holding = np.array(holding)
        self._place(states, clocks[:, 0])
        self._controls, self.touched = self.batch.ctrl.copy(), np.zeros(count, bool)
        late = np.round(rng.uniform(*physics.delay, count) / rig.model.opt.timestep).astype(int)
        self._delay = Delay(self._controls, late, rig.action_repeat)
        self._noise = rng.uniform(*physics.noise, (count, 1))
        self.speeds = np.abs(self.batch.qvel)
        return self._view()

    def desired(self) -> Array:
        return self._desired.copy()

    def step(self, actions: Array) -> View:
        rig, batch = self._rig, self.batch
        self._controls = rig.motors.gearing.controls(actions, self._controls, self._sensed.qpos)
        arriving = self._delay.arriving(self._controls)
        self.speeds = np.zeros_like(self.speeds)
        # An episode that a contact has ended is left as it is, which saves most of the work.
        if len(going := np.flatnonzero(~(self.touched & rig.avoid_contact))):
            record = batch.rollout(rig.action_repeat, arriving[going], record=_RECORDED, ids=going)
            batch.forward(going, stage=_POSITIONS)
            first = rig.model.nsensordata - len(rig.contact_weights)
            self.touched[going] |= (record["sensordata"][..., first:] @ rig.contact_weights).any(
                axis=1
            )
            self.speeds[going] = np.abs(record["qvel"]).max(axis=1)
        self._moments = self._moments + 1
        return self._view()

    def holding(self) -> Array:
        return self._rig.motors.gearing.actions(self._holding, self._controls)

    def errors(self) -> tuple[Array, Array]:
        """From the goal, in metres and in radians."""
        return self._rig.senses.aim.errors(self._achieved(self.batch), self.goal)

    def close(self) -> None:
        """A batch is freed with its last reference."""

    def _posed(self, pose: Array) -> Array:
        self._rig.puppet.put(pose)
        return self._rig.puppet.state(WHOLE)

    def _place(self, states: Sequence[Array], moments: Array) -> None:
        batch, self._moments = self.batch, moments
        batch.reset(stage=mujoco.mjtStage.mjSTAGE_NONE)
        batch.state[:] = states
        batch.forward(stage=_POSITIONS)

    def _achieved(self, batch: Batch) -> Array:
        aim = self._rig.senses.aim
        return np.hstack(aim.parts(*(batch.bind(field)[:, aim.row] for field in aim.fields)))

    def _view(self) -> View:
        aim, true = self._rig.senses.aim, self._achieved(self.batch)
        if self._camera is None:
            observation = self._joints()
            achieved = observation[:, : true.shape[1]].copy()
        else:
            observation = achieved = self._pictures()
        distance, angle = aim.errors(true, self.goal)
        failed = self.touched & self._rig.avoid_contact
        return View(
            observation,
            achieved,
            state=true[:, :3],
            error=distance,
            terminated=failed,
            unstable=diverged(self.batch),
            success=aim.reached(distance, angle) & ~failed,
        )

    def _pictures(self) -> Array:
        assert self._camera is not None
        return self._camera.pictures(self.batch, self._moments)

    def _joints(self) -> Array:
        rig, sensed, model = self._rig, self._sensed, self._rig.model
        if sensed is not self.batch:
            sensed.state[:] = self.batch.state
            simple = model.jnt_type >= int(mujoco.mjtJoint.mjJNT_SLIDE)
            noise = self._noise * self._rng.normal(size=(2, len(self._noise), simple.sum()))
            sensed.qpos[:, model.jnt_qposadr[simple]] += noise[0]
            sensed.qvel[:, model.jnt_dofadr[simple]] += noise[1] / rig.period
            sensed.forward(stage=_POSITIONS)
        state = {field: getattr(sensed, field) for field in ("qpos", "qvel", "act")}
        state |= {"achieved": self._achieved(sensed), "ctrl": self._controls}
        state["sites"] = [sensed.site_xpos[:, site] for site in rig.senses.sites]
        seen: Array = rig.senses.observe(np, state).astype(np.float32)
        return seen
