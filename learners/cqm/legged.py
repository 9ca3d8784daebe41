"""The low-level policy of a body with legs: it walks along a heading, knowing no place or goal."""

import math
from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor

from farreach.core.task import Array, TaskSpec
from farreach.learners.networks.standardiser import Standardiser
from farreach.learners.sac.agent import SoftAgent, SoftControlConfig, Transitions, sampled

_FALL = -1.0  # the reward of every step from a fall on
_HEIGHT = 8  # where the torso's height lies in a code
_RISE = 1.15  # of its usual height, above which the torso is leaping


class LeggedPolicy(SoftAgent):
    """A code is the body and its heading, as seen from the side that faces the heading most nearly.

    The legs are alike, so what is learned for one side and one compass direction holds for all.
    """

    def __init__(self, config: SoftControlConfig, spec: TaskSpec) -> None:
        (size,) = spec.observation_shape
        super().__init__(config, spec, size - 1)
        self._pose = (size + 1) // 2  # a quaternion has one more entry than a spin
        self.standardiser = Standardiser(size - 1)

    def calibrate(self, observations: Tensor) -> None:
        body = self._sense(observations, torch.ones_like(observations[:, :2]))[0][:, 2:]
        self.standardiser.centre[2:] = body.mean(dim=0)  # the heading is left as it is
        self.standardiser.spread[2:] = body.std(dim=0).clamp(min=0.1)

    def encode(self, observations: Tensor) -> Tensor:
        """Standardises what the body senses, which is all that this agent observes."""
        return self.standardiser.forward(observations)

    def walk(self, observations: Tensor, headings: Tensor, noise: Tensor | float = 0.0) -> Tensor:
        """The action; `noise` is in standard deviations of the policy's own."""
        sensed, sides = self._sense(observations, headings)
        mean, log_std = self.gaussian(self.encode(sensed))
        return self._renumber((mean + log_std.exp() * noise).tanh(), -sides)

    def walker(self) -> Callable[[Array, Array, Array], Array]:
        """`walk` for actors, on NumPy arrays of observations, the headings' angles and noise.

        A vector in the plane is a complex number here, which one product turns.
        """
        network = self.actor.first()
        centre, spread = self.standardiser.centre.numpy(), self.standardiser.spread.numpy()
        pose, legs, joints = self._pose, self.spec.legs, self.spec.action_size
        wedge = 2 * math.pi / legs
        turns = np.exp(-1j * wedge * np.arange(legs)).astype(np.complex64)
        numbers = (np.arange(joints) + np.arange(legs)[:, None] * (joints // legs)) % joints
        # By side, where each entry of a code lies in an observation. The first 8 are replaced.
        plain = np.tile([0] * _HEIGHT + [2, 0, pose + 2, pose + 5], (legs, 1))
        sources = np.hstack([plain, 7 + numbers, pose + 6 + numbers])

        def walk(observations: Array, bearings: Array, noise: Array) -> Array:
            count, size = observations.shape
            w, x, y, z = observations[:, 3:7].T
            yaw = 2 * np.arctan2(z, w)
            sides = np.rint((bearings - yaw) / wedge).astype(int) % legs
            rows = np.arange(count)[:, None]
            sensed = observations.take(sources[sides] + size * rows)
            planar = sensed[:, :_HEIGHT].view(np.complex64)
            planar[:, 0] = 2 * np.exp(1j * bearings)
            sensed[:, 2:4] = observations[:, pose : pose + 2]
            planar[:, 2] = 2 * (x + 1j * y) * (z + 1j * w)
            sensed[:, 6:8] = observations[:, pose + 3 : pose + 5]
            planar[:, :2] *= np.exp(-1j * yaw)[:, None]
            planar *= turns[sides, None]
            sensed[:, _HEIGHT + 1] = x * x + y * y
            outputs = network((sensed - centre) / spread)
            actions: Array = sampled(outputs, noise).take(numbers[-sides] + joints * rows)
            return actions

        return walk

    def transitions(self, steps: Mapping[str, Tensor], headings: Tensor) -> Transitions:
        """Steps as if they had been taken along `headings`, which may be any.

        The reward is `heading · move`, in paces and with the move cut to one. Falls are too rare to
        learn from alone, so the tilts and leaps that lead to them cost something too.
        """
        before, after = steps["observation"], steps["next_observation"]
        sensed, sides = self._sense(torch.cat([before, after]), headings.repeat(2, 1))
        codes, next_codes = self.encode(sensed).chunk(2)
        moves = (after - before)[:, :2] / self.spec.pace
        progress = (headings * moves).sum(dim=1) / moves.norm(dim=1).clamp(min=1)
        tilt = 4 * after[:, 4:6].square().sum(dim=1)  # about the squared angle
        leap = 10 * (after[:, 2] / self.standardiser.centre[_HEIGHT] - _RISE).relu().square()
        rewards = torch.where(steps["terminated"], _FALL, progress - tilt - leap)
        actions = self._renumber(steps["action"], sides[: len(before)])
        return Transitions(codes, actions, next_codes, codes[:, :0], rewards, steps["terminated"])

    def _sense(self, observations: Tensor, headings: Tensor) -> tuple[Tensor, Tensor]:
        """The heading and the body, without place and bearing; and which side is in front."""
        pose, wedge = self._pose, 2 * math.pi / self.spec.legs
        w, x, y, z = observations[:, 3:7].unbind(dim=1)
        yaw = 2 * torch.atan2(z, w)  # the twist about the vertical, which favours no side
        sides = ((torch.atan2(headings[:, 1], headings[:, 0]) - yaw) / wedge).round()
        lean = 2 * torch.stack([x * z - w * y, y * z + w * x], dim=1)  # of the vertical
        velocity, spin = observations[:, pose : pose + 3], observations[:, pose + 3 : pose + 6]
        parts = [
            _turned(torch.stack([2 * headings, velocity[:, :2]], dim=1), yaw + wedge * sides),
            _turned(torch.stack([lean, spin[:, :2]], dim=1), wedge * sides),
            torch.stack([observations[:, 2], x * x + y * y, velocity[:, 2], spin[:, 2]], dim=1),
            self._renumber(observations[:, 7:pose], sides),
            self._renumber(observations[:, pose + 6 :], sides),
        ]
        return torch.cat(parts, dim=1), sides

    def _renumber(self, joints: Tensor, sides: Tensor) -> Tensor:
        """Values by joint, counted from the leg that is `sides` further round."""
        count = joints.shape[1]
        first = sides.long()[:, None] * (count // self.spec.legs)
        return joints.gather(1, (torch.arange(count, device=joints.device) + first) % count)


def _turned(vectors: Tensor, angles: Tensor) -> Tensor:
    """(batch, count, 2) in axes that are turned by `angles`, flattened to (batch, 2 count)."""
    (x, y), cos, sin = vectors.unbind(dim=2), angles.cos()[:, None], angles.sin()[:, None]
    return torch.stack([cos * x + sin * y, cos * y - sin * x], dim=2).flatten(1)
