"""The low-level policy of `actor`: an actor-critic that brings an object to a near goal.

Its critic is the discounted number of steps that the object will spend away from the goal.
"""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields

import numpy as np
import torch
from torch import Tensor, nn

from farreach.core.task import Array
from farreach.learners.base.method import Context
from farreach.learners.base.optimiser import Optimiser
from farreach.learners.heads import mrn
from farreach.learners.networks.perceptrons import Perceptrons
from farreach.learners.networks.standardiser import Standardiser
from farreach.learners.sac.agent import SoftControlConfig

_FARTHEST = 1.5  # reaches; a longer offset is cut to this
_CLIP = 5.0  # standard deviations of an input
_ADAPTATION = 1e-3  # of the inputs' scales in an update, since the warm-up hardly moves an object
_OFFSET_SCALE = 3.0  # of an offset of one reach, as an input
_STEPS_SCALE = 5.0  # steps in a unit of the critic's network
_FOLLOWING = 12.0  # the target critic's rate, in learning rates
_EMBEDDING = 32
_EFFORT = 0.5  # steps that a squared action costs the actor
_SATURATION = 0.01  # and its square before the tanh, where gradients would vanish


@dataclass(frozen=True)
class Steps:
    senses: Tensor
    offsets: Tensor  # from the object to its goal
    actions: Tensor
    next_senses: Tensor
    next_offsets: Tensor
    missed: Tensor  # 0 if the step ends at the goal, and otherwise 1, or more
    terminated: Tensor

    def split(self, size: int) -> Iterator["Steps"]:
        columns = (getattr(self, field.name).split(size) for field in fields(self))
        return (Steps(*parts) for parts in zip(*columns, strict=True))


class Mover(nn.Module):
    reach: Tensor  # how far training goals lie, in the goals' units

    def __init__(self, senses: int, goal: int, action: int, config: SoftControlConfig) -> None:
        super().__init__()
        self.sizes = senses, goal, action
        self.standardiser = Standardiser(senses)
        self.actor = Perceptrons(1, (senses + goal, *config.hidden, action))
        self.register_buffer("reach", torch.ones(()))

    def calibrate(self, senses: Tensor, reach: Tensor) -> None:
        self.standardiser.fit(senses)
        self.reach.copy_(reach)

    def features(self, senses: Tensor, offsets: Tensor) -> Tensor:
        offsets = offsets / self.reach
        length = offsets.square().sum(dim=1, keepdim=True).sqrt()
        offsets = _OFFSET_SCALE * offsets / (length / _FARTHEST).clamp(min=1)
        return torch.cat([self.standardiser(senses).clamp(-_CLIP, _CLIP), offsets], dim=1)

    def act(self, senses: Tensor, offsets: Tensor) -> Tensor:
        actions: Tensor = self.actor(self.features(senses, offsets))[0].tanh()
        return actions

    def quick(self) -> Callable[[Tensor, Tensor], Array]:
        """`act` for actors."""
        actor = self.actor.first()
        return lambda senses, offsets: np.tanh(actor(self.features(senses, offsets).numpy()))


class Critic(nn.Module):
    """A quasimetric, from a state with an action to that state with a goal.

    It is that of "Metric Residual Networks for Sample Efficient Goal-Conditioned Reinforcement
    Learning".
    """

    def __init__(self, senses: int, goal: int, action: int, hidden: tuple[int, ...]) -> None:
        super().__init__()
        self._senses, apart = senses, hidden[:-1] or hidden
        self.source = Perceptrons(1, (senses + action, *apart))
        self.goal = Perceptrons(1, (senses + goal, *apart))
        self.shared = Perceptrons(1, (apart[-1], hidden[-1], _EMBEDDING))

    def embed_goal(self, features: Tensor) -> Tensor:
        embedded: Tensor = self.shared(self.goal(features).relu_()).squeeze(0)
        return embedded

    def forward(
        self, features: Tensor, actions: Tensor, goals: Tensor, *, frozen: bool = False
    ) -> Tensor:
        """`goals` are from `embed_goal`. If `frozen`, only the inputs get gradients."""
        inputs = torch.cat([features[:, : self._senses], actions], dim=1)
        source = self.shared(self.source(inputs, frozen=frozen).relu_(), frozen=frozen).squeeze(0)
        return _STEPS_SCALE * mrn(source, goals, 1)


class MoverTrainer(nn.Module):
    def __init__(
        self, mover: Mover, config: SoftControlConfig, context: Context, updates: int
    ) -> None:
        super().__init__()
        self._mover, self._config, self._group = (mover,), config, context.group
        self.critic = Critic(*mover.sizes, config.hidden)
        self.target = copy.deepcopy(self.critic).requires_grad_(False)
        trained = [*mover.actor.parameters(), *self.critic.parameters()]
        self.optimiser = Optimiser(trained, config.learning_rate, context.group, updates)
        self._targets: list[Tensor] = list(self.target.parameters())
        self._followed: list[Tensor] = list(self.critic.parameters())

    def update(self, steps: Steps) -> dict[str, Tensor]:
        (mover,), discount = self._mover, self._config.discount
        longest = 1 / (1 - discount)
        with torch.no_grad():
            self._adapt(steps.senses)
            following = mover.features(steps.next_senses, steps.next_offsets)
            chosen = mover.actor(following)[0].tanh()
            onward = self.target(following, chosen, self.target.embed_goal(following))
            # An episode that the environment ends stays for ever as it was.
            onward = torch.where(
                steps.terminated, longest * steps.missed, onward.clamp(max=longest)
            )
            target = steps.missed + discount * onward
            features = mover.features(steps.senses, steps.offsets)
        goals = self.critic.embed_goal(features)
        critic = (self.critic(features, steps.actions, goals) - target).square().mean()
        raw = mover.actor(features)[0]
        chosen = raw.tanh()
        actor = self.critic(features, chosen, goals.detach(), frozen=True).mean()
        restraint = _EFFORT * chosen.square().mean() + _SATURATION * raw.square().mean()
        self.optimiser.minimise(critic + actor + restraint)
        with torch.no_grad():
            torch._foreach_lerp_(
                self._targets, self._followed, min(1, _FOLLOWING * self._config.learning_rate)
            )
        return {"critic": critic.detach(), "actor": actor.detach()}

    def _adapt(self, senses: Tensor) -> None:
        scales = self._mover[0].standardiser
        scales.centre.lerp_(self._group.mean(senses.mean(dim=0)), _ADAPTATION)
        variance = self._group.mean((senses - scales.centre).square().mean(dim=0))
        scales.spread.copy_(scales.spread.lerp(variance.sqrt(), _ADAPTATION).maximum(scales.spread))
