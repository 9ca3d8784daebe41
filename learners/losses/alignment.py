"""PA-SF's alignment losses. Their input is latents of shape (batch, domains, latent size)."""

import math

import torch
from torch import Tensor, nn


def length(vectors: Tensor, squared: bool) -> Tensor:
    """Along the last axis. The gradient is finite at zero, which aligned latents do reach."""
    square = vectors.square().sum(-1)
    return square if squared else (square + 1e-12).sqrt()


class KernelFeatures(nn.Module):
    """ψ(z) = √(2/D) cos(√2 zW + b), so that ψ(x)·ψ(y) is close to exp(−‖x − y‖²)."""

    frequencies: Tensor
    phases: Tensor

    def __init__(self, latent_size: int, count: int = 1024) -> None:
        super().__init__()
        self.register_buffer("frequencies", math.sqrt(2) * torch.randn(latent_size, count))
        self.register_buffer("phases", 2 * math.pi * torch.rand(count))

    def forward(self, latents: Tensor) -> Tensor:
        """The mean of ψ over the batch, of shape (domains, D)."""
        waves = (latents @ self.frequencies + self.phases).cos()
        return math.sqrt(2 / len(self.phases)) * waves.mean(0)


def mmd_loss(latents: Tensor, features: KernelFeatures, squared: bool) -> Tensor:
    """‖mean ψ(zᵉ) − mean ψ(zᵉ′)‖, averaged over pairs of different domains."""
    means = features(latents)
    domains = len(means)
    distances = length(means[:, None] - means[None], squared)
    return distances.triu(1).sum() / math.comb(domains, 2)


def diff_loss(latents: Tensor, squared: bool) -> Tensor:
    """−‖z − z̃‖, averaged over each row and the one before it, within a domain."""
    return -length(latents - latents.roll(1, dims=0), squared).mean()
