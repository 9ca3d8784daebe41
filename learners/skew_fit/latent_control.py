"""What Skew-Fit and its relatives share: epochs that train an encoder, then SAC on its latents."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from farreach.core.batches import Field, Request
from farreach.core.errors import InputError
from farreach.core.policy import Collection
from farreach.core.task import TaskSpec
from farreach.learners.base.method import Batches, Context, Method, Phase, TaskFacts
from farreach.learners.encoders import vae
from farreach.learners.sac.agent import SoftAgent, Transitions, punished
from farreach.learners.sac.trainer import SoftTrainer
from farreach.learners.skew_fit.config import VARIANT_KEYS, SkewFitConfig


@dataclass(frozen=True)
class Epoch:
    """Encoder updates up to `control_from`, then SAC updates up to `until`."""

    control_from: int
    until: int
    encoders: int  # handed to the policy by `control_from`

    @classmethod
    def of(cls, update: int, config: SkewFitConfig) -> "Epoch":
        early_length = config.early_vae_updates + config.control_updates
        late_from = config.early_epochs * early_length
        if update < late_from:
            encoders = update // early_length + 1
            until = encoders * early_length
        else:
            length = config.vae_updates + config.control_updates
            late = (update - late_from) // length + 1
            encoders = config.early_epochs + (late if config.vae_updates else 0)
            until = late_from + late * length
        return cls(until - config.control_updates, until, encoders)


class LatentAgent(SoftAgent):
    """Holds a frozen copy of the encoder, so that encoder and actor are published together."""

    def __init__(self, config: SkewFitConfig, spec: TaskSpec) -> None:
        if not spec.pixels or spec.goal_shape is not None:
            raise InputError(
                "This method needs pictures as observations and goals. For states, use method=sac."
            )
        super().__init__(config, spec, 2 * config.latent_size)
        self.encoder = vae.Encoder(spec.observation_shape, config.latent_size)
        self.encoder.requires_grad_(False)

    def encode(self, observations: Tensor) -> Tensor:
        mean: Tensor = self.encoder(observations)[0]
        return mean

    def features(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        return torch.cat([codes, goal_codes - codes], dim=1)

    def gap(self, codes: Tensor, goal_codes: Tensor) -> Tensor:
        return (codes - goal_codes).square().sum(1).sqrt()


class LatentControl(Method[SkewFitConfig]):
    """Subclasses say how the encoder learns, and what the goals and their rewards are."""

    Config = SkewFitConfig
    step_fields: ClassVar[tuple[Field, ...]]  # that `relabel` reads of the request `steps`
    goal_fields: ClassVar[tuple[Field, ...]]  # and of `goals`, which are states from replay
    keys: ClassVar[frozenset[str]]  # those of `VARIANT_KEYS` that it reads
    policy: LatentAgent

    def __init__(self, config: SkewFitConfig, spec: TaskSpec, context: Context) -> None:
        super().__init__(config, spec, context)
        self.policy = self.build_policy(config, spec)
        self.trainer = SoftTrainer(self.policy, config, context)
        self.encoder = vae.Encoder(spec.observation_shape, config.latent_size)

    @classmethod
    def build_policy(cls, config: SkewFitConfig, spec: TaskSpec) -> LatentAgent:
        return LatentAgent(config, spec)

    @classmethod
    def derived_keys(cls, config: SkewFitConfig, facts: TaskFacts) -> dict[str, Any]:
        return {"latent_size": max(config.latent_size, facts.spec.pose_size)}

    @classmethod
    def idle_keys(cls, config: SkewFitConfig, facts: TaskFacts) -> dict[str, str]:
        idle = dict.fromkeys(VARIANT_KEYS - cls.keys, "this method lacks the part that it sets")
        return idle | facts.unless_exploring("noise", "noise_correlation")

    @classmethod
    def collection(cls, config: SkewFitConfig) -> Collection:
        return Collection(replay_goals=True, latent_size=config.latent_size)

    @abstractmethod
    def encoder_phase(self, epoch: Epoch) -> Phase:
        """The updates that come before `epoch.control_from`."""

    @abstractmethod
    def relabel(self, batches: Batches) -> tuple[Tensor, Tensor]:
        """For each of the steps, a goal's latent and the reward."""

    def hand_over(self) -> None:
        self.policy.encoder.load_state_dict(self.encoder.state_dict())

    def phase(self, update: int) -> Phase:
        epoch = Epoch.of(update, self.config)
        if update < epoch.control_from:
            return self.encoder_phase(epoch)
        size = self.spec.domains * math.ceil(self.config.batch_size / self.spec.domains)
        steps = Request(
            size,
            ("observation", "action", "next_observation", "terminated", *self.step_fields),
            discount=self.config.future_discount,
            by_domain=True,
            latents=True,
        )
        goals = Request(size, self.goal_fields, "skewed", by_domain=True, latents=True)
        requests = {"steps": steps, "goals": goals}
        return Phase("control", epoch.until, requests, self._update_control, epoch.encoders)

    def end_phase(self, phase: Phase) -> None:
        # A run that ends here keeps the encoder that its actor was trained on.
        if phase.name != "control" and phase.until < self.context.updates:
            self.hand_over()

    def gathered(self, rows: Tensor) -> Tensor:
        """Rows of a request by domain, from all learners, as (batch, domains, size)."""
        return self.context.group.gather(rows.unflatten(0, (self.spec.domains, -1)).transpose(0, 1))

    def _update_control(self, batches: Batches) -> dict[str, Tensor]:
        steps, (goals, rewards) = batches["steps"], self.relabel(batches)
        if self.spec.fails:
            rewards = punished(rewards, steps["terminated"], self.context.group)
        return self.trainer.update(
            Transitions(
                codes=steps["observation"],
                actions=steps["action"],
                next_codes=steps["next_observation"],
                goal_codes=goals,
                rewards=rewards,
                terminated=steps["terminated"],
            )
        )
