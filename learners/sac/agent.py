"""Soft actor-critic on codes and goal codes, whatever made them."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from farreach.core.errors import InputError
from farreach.core.options import option
from farreach.core.policy import Behaviour
from farreach.core.task import Array, TaskSpec
from farreach.learners.base.agent import Agent, tensor
from farreach.learners.base.group import Group
from farreach.learners.base.noise import correlated_noise
from farreach.learners.networks.layers import check_widths
from farreach.learners.networks.perceptrons import Perceptrons

LOG_STD_RANGE = (-5.0, 1.0)


@dataclass(frozen=True)
class SoftControlConfig:
    hidden: tuple[int, ...] = option((128, 128), "Units in each layer of the actor and critics.")
    batch_size: int = option(256, "Transitions in an update of actor and critics.", ge=1)
    learning_rate: float = option(1e-3, "Adam's rate for actor, critics and temperature.", gt=0)
    discount: float = option(0.95, "The discount of rewards, for each step.", ge=0, lt=1)
    target_rate: float = option(0.02, "τ: how fast the target critics follow.", gt=0, le=1)
    temperature: float = option(
        0.03, "The entropy's first weight; it is tuned after.", gt=0, in_weights=True
    )
    noise: float = option(0.3, "The least deviation of exploration, before the tanh.", ge=0)
    noise_correlation: float = option(
        0.9, "The correlation of exploration noise from step to step.", ge=0, le=1
    )
    future_goals: float = option(0.6, "The share of goals from later in the episode.", ge=0, le=1)
    replay_goals: float = option(
        0.2, "The share from anywhere in replay. The rest are the episodes' own.", ge=0, le=1
    )
    future_discount: float = option(
        0.97, "A goal k steps later is drawn in proportion to this to the power k.", gt=0, lt=1
    )

    def __post_init__(self) -> None:
        check_widths("hidden", self.hidden)
        if self.future_goals + self.replay_goals > 1:
            raise ValueError("future_goals and replay_goals are shares; keep their sum at most 1")


@dataclass(frozen=True)
class Transitions:
    """A relabelled batch. Rewards are those of `goal_codes`."""

    codes: Tensor
    actions: Tensor
    next_codes: Tensor
    goal_codes: Tensor
    rewards: Tensor
    terminated: Tensor | None = None


class SoftAgent(Agent):
    """A tanh-Gaussian actor with twin critics. Subclasses say what the codes are."""

    def __init__(self, config: SoftControlConfig, spec: TaskSpec, features: int) -> None:
        if spec.discrete:
            raise InputError("Soft actor-critic needs continuous actions. Choose another method.")
        super().__init__(spec)
        self._noise, self._correlation = config.noise, config.noise_correlation
        self.actor = Perceptrons(1, [features, *config.hidden, 2 * spec.action_size])
        self.critics = Perceptrons(2, [features + spec.action_size, *config.hidden, 1])

    def features(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        """What actor and critics see."""
        return torch.cat([codes, goal_codes], dim=1)

    def gaussian(self, features: Tensor) -> tuple[Tensor, Tensor]:
        return gaussian_of(self.actor, features)

    def act(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        return self.gaussian(self.features(codes, goal_codes))[0].tanh()

    def gap(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        """Minus the value of the best action."""
        inputs = torch.cat([self.features(codes, goal_codes), self.act(codes, goal_codes)], dim=1)
        values: Tensor = self.critics(inputs)
        return -values.amin(0)[:, 0]

    def explore(self, goal_codes: Tensor, rng: np.random.Generator) -> Behaviour:
        shape = len(goal_codes), self.spec.action_size
        sight = self.sight(goal_codes)
        return wander(self.actor, sight, shape, self._noise, self._correlation, rng)

    def sight(self, goal_codes: Tensor) -> Callable[[Array], Array]:
        """From raw observations to `features`."""
        return lambda seen: self.features(self.encode(tensor(seen)), goal_codes).numpy()


def gaussian_of(actor: Perceptrons, features: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and log deviation of the action before its tanh."""
    mean, log_std = actor(features)[0].chunk(2, dim=1)
    return mean, log_std.clamp(*LOG_STD_RANGE)


def sampled(outputs: Array, noise: Array, least: float = 0.0) -> Array:
    """The action at `noise` deviations from the mean of `gaussian_of`, from the actor's outputs."""
    size, (low, high) = noise.shape[1], LOG_STD_RANGE
    actions: Array = np.exp(np.minimum(outputs[:, size:], high))
    np.maximum(actions, max(math.exp(low), least), out=actions)
    actions *= noise
    actions += outputs[:, :size]
    return np.tanh(actions, out=actions)


def wander(
    actor: Perceptrons,
    features: Callable[[Array], Array],
    shape: tuple[int, int],
    least: float,
    correlation: float,
    rng: np.random.Generator,
) -> Behaviour:
    """Samples a tanh-Gaussian actor with noise that lasts, and a deviation of at least `least`."""
    noise, network = correlated_noise(shape, correlation, rng), actor.first()
    return lambda observations: sampled(network(features(observations)), next(noise), least)


def squash(mean: Tensor, log_std: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """The action tanh(mean + std · noise), of shape (batch, size), and its log density."""
    raw = torch.addcmul(mean, log_std.exp(), noise)
    # ln(1 − tanh²u) = 2 (ln 2 + u − softplus 2u), which stays finite where tanh saturates.
    terms = 2 * (softplus(2 * raw) - raw) - log_std - 0.5 * noise.square()
    constant = mean.shape[1] * (0.5 * math.log(2 * math.pi) + 2 * math.log(2))
    return raw.tanh(), terms.sum(1) - constant


def soft_target(
    rewards: Tensor, next_values: Tensor, terminated: Tensor | None, discount: float
) -> Tensor:
    """r + γV′. A terminal state keeps its reward for ever, or ending early would be a gain."""
    if terminated is not None:
        next_values = torch.where(terminated, rewards / (1 - discount), next_values)
    return rewards + discount * next_values


def punished(rewards: Tensor, failed: Tensor, group: Group) -> Tensor:
    """A failure costs more than a usual step, for ever, even where it lies beside the goal."""
    return rewards - group.mean(rewards.abs().mean()) * failed


def mix_goals(
    config: SoftControlConfig, own: Tensor, future: Tensor, replay: Tensor, rng: torch.Generator
) -> Tensor:
    """One of three goals for each row, by the configured shares."""
    draw = torch.rand(len(own), 1, generator=rng, device=own.device)
    goals = torch.where(draw < config.future_goals + config.replay_goals, replay, own)
    return torch.where(draw < config.future_goals, future, goals)
