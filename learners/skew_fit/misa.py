"""`misa`: a shared latent for reward and dynamics, beside a private one in each training domain.

After "Invariant Causal Prediction for Block MDPs". Its reward is an oracle's.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from farreach.learners.encoders import vae
from farreach.learners.networks.perceptrons import Perceptrons
from farreach.learners.skew_fit.oracle_reward import LatentDynamics, OracleReward


def adversarial_losses(
    classifier: Perceptrons, latents: Tensor, domains: Tensor
) -> tuple[Tensor, Tensor]:
    """The classifier's cross-entropy, which moves only it, and its entropy, only the latents."""
    log_chances = classifier(latents, frozen=True)[0].log_softmax(1)
    entropy = -(log_chances.exp() * log_chances).sum(1).mean()
    return cross_entropy(classifier(latents.detach())[0], domains), entropy


class MISA(OracleReward):
    keys = OracleReward.keys | {"beta", "backdrop", "reward_weight", "confusion_weight"}

    def add_models(self) -> list[nn.Module]:
        config, spec = self.config, self.spec
        shape, size, domains = spec.observation_shape, config.latent_size, range(spec.domains)
        self.private_encoders = nn.ModuleList(vae.Encoder(shape, size) for _ in domains)
        self.private_dynamics = nn.ModuleList(LatentDynamics(config, spec) for _ in domains)
        self.decoder = vae.Decoder(shape, 2 * size, spec.domains, config.backdrop)
        self.classifier = Perceptrons(1, [size, *config.hidden, spec.domains])
        return [self.private_encoders, self.private_dynamics, self.decoder, self.classifier]

    def encoder_loss(self, steps: Mapping[str, Tensor]) -> tuple[Tensor, dict[str, Tensor]]:
        config, domains = self.config, steps["domain"]
        pictures, actions = steps["observation"], steps["action"]
        means, shared, divergence = self._posterior(self.encoder, pictures)
        predicted, private = self.dynamics(shared, actions), []
        for encoder, dynamics, own_pictures, own_actions in zip(
            self.private_encoders,
            self.private_dynamics,
            pictures.chunk(self.spec.domains),
            actions.chunk(self.spec.domains),
            strict=True,
        ):
            _, latents, own_divergence = self._posterior(encoder, own_pictures)
            private.append(dynamics(latents, own_actions))
            divergence = divergence + own_divergence / self.spec.domains

        both = torch.cat([predicted, torch.cat(private)], dim=1)
        error = self.decoder.squared_error(both, domains, steps["next_observation"]).mean()
        reward = self.reward_loss(shared, predicted, steps)
        classifier, confusion = adversarial_losses(self.classifier, means, domains)
        total = error + config.beta * divergence + config.reward_weight * reward
        return total + classifier - config.confusion_weight * confusion, {
            "reconstruction": error,
            "kl": divergence,
            "reward": reward,
            "classifier": classifier,
            "confusion": confusion,
        }

    def _posterior(self, encoder: nn.Module, pictures: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Means, samples, and the mean divergence from the prior."""
        mean, log_variance = encoder(pictures)
        noise = torch.randn(mean.shape, generator=self.context.generator, device=mean.device)
        divergence = vae.prior_divergence(mean, log_variance).mean()
        return mean, vae.sample(mean, log_variance, noise), divergence
