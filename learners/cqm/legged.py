"""The low-level policy of a body with legs: it walks along a heading, knowing no place or goal."""

import math
from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor, nn

from farreach.core.interface.body import Body, Relabelling, Table
from farreach.core.task import Array, TaskSpec
from farreach.learners.networks.standardiser import Standardiser
from farreach.learners.sac.agent import SoftAgent, SoftControlConfig, Transitions, sampled

# Each cost as it is at first, and what a steadiness of 1 adds to it.
_FALL = (1.0, 1.0)  # for every step from a fall on
_TILT = (1.0, 2.0)  # of the squared angle
_BOUNCE = (0.0, 0.75)  # of the squared change of height, in paces
_LEAP = 10.0  # of the squared height beyond a rise
_RISE = 1.15  # of its usual height, above which the torso is leaping
_FACING = 0.5  # the reward for pointing along the heading, for a body that has a front
_JERK = 0.3  # the cost of an action's mean squared change
# A code holds four vectors in the plane: the heading, the velocity, the lean and the spin. Then
# come the height, the tilt, the vertical velocity and spin, and the body's senses.
_HEIGHT, _SENSES = 8, 12
_MIRRORED = (1, -1, 1, -1, 1, -1, -1, 1, 1, 1, 1, -1)  # a spin is reflected the other way


class _Relabeller(nn.Module):
    """Applies one of several tables to each row."""

    orders: Tensor
    signs: Tensor

    def __init__(self, tables: list[Table]) -> None:
        super().__init__()
        orders, signs = map(np.stack, zip(*tables, strict=True))
        self.register_buffer("orders", torch.tensor(orders), persistent=False)
        self.register_buffer("signs", torch.tensor(signs).float(), persistent=False)

    def forward(self, values: Tensor, which: Tensor) -> Tensor:
        return self.signs[which] * values.gather(1, self.orders[which])


