"""The β-VAE of Skew-Fit, whose decoder may also be told the domain.

Pictures are uint8 of shape (batch, height, width, 3). Convolutions see them channels last, which
is how they lie in memory.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from farreach.core.errors import InputError
from farreach.learners.networks.layers import centred

LEAST_LOG_VARIANCE = math.log(0.001)
LOG_DENSITY_LIMIT = 40.0
_TILE = 3  # pixels: the stride of the outermost layers
_STRIDE = 12  # pixels: of all three layers together


def _grid(shape: tuple[int, ...]) -> tuple[int, int]:
    """The rows and columns of the innermost feature maps."""
    height, width, _ = shape
    if height % _STRIDE or width % _STRIDE or min(height, width) < 2 * _STRIDE:
        raise InputError(
            f"The VAE can't take pictures of {height}×{width}. "
            f"Make each side a multiple of {_STRIDE}, and {2 * _STRIDE} or more."
        )
    return height // _STRIDE - 1, width // _STRIDE - 1


def _convolve(layers: nn.Module, maps: Tensor) -> Tensor:
    # bf16 only while training on a GPU: latents in replay must match the actors' float32 ones.
    narrow = maps.is_cuda and torch.is_grad_enabled()
    with torch.autocast("cuda", torch.bfloat16, enabled=narrow, cache_enabled=False):
        result: Tensor = layers(maps.permute(0, 3, 1, 2))
    return result.permute(0, 2, 3, 1).float()


class Encoder(nn.Module):
    def __init__(self, shape: tuple[int, ...], latent_size: int) -> None:
        super().__init__()
        self.convolutions = nn.Sequential(
            nn.Conv2d(3, 16, 5, stride=_TILE),
            nn.ReLU(inplace=True),
            nn.Conv2d(16, 32, 3, stride=2),
            nn.ReLU(inplace=True),
            nn.Conv2d(32, 64, 3, stride=2),
            nn.ReLU(inplace=True),
        )
        self.head = nn.Linear(64 * math.prod(_grid(shape)), 2 * latent_size)

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """The posterior's mean and log variance, each (batch, latent size)."""
        maps = _convolve(self.convolutions, centred(pictures))
        mean, spread = self.head(maps.flatten(1)).chunk(2, dim=1)
        return mean, LEAST_LOG_VARIANCE + spread.abs()


class Decoder(nn.Module):
    """The encoder's mirror. With `domains=1` it ignores the domain that it is given.

    Its last layer is a 6×6 transposed convolution of stride 3, written as a 2×2 convolution that
    yields a 3×3 tile of pixels at each place: the same function in a third of the time. Errors are
    taken tile by tile, so training never puts the pixels in order.
    """

    def __init__(
        self, shape: tuple[int, ...], latent_size: int, domains: int, backdrop: bool
    ) -> None:
        super().__init__()
        self._shape, self._grid, self._domains = shape, _grid(shape), domains
        self._tiles = (shape[0] // _TILE, shape[1] // _TILE, 3 * _TILE**2)
        self.stem = nn.Linear(latent_size + domains, 64 * math.prod(self._grid))
        self.convolutions = nn.Sequential(
            nn.ConvTranspose2d(64, 32, 3, stride=2),
            nn.ReLU(inplace=True),
            nn.ConvTranspose2d(32, 16, 3, stride=2),
            nn.ReLU(inplace=True),
            nn.Conv2d(16, self._tiles[2], 2, padding=1),
        )
        self.backdrops = nn.Parameter(torch.zeros(domains, math.prod(shape))) if backdrop else None

    def forward(self, latents: Tensor, domains: Tensor) -> Tensor:
        """Centred pixels in the order of tiles, of shape (batch, values)."""
        names = torch.arange(self._domains, device=latents.device)
        one_hot = (domains[:, None] % self._domains == names).float()
        maps = self.stem(torch.cat([latents, one_hot], dim=1)).relu().view(-1, *self._grid, 64)
        tiles = _convolve(self.convolutions, maps).flatten(1)
        return tiles if self.backdrops is None else torch.addmm(tiles, one_hot, self.backdrops)

    def squared_error(self, latents: Tensor, domains: Tensor, pictures: Tensor) -> Tensor:
        """Summed over each picture, whose values count from 0 to 1."""
        rows, columns, _ = self._tiles
        tiles = pictures.reshape(-1, rows, _TILE, columns, 3 * _TILE).transpose(2, 3).flatten(1)
        return mse_loss(self(latents, domains), centred(tiles), reduction="none").sum(1)

    def paint(self, latents: Tensor, domains: Tensor) -> Tensor:
        """The decoded pictures."""
        rows, columns, _ = self._tiles
        tiles: Tensor = self(latents, domains).view(-1, rows, columns, _TILE, 3 * _TILE)
        pixels = tiles.transpose(2, 3).reshape(-1, *self._shape)
        return ((pixels + 0.5).clamp(0, 1) * 255).round().to(torch.uint8)


def prior_divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """KL(N(mean, variance) ‖ N(0, 1)) for each row."""
    return 0.5 * (mean.square() + log_variance.exp() - log_variance - 1).sum(1)


def sample(mean: Tensor, log_variance: Tensor, noise: Tensor) -> Tensor:
    return torch.addcmul(mean, (0.5 * log_variance).exp(), noise)


def skewed_log_weights(squared_errors: Tensor, divergence: Tensor, skew: float) -> Tensor:
    """ln density^skew, where the density is the ELBO. `squared_errors` is (samples, batch)."""
    log_density = -squared_errors.mean(0) - divergence
    return skew * log_density.clamp(-LOG_DENSITY_LIMIT, LOG_DENSITY_LIMIT)
