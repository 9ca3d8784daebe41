"""A user's robot, many times over."""

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from farreach.core.task import Array, Pairs, View
from farreach.envs.divergence import GuardedBatch, diverged
from farreach.envs.legs.robot import Robot
from farreach.envs.legs.standing import LOWEST, UPRIGHT, hold
from farreach.envs.legs.stride import FOLLOWING

_JOINT_NOISE = 0.1  # of a full action, at a reset
_DROP = 0.03  # of the hips' height, so that no foot begins in the floor


class LegsSimulation:
    """One that falls or diverges is stepped no more. docs/how-to/legs.md lists what it observes."""

    def __init__(self, robot: Robot, count: int) -> None:
        anatomy, self._robot = robot.anatomy, robot
        model = anatomy.model
        self.batch = GuardedBatch(model, nsim=count, nthread=1)
        self._pose: Array = self.batch.bind("qpos")
        self._velocity: Array = self.batch.bind("qvel")
        self._controls: Array = self.batch.bind("ctrl")
        self._limits, self._upright = anatomy.limits(), robot.upright
        self._places, self._dofs = (
            each[anatomy.joints] for each in (model.jnt_qposadr, model.jnt_dofadr)
        )
        # `hold` is affine, and a product is quicker than its loop.
        self._idle = hold(anatomy, np.zeros(len(anatomy.drives)))
        self._wiring = hold(anatomy, np.eye(len(anatomy.drives))) - self._idle
        self._goals = np.zeros((count, 2))
        self._actions = np.zeros((count, len(robot.body.last_action)))
        self._following = np.repeat([1, FOLLOWING], [len(robot.scales), robot.stride.commands])
        self._fallen, self._unstable, self._resting = np.zeros((3, count), bool)
        self._clock = 0

    def reset(self, pairs: Pairs, seed: int) -> View:
        robot, anatomy, model = self._robot, self._robot.anatomy, self._robot.anatomy.model
        self.batch.reset(stage=mujoco.mjtStage.mjSTAGE_NONE)
        # A stream each, so that an episode starts alike however many run beside it.
        joints, bearings = np.random.default_rng(seed).spawn(2)
        noise = _JOINT_NOISE * robot.scales * joints.uniform(-1, 1, (len(pairs), len(robot.scales)))
        targets = (robot.stance.targets + noise).clip(*self._limits)
        yaws = Rotation.from_rotvec(bearings.uniform(-np.pi, np.pi, (len(pairs), 1)) * (0, 0, 1))
        self._pose[:] = robot.stance.qpos
        self._pose[:, model.jnt_qposadr[anatomy.driven]] = targets
        self._pose[:, anatomy.base_pose[:2]] = pairs.start
        self._pose[:, anatomy.base_pose[2]] += _DROP * robot.stance.height
        self._pose[:, anatomy.base_pose[3:]] = (yaws * self._upright).as_quat(scalar_first=True)
        if model.na:
            self.batch.bind("act")[:] = hold(anatomy, targets)[:, model.nu :]
        self._goals[:], self._actions[:], self._clock = pairs.goal, 0, 0
        self._fallen[:] = self._unstable[:] = self._resting[:] = False
        return self._view()

    def desired(self) -> Array:
        return self._goals.astype(np.float32)

    def step(self, actions: Array) -> View:
        robot, over = self._robot, self._fallen | self._unstable | self._resting
        self._unstable |= np.isnan(actions).any(axis=1) & ~over
        (moving,) = (~(over | self._unstable)).nonzero()
        self._actions[moving] += self._following * (actions.clip(-1, 1) - self._actions)[moving]
        own, commands = np.split(self._actions, [len(robot.scales)], axis=1)
        targets = robot.stance.targets + robot.scales * own
        targets += robot.stride.offsets(self._clock, commands)
        drive = targets.clip(*self._limits) @ self._wiring + self._idle
        self._controls[:] = drive[:, : self._controls.shape[1]]
        self.batch.step(moving, nstep=robot.substeps)
        self._unstable |= diverged(self.batch)
        self._clock += 1
        return self._view()

    def rest(self, ended: Array) -> None:
        self._resting |= ended

    def close(self) -> None:
        """There is nothing to release."""

    def _view(self) -> View:
        robot, anatomy, stance = self._robot, self._robot.anatomy, self._robot.stance
        base, speeds = self._pose[:, anatomy.base_pose], self._velocity[:, anatomy.base_speeds]
        height = base[:, 2] - stance.qpos[anatomy.base_pose[2]] + stance.height
        # MuJoCo resets a simulation that diverges, but only at its next step.
        self._unstable |= ~np.isfinite(self._pose.sum(axis=1) + self._velocity.sum(axis=1))
        base[self._unstable] = stance.qpos[anatomy.base_pose]
        turned = Rotation.from_quat(base[:, 3:], scalar_first=True) * self._upright.inv()
        quaternion = turned.as_quat(scalar_first=True)
        level = 1 - 2 * (quaternion[:, 1:3] ** 2).sum(axis=1)
        self._fallen |= (height < LOWEST * stance.height) | (level < UPRIGHT)
        parts = [
            *(base[:, :2], height, quaternion, (self._pose - stance.qpos)[:, self._places]),
            *(speeds[:, :3], self._upright.apply(speeds[:, 3:]), self._velocity[:, self._dofs]),
            *(self._actions, np.tile(robot.stride.clock(self._clock), (len(base), 1))),
        ]
        observation = np.column_stack(parts).astype(np.float32)
        observation[self._unstable] = np.nan_to_num(observation[self._unstable])
        return View(
            observation=observation,
            achieved=observation[:, :2].copy(),
            state=base[:, :2],
            error=np.hypot(*(base[:, :2] - self._goals).T),
            terminated=self._fallen.copy(),
            unstable=self._unstable.copy(),
        )


def poses(robot: Robot, observations: Array) -> Array:
    """The `qpos` behind each observation."""
    anatomy, stance = robot.anatomy, robot.stance
    qpos = np.tile(stance.qpos, (len(observations), 1))
    turned = Rotation.from_quat(observations[:, 3:7], scalar_first=True) * robot.upright
    qpos[:, anatomy.base_pose[:2]] = observations[:, :2]
    qpos[:, anatomy.base_pose[2]] += observations[:, 2] - stance.height
    qpos[:, anatomy.base_pose[3:]] = turned.as_quat(scalar_first=True)
    places = anatomy.model.jnt_qposadr[anatomy.joints]
    qpos[:, places] += observations[:, 7 : 7 + len(places)]
    return qpos
