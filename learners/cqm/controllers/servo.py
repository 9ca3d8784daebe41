"""`servo`: an arm goes straight to a pose that fulfils the goal. docs/methods/arms.md describes it.

Poses are counted in strides, so that an action is a change of pose. Where goals are whole
observations, as latents are, an observation is such a pose.
"""

from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, normalize, softplus

from farreach.core.batches import Field, Request
from farreach.core.policy import Behaviour
from farreach.core.task import Array, TaskSpec
from farreach.learners.arms.homing import GAIN, coasting, no_faster, paced
from farreach.learners.arms.models import Hazard, Kinematics
from farreach.learners.base.agent import tensor
from farreach.learners.base.group import Group
from farreach.learners.base.method import Batches, Context
from farreach.learners.base.noise import correlated_noise
from farreach.learners.base.optimiser import Optimiser
from farreach.learners.cqm.config import CQMConfig
from farreach.learners.cqm.controller import ControllerTrainer, Cost, Losses, Pairs
from farreach.learners.cqm.goal_space import TRAP_DELAY, GoalSpaceController
from farreach.learners.networks.features import FourierFeatures

_KEPT, _FRESH = 2048, 8  # poses of replay, and how many of them an update replaces
_SEEDS = 16
_SAMPLES = 12  # along a path
_MISS_COST, _HAZARD_COST, _SEED_TRAVEL = 100.0, 10.0, 0.1
_CEILING, _APPROACH = -2.0, 0.15  # log odds, and the share of the room below them used in a step
_NUDGE = 0.1  # strides
_ARRIVED = 3.0  # strides from a pose that is explored, at which the next is drawn
_WAYPOINTS = 4
_MOVE = 3.0  # steps
_PAIR_DISCOUNT = 0.85
_SEARCHED = 32  # batches, in which an update looks for contacts
_DEPTH = 0.04  # of the travel: how far beyond a contact the arm is taken to be blocked too
_MARGIN = 0.015  # likewise to every side, or the few contacts would be learned by heart
_CAUTION = 5.0  # the further weight of a contact, since they are few
_MEMORY = 0.02  # the share of a batch in running means
_FIELDS: tuple[Field, ...] = (
    *("observation", "action", "next_observation", "terminated"),
    *("achieved", "future_achieved", "future_steps"),
)


