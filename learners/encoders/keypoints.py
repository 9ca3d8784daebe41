"""A picture encoder that reports where a few learned features are, and nothing of how they look."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from farreach.learners.networks.layers import centred

STRIDE, FIELD = 2, 8  # pixels between two cells of a heat map, and pixels that each one sees
_SHARPNESS = 4.0  # of the softmax, so that a new network can soon single out one cell
_FEATURES = 16  # channels that heat maps are made from
_CHUNK = 64  # pictures at a time, whose activations then stay in a CPU's cache


class Sighting(NamedTuple):
    log_heat: Tensor  # (batch, keypoint, cell)
    places: Tensor  # (batch, keypoint, 2), in pixels from the centre


class KeypointEncoder(nn.Module):
    """Each keypoint is a softmax over cells, and each cell says where within it the point lies."""

    cells: Tensor

    def __init__(self, shape: tuple[int, ...], width: int, keypoints: int, size: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(shape[2], width, 4, STRIDE),
            nn.ReLU(inplace=True),
            nn.Conv2d(width, _FEATURES, 3),
            nn.ReLU(inplace=True),
            nn.Conv2d(_FEATURES, 3 * keypoints, 1, bias=False),
        )
        self.head = nn.Linear(2 * keypoints, size, bias=False)
        counts = [(side - FIELD) // STRIDE + 1 for side in shape[:2]]
        axes = [STRIDE * (torch.arange(count) - (count - 1) / 2) for count in counts]
        self.register_buffer("cells", torch.cartesian_prod(*axes), persistent=False)

    def locate(self, pictures: Tensor) -> Sighting:
        """From `centred` pictures of shape (batch, height, width, 3)."""
        maps = self.layers(pictures.permute(0, 3, 1, 2)).flatten(2).contiguous()
        maps = maps.unflatten(1, (-1, 3))
        log_heat = (_SHARPNESS * maps[:, :, 0]).log_softmax(dim=-1)
        heat = log_heat.clamp(min=-40).exp()  # denormal numbers would slow a CPU many times
        within = (heat[:, :, None] * maps[:, :, 1:]).sum(dim=-1)
        return Sighting(log_heat, heat @ self.cells + within)

    def latents(self, places: Tensor) -> Tensor:
        latents: Tensor = self.head(places.flatten(-2))
        return latents

    def forward(self, pictures: Tensor) -> Tensor:
        """The latents of uint8 pictures."""
        # An exported graph takes any batch, so it cannot count chunks.
        chunks = (pictures,) if torch.compiler.is_exporting() else pictures.split(_CHUNK)
        parts = [self.locate(centred(part)).places for part in chunks]
        return self.latents(torch.cat(parts))
