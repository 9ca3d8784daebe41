"""Gymnasium's Ant, many times over. docs/methods/ant.md lists what differs from it."""

import math
from importlib.resources import files

import mujoco
import numpy as np
from mujoco.batch import Batch

from farreach.core.task import Array, Pairs, View
from farreach.envs.divergence import GuardedBatch, diverged

CELL = 4.0  # m, the side of a maze's cell
STEP_SECONDS = 0.05
HEIGHTS = (0.2, 1.0)  # m; a torso outside these has fallen, or leapt
SUBSTEPS = 2
_GEAR = 50.0  # N m at full action
_STANDING = np.array([0.55, 1, 0, 0, 0, 0, 1, 0, 1, 0, 1, 0, 1])  # qpos after x and y
_JOINT_NOISE, _SPEED_NOISE = 0.1, 0.1  # at a reset: rad either way, and a standard deviation


def describe() -> mujoco.MjSpec:
    spec = mujoco.MjSpec.from_string(
        (files("gymnasium") / "envs/mujoco/assets/ant.xml").read_text()
    )
    spec.option.timestep = STEP_SECONDS / SUBSTEPS
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.memory = 2**19
    for motor in spec.actuators:
        motor.gear[0] = _GEAR
    for name in ("ankle_2", "ankle_3"):  # the same hinges, counted the way the other two are
        ankle = spec.joint(name)
        ankle.axis, ankle.range = -ankle.axis, -ankle.range[::-1]
    return spec


def skeleton(model: mujoco.MjModel, poses: Array) -> tuple[Array, Array]:
    """For rows of `qpos`, the ends of each capsule as (row, capsule, end, 3), and their radii."""
    batch = Batch(model, nsim=len(poses), nthread=1)
    centres, rotations = batch.bind("geom_xpos"), batch.bind("geom_xmat")
    batch.qpos = poses
    batch.forward()
    own = np.flatnonzero(model.geom_bodyid)
    radii, halves = model.geom_size[own, :2].T  # the torso is a sphere, whose half length is 0
    reach = rotations[:, own, 2::3] * halves[:, None]
    return np.stack([centres[:, own] - reach, centres[:, own] + reach], axis=2), radii


class AntSimulation:
    """An observation is `qpos` and `qvel`. An Ant that falls or diverges is stepped no more."""

    def __init__(self, model: mujoco.MjModel, count: int) -> None:
        self.batch = GuardedBatch(model, nsim=count, nthread=1)
        self._pose: Array = self.batch.bind("qpos")
        self._velocity: Array = self.batch.bind("qvel")
        self._controls: Array = self.batch.bind("ctrl")
        self._goals = np.zeros((count, 2))
        self._fallen = np.zeros(count, dtype=bool)
        self._unstable = np.zeros(count, dtype=bool)
        self._resting = np.zeros(count, dtype=bool)

    def reset(self, pairs: Pairs, seed: int) -> View:
        self.batch.reset(stage=mujoco.mjtStage.mjSTAGE_NONE)
        # A stream each, so that an episode starts alike however many run beside it.
        joints, speeds = np.random.default_rng(seed).spawn(2)
        self._pose[:, :2], self._pose[:, 2:] = pairs.start, _STANDING
        self._pose[:, 7:] += joints.uniform(-_JOINT_NOISE, _JOINT_NOISE, self._pose[:, 7:].shape)
        self._velocity[:] = speeds.normal(0, _SPEED_NOISE, self._velocity.shape)
        self._goals[:] = pairs.goal
        self._fallen[:] = self._unstable[:] = self._resting[:] = False
        return self._view()

    def go_on(self, pairs: Pairs, seed: int, going: Array) -> View:
        pose, velocity = self._pose[going], self._velocity[going]
        self.reset(pairs, seed)
        self._pose[going], self._velocity[going] = pose, velocity
        return self._view()

    def desired(self) -> Array:
        return self._goals.astype(np.float32)

    def step(self, actions: Array) -> View:
        controls = np.minimum(np.maximum(actions, -1), 1, out=self._controls)
        if math.isnan(controls.sum()):
            self._unstable |= np.isnan(controls).any(axis=1) & ~self._fallen
        self.batch.step(~(self._fallen | self._unstable | self._resting), nstep=SUBSTEPS)
        self._unstable |= diverged(self.batch)
        height, _, x, y = self._pose[:, 2:6].T
        overturned = x * x + y * y > 0.5  # tilted past a right angle
        self._fallen |= (height < HEIGHTS[0]) | (height > HEIGHTS[1]) | overturned
        return self._view()

    def rest(self, ended: Array) -> None:
        self._resting |= ended

    def close(self) -> None:
        """There is nothing to release."""

    def _view(self) -> View:
        position = self._pose[:, :2]
        return View(
            observation=np.concatenate([self._pose, self._velocity], axis=1, dtype=np.float32),
            achieved=position.astype(np.float32),
            state=position.copy(),
            error=np.hypot(*(position - self._goals).T),
            terminated=self._fallen.copy(),
            unstable=self._unstable.copy(),
        )
