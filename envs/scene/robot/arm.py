"""How far and how fast an arm's servos may go, measured on the scene's own physics."""

import copy
import math
from collections.abc import Mapping, Sequence

import mujoco
import numpy as np

from farreach.core.errors import InputError
from farreach.core.task import Array
from farreach.envs.divergence import GuardedBatch, remembering
from farreach.envs.scene.actuators import Actuator
from farreach.envs.scene.config import JointLimit, SceneConfig
from farreach.envs.scene.names import find, label
from farreach.envs.scene.puppet import Puppet

HINGE_SPEED, SLIDE_SPEED = 3.0, 0.5  # rad/s and m/s
_PERIOD = 0.05  # s
_TURN, _PICTURED_TURN = math.pi, math.pi / 3  # a hinge's travel to either side of its home
_PICTURED_STRIDES = 6  # at least, across the travel
_HEADROOM = 0.8  # of a speed limit, for the poses and the physics that the trials miss
_TRIALS, _ROUNDS = 16, 6
_REST, _TRIAL, _SWING = 1.0, 1.5, 0.4  # s: before a trial, of it, and between its reversals
_NUDGE = 0.02  # radians or metres
_SLACK, _DELAY = 1.5, 0.15  # a target may lead by this much of the trials' most, and by these s


class Arm:
    """Arrays have an entry for each servo, in its joint's radians or metres."""

    def __init__(
        self,
        model: mujoco.MjModel,
        puppet: Puppet,
        rest: Array,
        servos: Sequence[Actuator],
        limits: Mapping[int, JointLimit],
        config: SceneConfig,
    ) -> None:
        self._model, self.servos = model, servos
        self.joints = np.array([servo.joint for servo in servos])
        self.qpos, self.dofs = model.jnt_qposadr[self.joints], model.jnt_dofadr[self.joints]
        self.ctrl = np.array([servo.ctrl[0] for servo in servos])
        self.hinges: Array = model.jnt_type[self.joints] == mujoco.mjtJoint.mjJNT_HINGE
        # A servo's control is `slopes` times its joint's position, plus `offsets`.
        self.slopes = np.array([servo.slope * servo.gear for servo in servos])
        self.offsets = np.array([servo.offset for servo in servos])
        own = [limits.get(joint, JointLimit()) for joint in self.joints.tolist()]
        for joint in limits.keys() - {*self.joints.tolist()}:
            raise InputError(
                f"task.limits: the {label(model, 'joint', joint)} stays still. Leave it out."
            )
        self.low, self.high = np.array(
            [self._travel(at, rest, limit, config) for at, limit in enumerate(own)]
        ).T
        trials = _Trials(model, puppet, rest, self)
        settling, pictured = trials.settling(), config.observation == "pixels"
        chosen = config.action_scale != 1
        usual = max(settling, _PERIOD) if pictured else _PERIOD
        self.action_repeat = config.action_repeat or (
            SceneConfig.REPEAT if chosen else max(1, round(usual / model.opt.timestep))
        )
        self.period = self.action_repeat * model.opt.timestep
        self.settling: float = settling / self.period
        top = config.max_speed or np.where(self.hinges, HINGE_SPEED, SLIDE_SPEED)
        speeds = np.array([limit.speed or np.nan for limit in own])
        self.speeds: Array = np.where(np.isnan(speeds), np.inf if chosen else top, speeds)
        wanted = _HEADROOM * self.speeds * self.period
        if chosen:
            spans = [np.ptp(servo.ranges(model)[0]) for servo in servos] / np.abs(self.slopes)
            wanted = np.minimum(wanted, config.action_scale * spans / 2)
        elif pictured:
            wanted = np.minimum(wanted, (self.high - self.low) / _PICTURED_STRIDES)
        strides, leads, self._excess = trials.within(wanted, self.speeds, self.action_repeat)
        self.leads: Array = _rounded(_SLACK * leads + _DELAY * strides / self.period)
        self.strides: Array = strides * [limit.scale for limit in own]
        self.sweep = float(_rounded(trials.sweep(self.strides)))

    @property
    def episode_steps(self) -> int:
        """Enough to cross the travel of every joint, and to come to rest."""
        return math.ceil(
            float(((self.high - self.low) / self.strides).max()) + 2 * self.settling + 6
        )

    def require_limited(self) -> None:
        if (self._excess > 1).any():
            at = self._excess.argmax()
            raise InputError(
                f"The {label(self._model, 'joint', self.joints[at])} passes its speed limit of "
                f"{self.speeds[at]:g} however slowly its target moves, so its servo is too weak or "
                "too little damped. Mend that, raise task.max_speed, or set task.arm=false."
            )

    def _travel(self, at: int, rest: Array, limit: JointLimit, config: SceneConfig) -> Array:
        model, servo, joint = self._model, self.servos[at], self.joints[at]
        about = f"task.limits: the {label(model, 'joint', joint)}"
        aimed = servo.ranges(model, endless=True)[0]
        possible: Array = np.sort((aimed - self.offsets[at]) / self.slopes[at])
        possible = possible.clip(*model.jnt_range[joint]) if model.jnt_limited[joint] else possible
        home = rest[self.qpos[at]]
        used = [
            float(np.ravel(end)[0])
            for key, ranges in (("task.starts", config.starts), ("task.goals", config.goals))
            for each in ranges
            if find(model, "joint", each.joint, key) == joint
            for end in (each.low, each.high)
        ]
        if limit.travel:
            low, high = limit.travel
            if not all(low <= place <= high for place in (home, *used)):
                raise InputError(
                    f"{about} has starts or goals outside its travel. Widen the travel, or change "
                    "task.keyframe, task.starts and task.goals."
                )
            return np.array(limit.travel).clip(possible[0], possible[1])
        turn = _TURN if config.observation == "state" else _PICTURED_TURN
        if not self.hinges[at] or np.ptp(possible) <= 2 * turn + 1e-3:
            if not np.isfinite(possible).all():
                raise InputError(f"{about} has no range. Give it a travel.")
            return possible
        usual = [home - turn, home + turn, *used]
        return np.array([min(usual), max(usual)]).clip(possible[0], possible[1])