class LeggedPolicy(SoftAgent):
    """A code is the body and its heading, without its place and its compass direction.

    A body with like sides is seen from the one that faces the heading most nearly, so what is
    learned for one holds for all. A mirror image is not folded away like that, since a body that
    walks straight on would always be at the fold: half of each batch is mirrored instead.
    """

    def __init__(self, config: SoftControlConfig, spec: TaskSpec, body: Body) -> None:
        size = _SENSES + len(body.senses)
        super().__init__(config, spec, size)
        self.body, self.standardiser = body, Standardiser(size)
        same = Relabelling(tuple(range(len(body.senses))), tuple(range(spec.action_size)))
        senses, actions = zip(*map((body.turn or same).tables, range(body.sides)), strict=True)
        places = np.array(body.senses, int)
        self._senses = _Relabeller([(places[order], signs) for order, signs in senses])
        self._actions = _Relabeller(list(actions))
        (order, signs), mirrored = (body.mirror or same).tables()
        code = np.r_[:_SENSES, _SENSES + order], np.r_[_MIRRORED, signs]
        self._mirror_codes = _Relabeller([(np.arange(size), np.ones(size)), code])
        self._mirror_actions = _Relabeller([actions[0], mirrored])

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
        actions = self.body.effort * (mean + log_std.exp() * noise).tanh()
        return self._actions.forward(actions, (self.body.sides - sides) % self.body.sides)

    def walker(self, count: int) -> Callable[[Array, Array, Array], Array]:
        """`walk` for actors, on so many rows of float32 observations, headings' angles and noise.

        A vector in the plane is a complex number here, which one product turns.
        """
        body, scales = self.body, self.standardiser
        network = self.actor.first(scales.centre.numpy(), scales.spread.numpy())
        wedge = 2 * math.pi / body.sides
        turns = np.outer(np.exp(-1j * wedge * np.arange(body.sides)), [2, 1, 2, 1])
        turns = turns.astype(np.complex64)
        in_world = [1] * (body.velocity_frame == "world") + [3] * (body.spin_frame == "world")
        # By side, where each entry of a code lies in an observation. Those at 0 are replaced.
        plain = [0, 0, *body.velocity[:2], 0, 0, *body.spin[:2]]
        plain += [body.height, 0, body.velocity[2], body.spin[2]]
        sources = np.hstack([np.tile(plain, (body.sides, 1)), self._senses.orders.numpy()])
        signs = np.hstack([np.ones((body.sides, _SENSES), np.float32), self._senses.signs.numpy()])
        back = -np.arange(body.sides)
        orders = self._actions.orders.numpy()[back]
        efforts = body.effort * self._actions.signs.numpy()[back]
        orientation, rows = np.take(body.orientation, [3, 0, 1, 2]), np.arange(count)[:, None]
        seen_rows, action_rows = self.spec.observation_shape[0] * rows, self.spec.action_size * rows

        def walk(observations: Array, bearings: Array, noise: Array) -> Array:
            # Of the quaternion (w, x, y, z), these are z + iw and x + iy.
            twist, swing = observations.take(orientation, 1).view(np.complex64).T
            yaw = 2 * np.arctan2(twist.real, twist.imag)
            ahead = bearings - yaw
            sides = np.rint(ahead / wedge).astype(int) % body.sides
            # `take` costs a third as much as an index of arrays.
            sensed = observations.take(sources.take(sides, 0) + seen_rows)
            sensed *= signs.take(sides, 0)
            planar = sensed[:, :_HEIGHT].view(np.complex64)
            planar[:, 0], planar[:, 2] = np.exp(1j * ahead), swing * twist
            for vector in in_world:
                planar[:, vector] *= np.exp(-1j * yaw)
            planar *= turns.take(sides, 0)
            sensed[:, _HEIGHT + 1] = np.abs(swing) ** 2
            own = sampled(network(sensed), noise).take(orders.take(sides, 0) + action_rows)
            actions: Array = efforts.take(sides, 0) * own
            return actions

        return walk

    def transitions(
        self, steps: Mapping[str, Tensor], headings: Tensor, steadiness: Tensor | float
    ) -> Transitions:
        """Steps as if they had been taken along `headings`, which may be any."""
        before, after = steps["observation"], steps["next_observation"]
        sensed, sides = self._sense(torch.cat([before, after]), headings.repeat(2, 1))
        rewards = self._rewards(before, after, headings, sensed[len(before) :], steadiness)
        actions = self._actions.forward(steps["action"] / self.body.effort, sides[: len(before)])
        if self.body.mirror:  # rows go by twos, since the kinds of heading alternate
            which = torch.arange(len(before), device=before.device) // 2 % 2
            sensed = self._mirror_codes.forward(sensed, which.repeat(2))
            actions = self._mirror_actions.forward(actions, which)
        codes, next_codes = self.encode(sensed).chunk(2)
        rewards = torch.where(steps["terminated"], -_FALL[0] - steadiness * _FALL[1], rewards)
        return Transitions(codes, actions, next_codes, codes[:, :0], rewards, steps["terminated"])

    def _rewards(
        self,
        before: Tensor,
        after: Tensor,
        headings: Tensor,
        sensed: Tensor,
        steadiness: Tensor | float,
    ) -> Tensor:
        """`heading · move`, in paces and with the move cut to one, less some costs.

        Falls are too rare to learn from alone, so what leads to them costs something too: tilting,
        leaping, and above all bouncing, since a body in the air cannot stop itself tumbling.
        """
        body, change = self.body, after - before
        moves = picked(change, body.position) / body.pace
        rewards: Tensor = (headings * moves).sum(dim=1) / moves.norm(dim=1).clamp(min=1)
        tilt, bounce = 4 * sensed[:, _HEIGHT + 1], (change[:, body.height] / body.pace).square()
        leap = (sensed[:, _HEIGHT] / self.standardiser.centre[_HEIGHT] - _RISE).relu().square()
        for (first, added), size in ((_TILT, tilt), (_BOUNCE, bounce)):
            rewards = rewards - (first + steadiness * added) * size
        rewards = rewards - _LEAP * leap
        if body.sides == 1:
            rewards = rewards + _FACING * sensed[:, 0] / 2
        if body.last_action:
            rewards = rewards - _JERK * picked(change, body.last_action).square().mean(dim=1)
        return rewards

    def _sense(self, observations: Tensor, headings: Tensor) -> tuple[Tensor, Tensor]:
        """The heading and the body, without place and bearing; and which side is in front."""
        body, wedge = self.body, 2 * math.pi / self.body.sides
        (w, x, y, z), velocity, spin = (
            [observations[:, at] for at in places]
            for places in (body.orientation, body.velocity, body.spin)
        )
        yaw = 2 * torch.atan2(z, w)  # the twist about the vertical, which favours no side
        steps = ((torch.atan2(headings[:, 1], headings[:, 0]) - yaw) / wedge).round()
        frames = {"body": wedge * steps, "world": yaw + wedge * steps}
        frame_of_each = ("world", body.velocity_frame, "body", body.spin_frame)
        angles = torch.stack([frames[each] for each in frame_of_each], dim=1)
        # The third is the lean of the vertical.
        along = torch.stack([2 * headings[:, 0], velocity[0], 2 * (x * z - w * y), spin[0]], dim=1)
        across = torch.stack([2 * headings[:, 1], velocity[1], 2 * (y * z + w * x), spin[1]], dim=1)
        cos, sin = angles.cos(), angles.sin()
        planar = torch.stack([cos * along + sin * across, cos * across - sin * along], dim=2)
        upright = [observations[:, body.height], x * x + y * y, velocity[2], spin[2]]
        sides = steps.long() % body.sides
        parts = [planar.flatten(1), torch.stack(upright, dim=1)]
        return torch.cat([*parts, self._senses.forward(observations, sides)], dim=1), sides


def picked(rows: Tensor, places: tuple[int, ...]) -> Tensor:
    """Those columns. Indexing by a list would copy it to the device, which no CUDA graph can."""
    return torch.stack([rows[:, at] for at in places], dim=1)