class Servo(GoalSpaceController):
    priority = 4
    rests = True
    move_steps = _MOVE
    joints: Tensor  # places in an observation, as are `targets`
    targets: Tensor
    strides: Tensor
    limits: Tensor
    shares: Tensor  # of a path, at which its hazard is taken
    poses: Tensor  # that the arm has had, with the goals that they fulfil in `ends`
    ends: Tensor
    lag: Tensor  # in steps, by which each joint follows its target
    blur: Tensor  # by how much a pose is seen amiss

    def __init__(self, config: CQMConfig, spec: TaskSpec) -> None:
        super().__init__(config, spec)
        assert spec.servos is not None
        self.servos = servos = spec.servos
        self.posed, size = spec.goal_shape is None, spec.action_size
        strides = torch.tensor(servos.strides)
        limits = torch.tensor([servos.low, servos.high]) / strides
        for name, value in {"strides": strides, "limits": limits}.items():
            self.register_buffer(name, value, persistent=False)
        for name in ("joints", "targets"):
            self.register_buffer(name, torch.tensor(getattr(servos, name)), persistent=False)
        self.register_buffer("shares", torch.linspace(1 / _SAMPLES, 1, _SAMPLES), persistent=False)
        self.subgoal_distance = _MOVE * (1 if self.posed else servos.sweep)
        self.kinematics = None if self.posed else Kinematics(servos, self.size)
        self.hazard = Hazard(servos) if spec.fails and not self.posed else None
        self.register_buffer("poses", torch.zeros(_KEPT, size))
        self.register_buffer("ends", torch.zeros(_KEPT, self.size))
        self.register_buffer("lag", torch.zeros(size))
        self.register_buffer("blur", torch.zeros(size))

    @classmethod
    def objection(cls, spec: TaskSpec) -> str | None:
        return None if spec.servos and not spec.pixels else "an arm with position servos"

    @classmethod
    def keys(cls, spec: TaskSpec) -> set[str]:
        return {"ground_weight", "noise_correlation", *(["jerk_cost"] if spec.goal_shape else [])}

    def trainer(self, context: Context) -> "ServoTrainer":
        return ServoTrainer(self, context)

    def pose(self, observations: Tensor) -> Tensor:
        return observations if self.posed else observations[:, self.joints] / self.strides

    def odds(self, poses: Tensor) -> Tensor:
        """The log odds of a contact."""
        assert self.hazard is not None
        assert self.kinematics is not None
        with torch.no_grad():
            points = self.kinematics(poses * self.strides)[..., :3]
        odds: Tensor = self.hazard(poses * self.strides, points)
        return odds

    def act(self, states: Tensor, goals: Tensor, cost: Cost) -> Tensor:
        here = self.pose(states)
        if self.posed:
            left = goals - here
            return no_faster(GAIN * left.sign() * (left.abs() - self.blur).relu())
        motion = coasting(self.servos, states)
        resting = here + self.lag * motion
        ends, misses = self._fulfilling(states, resting, goals)
        ways = ends - resting[:, None]
        costs = ways.norm(dim=2) + _MISS_COST * misses + _HAZARD_COST * self._hazards(resting, ways)
        way = ways.gather(1, costs.argmin(dim=1)[:, None, None].expand_as(ways[:, :1]))[:, 0]
        wanted, jerk = paced(way, self.lag.amax(dim=0)), self.config.jerk_cost
        wanted = self._skirting(resting, resting + way, wanted)
        return ((wanted + jerk * motion) / (1 + jerk)).clamp(-1, 1)

    def explore(self, goals: Tensor, cost: Cost, rng: np.random.Generator) -> Behaviour:
        """From one random pose to the next, whatever the goal, to meet every contact."""
        shape, correlation = (len(goals), self.spec.action_size), self.config.noise_correlation
        noise = correlated_noise(shape, 0.5 if correlation is None else correlation, rng)
        aims = goals.numpy() if self.posed else np.full(shape, np.nan)

        def roam(observations: Array) -> Array:
            here = self.pose(torch.tensor(observations)).numpy()
            if self.posed:  # a new encoder's latents say little
                actions: Array = 0.25 * (aims - here).clip(-1, 1) + 0.8 * next(noise)
            else:
                if (done := ~(np.abs(aims - here).max(axis=1) > _ARRIVED)).any():
                    aims[done] = self._waypoints(here[done], rng)
                farthest = np.abs(aims - here).max(axis=1, keepdims=True).clip(min=1)
                actions = (aims - here) / farthest + 0.2 * next(noise)
            return actions.clip(-1, 1).astype(np.float32)

        return roam

    def _waypoints(self, starts: Array, rng: np.random.Generator) -> Array:
        """Of a few, those whose ways are most in doubt: neither known to be clear nor blocked."""
        low, high = self.limits.numpy()
        # More often near the ends of the travel, which the ways between poses seldom pass.
        poses: Array = low + (high - low) * rng.beta(0.5, 0.5, (len(starts), _WAYPOINTS, len(low)))
        if self.hazard is None:
            return poses[:, 0]
        ways = tensor(poses - starts[:, None])
        odds = self.odds(tensor(starts)[:, None, None] + self.shares[:, None] * ways[:, :, None])
        chosen: Array = poses[range(len(starts)), odds.amax(dim=2).abs().argmin(dim=1).numpy()]
        return chosen

    def _fulfilling(self, states: Tensor, resting: Tensor, goals: Tensor) -> tuple[Tensor, Tensor]:
        """Poses as (batch, choice, joint), and by how many full steps each misses the goal."""
        kinematics = self.kinematics
        assert kinematics is not None
        apart = _distances(goals * kinematics.weights, self.ends * kinematics.weights)
        apart = apart + _SEED_TRAVEL * _distances(resting, self.poses)
        seeds = self.poses[apart.topk(_SEEDS, dim=1, largest=False).indices]
        return kinematics.fulfilling(states, goals, torch.cat([resting[:, None], seeds], dim=1))

    def _skirting(self, here: Tensor, end: Tensor, actions: Tensor) -> Tensor:
        """The nearest actions under which the hazard rises ever more slowly towards a ceiling."""
        if self.hazard is None:
            return actions
        nudged = (
            here[:, None] + _NUDGE * torch.eye(self.spec.action_size + 1, device=here.device)[:, 1:]
        )
        odds = self.odds(torch.cat([nudged, end[:, None]], dim=1))
        now, slopes = odds[:, :1], (odds[:, 1:-1] - odds[:, :1]) / _NUDGE
        room = _APPROACH * ((odds[:, -1:] + 0.5).clamp(min=_CEILING) - now)
        excess = ((slopes * actions).sum(dim=1, keepdim=True) - room).relu()
        return no_faster(
            actions - excess * slopes / (slopes.square().sum(dim=1, keepdim=True) + 1e-3)
        )

    def _hazards(self, starts: Tensor, ways: Tensor) -> Tensor | float:
        if self.hazard is None:
            return 0.0
        shares = self.shares[:, None]
        along: Tensor = softplus(
            self.odds(starts[:, None, None] + shares * ways[:, :, None]) - _CEILING
        )
        hazards: Tensor = along.mean(dim=2) * ways.norm(dim=2)
        return hazards


