"""`sac`'s policy for an arm: the actor brings it near, and learned kinematics bring it to rest."""

import torch
from torch import Tensor

from farreach.core.task import TaskSpec
from farreach.learners.arms.homing import coasting, paced
from farreach.learners.arms.models import Kinematics
from farreach.learners.networks.standardiser import Standardiser
from farreach.learners.sac.agent import SoftAgent, SoftControlConfig

_NEAR = 8.0  # strides of any joint from a pose that fulfils the goal
_MISS = 0.2  # full steps of the tool, by which that pose may fall short
_ZOOM = 4.0  # on the goal's offset, so that a near one is not lost among the other inputs
_LAG = 0.43  # of the time in which a servo comes nine tenths of the way


class ArmAgent(SoftAgent):
    """A code is the achieved goal's, then the observation, and then waves of the joints."""

    def __init__(self, config: SoftControlConfig, spec: TaskSpec) -> None:
        assert spec.servos is not None
        assert spec.goal_shape is not None
        (seen,), (goal,) = spec.observation_shape, spec.goal_shape
        super().__init__(config, spec, seen + 3 * goal + 2 * spec.action_size)
        self.servos, self._size = spec.servos, goal
        self.observations, self.goals = Standardiser(seen), Standardiser(goal, one_spread=True)
        self.kinematics = Kinematics(spec.servos, goal)

    def calibrate(self, observations: Tensor, goals: Tensor) -> None:
        self.observations.fit(observations)
        self.goals.fit(goals, goals[:, :3].std(0).mean() + 1e-3)

    def encode(self, observations: Tensor) -> Tensor:
        achieved = self.encode_goal(observations[:, : self._size])
        waves = self.kinematics.waves(observations[:, self.kinematics.places])
        return torch.cat([achieved, self.observations(observations), *waves], dim=1)

    def encode_goal(self, goals: Tensor) -> Tensor:
        return self.goals.forward(goals)

    def features(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        offsets = _ZOOM * (goal_codes - codes[:, : self._size])
        offsets = 2 * offsets / (1 + offsets.norm(dim=1, keepdim=True))
        return torch.cat([codes, goal_codes, offsets], dim=1)

    def steer(self, observations: Tensor, goals: Tensor) -> Tensor:
        kinematics, lag = self.kinematics, _LAG * self.servos.settling
        here = observations[:, kinematics.places] / kinematics.strides
        resting = here + lag * coasting(self.servos, observations)
        ends, misses = kinematics.fulfilling(observations, goals, resting[:, None])
        way = ends[:, 0] - resting
        near = (way.abs().amax(dim=1, keepdim=True) < _NEAR) & (misses < _MISS)
        return paced(way, lag).where(near, super().steer(observations, goals))
