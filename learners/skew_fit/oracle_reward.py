"""What MISA and DBC share: the true distance to the goal as reward, and models of it and of steps.

No other method sets `Collection.true_state`, and without it the state never leaves an actor.
"""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from farreach.core.batches import Request
from farreach.core.policy import Collection
from farreach.core.task import TaskSpec
from farreach.learners.base.method import Batches, Context, Phase
from farreach.learners.base.optimiser import Optimiser
from farreach.learners.networks.perceptrons import Perceptrons
from farreach.learners.sac.agent import mix_goals
from farreach.learners.skew_fit.config import SkewFitConfig
from farreach.learners.skew_fit.latent_control import Epoch, LatentControl


class LatentDynamics(nn.Module):
    """Predicts the next latent as a change to the present one."""

    def __init__(self, config: SkewFitConfig, spec: TaskSpec) -> None:
        super().__init__()
        size = config.latent_size
        self.change = Perceptrons(1, [size + spec.action_size, *config.hidden, size])

    def forward(self, latents: Tensor, actions: Tensor) -> Tensor:
        following: Tensor = latents + self.change(torch.cat([latents, actions], dim=1))[0]
        return following


class OracleReward(LatentControl):
    step_fields = ("future_observation", "next_state", "future_state")
    goal_fields = ("observation", "state")
    keys = frozenset({"reward_scale"})

    def __init__(self, config: SkewFitConfig, spec: TaskSpec, context: Context) -> None:
        super().__init__(config, spec, context)
        self.dynamics = LatentDynamics(config, spec)
        self.reward_model = Perceptrons(1, [2 * config.latent_size, *config.hidden, 1])
        models = nn.ModuleList([self.encoder, self.dynamics, self.reward_model, *self.add_models()])
        self.optimiser = Optimiser(models.parameters(), config.vae_learning_rate, context.group)

    @classmethod
    def collection(cls, config: SkewFitConfig) -> Collection:
        return replace(super().collection(config), true_state=True)

    def add_models(self) -> list[nn.Module]:
        """Builds any further networks that `encoder_loss` trains."""
        return []

    @abstractmethod
    def encoder_loss(self, steps: Mapping[str, Tensor]) -> tuple[Tensor, dict[str, Tensor]]:
        """The weighted sum, and each term alone."""

    def encoder_phase(self, epoch: Epoch) -> Phase:
        steps = Request(
            self.config.vae_batch_size * self.spec.domains,
            ("observation", "state", "domain", "action", "next_observation", "next_state"),
            by_domain=True,
        )
        return Phase("encoder", epoch.control_from, {"steps": steps}, self._update_encoder)

    @torch.no_grad()
    def encode(self, pictures: Tensor, domains: Tensor) -> tuple[Tensor, Tensor]:
        """There is no density to skew by, so all pictures weigh alike."""
        return self.policy.encode(pictures), torch.zeros(len(pictures), device=pictures.device)

    def reward(self, states: Tensor, goals: Tensor) -> Tensor:
        return -self.config.reward_scale * (states - goals).square().sum(-1).sqrt()

    def relabel(self, batches: Batches) -> tuple[Tensor, Tensor]:
        steps, drawn = batches["steps"], batches["goals"]
        future = torch.cat([steps["future_observation"], steps["future_state"]], dim=1)
        replay = torch.cat([drawn["observation"], drawn["state"]], dim=1)
        # An episode's own goal is a picture from replay without its state, so another stands in.
        goals = mix_goals(self.config, replay, future, replay, self.context.generator)
        latents, states = goals.tensor_split([self.config.latent_size], dim=1)
        return latents, self.reward(steps["next_state"], states)

    def reward_loss(
        self, latents: Tensor, predicted: Tensor, steps: Mapping[str, Tensor]
    ) -> Tensor:
        """The reward model's squared error, each step taking every state of its domain as goal."""
        # These broadcast to (steps, goals, domains, size).
        arrivals, goals = self.gathered(predicted)[:, None], self.gathered(latents)
        rewards = self.reward(
            self.gathered(steps["next_state"])[:, None], self.gathered(steps["state"])
        )
        pairs = (each.flatten(0, 2) for each in torch.broadcast_tensors(arrivals, goals))
        return mse_loss(self.reward_model(self.policy.features(*pairs)).view_as(rewards), rewards)

    def _update_encoder(self, batches: Batches) -> dict[str, Tensor]:
        total, terms = self.encoder_loss(batches["steps"])
        self.optimiser.minimise(total)
        return {name: term.detach() for name, term in terms.items()}