class _Trials:
    """The arm alone, with no contacts, in poses that depend on nothing but the scene."""

    def __init__(self, model: mujoco.MjModel, puppet: Puppet, rest: Array, arm: Arm) -> None:
        self._arm, self._puppet, self._step = arm, puppet, model.opt.timestep
        free = copy.copy(model)
        free.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
        self._batch = batch = GuardedBatch(free, _TRIALS, nthread=1, persistent=remembering(free))
        # About home, and within what the file allows, whatever the keys make of the travel.
        home, spread = rest[arm.qpos], np.where(arm.hinges, _TURN, 0)
        ends = model.jnt_range[arm.joints].T
        self._ends = np.where(model.jnt_limited[arm.joints], ends, [[-np.inf], [np.inf]])
        drawn = np.random.default_rng(0).uniform(home - spread, home + spread, (_TRIALS, len(home)))
        self._poses = np.tile(rest, (_TRIALS, 1))
        self._poses[:, arm.qpos] = self._aims = self._kept(drawn)
        batch.qpos[:] = self._poses[:, : model.nq]
        self._play(self._aims, round(_REST / self._step))
        self._rested = batch.state.copy()

    def settling(self) -> float:
        """In seconds, for the slowest joint of the usual pose."""
        before = self._batch.qpos[:, self._arm.qpos].copy()
        places = self._play(self._aims + _NUDGE, round(_REST / self._step))[0]
        left = np.abs(places - places[:, -1:]) > 0.1 * np.abs(places[:, -1] - before)[:, None]
        times = (left * np.arange(left.shape[1])[:, None]).max(axis=1) + 1
        return float(_rounded(self._step * np.median(times, axis=0).max()))

    def within(self, strides: Array, speeds: Array, repeat: int) -> tuple[Array, Array, Array]:
        """The longest strides up to these that keep to the speeds, how far targets then lead their
        joints, and the share of each speed that is then reached."""
        for turn in range(_ROUNDS):
            peaks, leads = self._shaken(strides := _rounded(strides), repeat)
            over = np.maximum(peaks / (_HEADROOM * speeds), 1)
            if over.max() < 1.05 or turn == _ROUNDS - 1:
                break
            # A light joint is also thrown about by the others.
            strides = strides / np.minimum(over if turn < 2 else over.max(), 4)
        return strides, leads, peaks / speeds

    def sweep(self, strides: Array) -> Array:
        lengths = []
        for pose in self._poses:
            self._puppet.place(pose)
            moves = self._puppet.point_jacobian()[:, self._arm.dofs] * strides
            lengths.append(np.linalg.norm(moves))
        mean: Array = np.mean(lengths, axis=0)
        return mean

    def _shaken(self, strides: Array, repeat: int) -> tuple[Array, Array]:
        rng, aims, period = np.random.default_rng(0), self._aims, repeat * self._step
        self._batch.state[:] = self._rested
        ways, peaks, leads = rng.choice([-1, 1], aims.shape), 0 * strides, 0 * strides
        for _ in range(max(4, math.ceil(_TRIAL / period))):
            ways = np.where(rng.random(aims.shape) < min(period / _SWING, 0.5), -ways, ways)
            aims = self._kept(aims + ways * strides)
            before = self._batch.qpos[:, self._arm.qpos]
            leads = np.maximum(leads, np.abs(aims - before).max(axis=0))
            peaks = np.maximum(peaks, np.abs(self._play(aims, repeat)[1]).max(axis=(0, 1)))
        return peaks, leads

    def _kept(self, aims: Array) -> Array:
        kept: Array = aims.clip(self._ends[0] + _NUDGE, self._ends[1] - 2 * _NUDGE)
        return kept

    def _play(self, aims: Array, steps: int) -> tuple[Array, Array]:
        """The joints' positions and speeds, as (trial, step, joint)."""
        arm = self._arm
        self._batch.ctrl[:, arm.ctrl] = arm.slopes * aims + arm.offsets
        record = self._batch.rollout(steps, record=("qpos", "qvel"))
        return record["qpos"][..., arm.qpos], record["qvel"][..., arm.dofs]


def _rounded(values: Array | float) -> Array:
    """To two digits, so that machines whose physics differs in the last bits agree."""
    rounded: Array = np.vectorize(lambda value: float(f"{value:.2g}"))(values)
    return rounded
