"""`skew-fit`: SAC on a VAE's latents, towards rare pictures from its own replay.

After "Skew-Fit: State-Covering Self-Supervised Reinforcement Learning".
"""

from typing import ClassVar

import torch
from torch import Tensor

from farreach.core.batches import Request, Source
from farreach.core.task import Array, TaskSpec
from farreach.learners.base.agent import tensor
from farreach.learners.base.method import Batches, Context, Phase
from farreach.learners.base.optimiser import Optimiser
from farreach.learners.encoders import vae
from farreach.learners.sac.agent import mix_goals
from farreach.learners.skew_fit.config import SkewFitConfig
from farreach.learners.skew_fit.latent_control import Epoch, LatentAgent, LatentControl

Terms = dict[str, tuple[float | Tensor, Tensor]]
"""Losses by name, each after its weight."""


class DecodingAgent(LatentAgent):
    """Holds the decoder too, which gives pictures their densities."""

    def __init__(self, config: SkewFitConfig, spec: TaskSpec, domains: int) -> None:
        super().__init__(config, spec)
        self.decoder = _decoder(config, spec, domains).requires_grad_(False)

    @torch.no_grad()
    def reconstruct(self, pictures: Array, domain: int) -> Array:
        """Each picture's latent, decoded as this training domain."""
        domains = torch.full((len(pictures),), domain)
        return self.decoder.paint(self.encode(tensor(pictures)), domains).numpy()


def _decoder(config: SkewFitConfig, spec: TaskSpec, domains: int) -> vae.Decoder:
    return vae.Decoder(spec.observation_shape, config.latent_size, domains, config.backdrop)


class SkewFit(LatentControl):
    conditioned: ClassVar[bool] = False  # the decoder is told the domain
    step_fields = ("future_observation", "desired")
    goal_fields = ("observation",)
    keys = frozenset({"beta", "backdrop", "skew", "density_samples", "replay_goals"})
    policy: DecodingAgent
    density_noise: Tensor  # fixed, so that a picture's weight is the same whenever it is encoded

    def __init__(self, config: SkewFitConfig, spec: TaskSpec, context: Context) -> None:
        super().__init__(config, spec, context)
        self.decoder = _decoder(config, spec, self._decoded_domains(spec))
        trained = [*self.encoder.parameters(), *self.decoder.parameters()]
        self.optimiser = Optimiser(trained, config.vae_learning_rate, context.group)
        noise = torch.randn(config.density_samples, config.latent_size)
        self.register_buffer("density_noise", noise)

    @classmethod
    def _decoded_domains(cls, spec: TaskSpec) -> int:
        return spec.domains if cls.conditioned else 1

    @classmethod
    def build_policy(cls, config: SkewFitConfig, spec: TaskSpec) -> DecodingAgent:
        return DecodingAgent(config, spec, cls._decoded_domains(spec))

    def encoder_phase(self, epoch: Epoch) -> Phase:
        # Skewed draws need weights, and so an earlier encoder.
        previous = epoch.encoders - 1 or None
        requests = self.vae_requests("skewed" if previous else "states")
        return Phase("vae", epoch.control_from, requests, self._update_vae, previous)

    def hand_over(self) -> None:
        super().hand_over()
        self.policy.decoder.load_state_dict(self.decoder.state_dict())

    def relabel(self, batches: Batches) -> tuple[Tensor, Tensor]:
        steps = batches["steps"]
        choices = steps["desired"], steps["future_observation"], batches["goals"]["observation"]
        goals = mix_goals(self.config, *choices, self.context.generator)
        return goals, -self.policy.gap(steps["next_observation"], goals)

    @torch.no_grad()
    def encode(self, pictures: Tensor, domains: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_variance = self.policy.encoder(pictures)
        errors = [
            self.policy.decoder.squared_error(
                vae.sample(mean, log_variance, noise), domains, pictures
            )
            for noise in self.density_noise
        ]
        divergence = vae.prior_divergence(mean, log_variance)
        return mean, vae.skewed_log_weights(torch.stack(errors), divergence, self.config.skew)

    def vae_requests(self, source: Source) -> dict[str, Request]:
        size = self.config.vae_batch_size * self.spec.domains
        return {"pictures": Request(size, ("observation", "domain"), source, by_domain=True)}

    def augment(self, pictures: Tensor) -> Tensor:
        """What the encoder is shown in training. The decoder must give back the original."""
        return pictures

    def latent_losses(self, latents: Tensor, batches: Batches) -> Terms:
        """Further terms of the VAE's loss, given the latents of the request `pictures`."""
        return {}

    def vae_loss(self, batches: Batches, noise: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """The weighted sum, and each term alone."""
        pictures, domains = batches["pictures"]["observation"], batches["pictures"]["domain"]
        mean, log_variance = self.encoder(self.augment(pictures))
        latents = vae.sample(mean, log_variance, noise)
        total = error = self.decoder.squared_error(latents, domains, pictures).mean()
        terms: Terms = {"kl": (self.config.beta, vae.prior_divergence(mean, log_variance).mean())}
        terms |= self.latent_losses(mean, batches)
        for weight, term in terms.values():
            total = total + weight * term
        return total, {"reconstruction": error} | {name: term for name, (_, term) in terms.items()}

    def _update_vae(self, batches: Batches) -> dict[str, Tensor]:
        domains = batches["pictures"]["domain"]
        shape = (len(domains), self.config.latent_size)
        noise = torch.randn(shape, generator=self.context.generator, device=domains.device)
        total, terms = self.vae_loss(batches, noise)
        self.optimiser.minimise(total)
        return {name: term.detach() for name, term in terms.items()}