def _distances(rows: Tensor, others: Tensor) -> Tensor:
    squares = rows.square().sum(dim=1, keepdim=True) + others.square().sum(dim=1)
    return (squares - 2 * rows @ others.T).relu().sqrt()


class ServoTrainer(ControllerTrainer):
    def __init__(self, controller: Servo, context: Context) -> None:
        super().__init__()
        self._controller, self._config, self._context = (controller,), controller.config, context
        self.trap_delay = TRAP_DELAY * context.updates
        rate, models = self._config.learning_rate, [*controller.parameters()]
        self.optimiser = Optimiser(models, rate, context.group, context.updates) if models else None

    def calibration_requests(self) -> dict[str, Request]:
        size = self._config.batch_size
        return {"steps": Request(size * -(-_KEPT // size), _FIELDS)}

    def calibrate(self, batches: Batches, features: FourierFeatures) -> None:
        (controller,), steps = self._controller, batches["steps"]
        self._remember(steps, _KEPT, 1.0)
        features.calibrate(controller.ends, controller.ends + controller.subgoal_distance, Group())

    def requests(self) -> dict[str, Request]:
        size, discount = self._config.batch_size, self._config.pair_discount or _PAIR_DISCOUNT
        requests = {"steps": Request(size, _FIELDS, discount=discount)}
        if self._controller[0].hazard:
            requests["contacts"] = Request(_SEARCHED * size, _FIELDS[1:4])
        return requests

    def update(self, batches: Batches, learn_distance: Callable[[Pairs], Losses]) -> Losses:
        (controller,), steps, own = self._controller, batches["steps"], {}
        poses = controller.pose(steps["observation"])
        if controller.kinematics:
            own["kinematics"] = controller.kinematics.loss(steps["observation"])
        if controller.hazard:
            own["hazard"] = self._hazard_loss(poses, batches["contacts"])
        if self.optimiser:
            self.optimiser.minimise(torch.stack([*own.values()]).sum())
        self._remember(steps, _FRESH, _MEMORY)
        later = steps["future_achieved"], steps["future_steps"]
        losses = learn_distance(controller.pairs(steps["achieved"], *later, self._context))
        return losses | {name: loss.detach() for name, loss in own.items()}

    def _hazard_loss(self, free: Tensor, steps: Mapping[str, Tensor]) -> Tensor:
        """Contacts show only an obstacle's surface, so poses around them count too."""
        (controller,), touched = self._controller, steps["terminated"].float()
        rows = touched.argsort(descending=True, stable=True)[: len(free)]
        onward = (
            normalize(steps["action"][rows], dim=1)
            * self._context.normal(touched[rows, None]).abs()
        )
        around = _DEPTH * onward + _MARGIN * self._context.normal(onward)
        depths = (controller.limits[1] - controller.limits[0]) * around
        blocked = controller.pose(steps["next_observation"][rows]) + depths
        labels = torch.cat([torch.zeros_like(free[:, 0]), touched[rows]])
        return binary_cross_entropy_with_logits(
            controller.odds(torch.cat([free, blocked])), labels, 1 + _CAUTION * labels
        )

    def _remember(self, steps: Mapping[str, Tensor], count: int, share: float) -> None:
        (controller,), group, seen = self._controller, self._context.group, steps["observation"]
        poses = controller.pose(seen)
        for kept, new in ((controller.poses, poses), (controller.ends, steps["achieved"])):
            kept.copy_(torch.cat([kept[count:], group.gather(new)[:count]]))
        if controller.posed:
            amiss = steps["next_observation"] - seen - steps["action"]
            controller.blur.lerp_(group.mean(amiss.abs().mean(dim=0)) / 2, share)
            return
        motion = coasting(controller.servos, seen)
        leads = seen[:, controller.targets] / controller.strides - poses
        moments = group.mean(torch.stack([leads * motion, motion.square()]).mean(dim=1))
        controller.lag.lerp_((moments[0] / moments[1].clamp(min=1e-6)).relu(), share)


CONTROLLER = Servo
