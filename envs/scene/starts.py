"""Makes a whole state of a start's pose: all that MuJoCo needs to go on from it."""

import mujoco
import numpy as np

from farreach.core.task import Array
from farreach.envs.scene.motors import Motors
from farreach.envs.scene.puppet import WHOLE, Puppet
from farreach.envs.scene.statics import Statics


class Starts:
    """Controls and activations that a keyframe gives move along with the pose. Others hold it."""

    def __init__(self, puppet: Puppet, motors: Motors, statics: Statics, rest: Array) -> None:
        self._puppet, self._motors, self._statics = puppet, motors, statics
        model, data = puppet.model, puppet.data
        puppet.put(rest)
        written = np.concatenate([data.ctrl, data.act])
        mujoco.mj_resetCtrl(model, data)
        # MuJoCo fills in what a keyframe leaves out, so that cannot be told from zeros.
        said = (written[: model.nu] != data.ctrl).any(), written[model.nu :].any()
        self._given = np.repeat(said, (model.nu, model.na))
        self._written = written * self._given
        self._at_rest = self._holding(rest)

    def whole(self, pose: Array) -> tuple[Array, Array]:
        """The state, and the controls that hold it."""
        puppet, model, data = self._puppet, self._puppet.model, self._puppet.data
        holding = self._holding(pose)
        drive = np.where(self._given, self._written + (holding - self._at_rest), holding)
        drive = drive.clip(*self._motors.limits.T)
        puppet.put(pose)
        data.ctrl, data.act = drive[: model.nu], drive[model.nu :]
        for each in self._motors.actuators:
            # A delayed actuator has had these controls for as long as it remembers.
            if (count := model.actuator_history[each.index, 0]) and len(each.ctrl):
                times = data.time - model.opt.timestep * np.arange(count, 0, -1)
                past = np.tile(drive[each.ctrl], (count, 1))
                mujoco.mj_initCtrlHistory(model, data, each.index, times, past)
        return puppet.state(WHOLE), holding[: model.nu]

    def _holding(self, pose: Array) -> Array:
        slack = self._statics.slack(pose, self._written)
        return self._statics.hold(pose, slack, self._motors.limits).drive
