"""Brings objects into a latent, by asking it for a coarse picture of the scene in each domain."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d

from farreach.core.task import TaskSpec

_BLOCK = 4  # pixels that are averaged, on each side
_WIDTH = 96


class CoarseDecoder(nn.Module):
    def __init__(self, spec: TaskSpec, latent_size: int) -> None:
        super().__init__()
        height, width, colours = spec.observation_shape
        size = (height // _BLOCK) * (width // _BLOCK) * colours
        self.backdrops = nn.Parameter(torch.zeros(spec.domains, size))
        last = nn.Linear(_WIDTH, spec.domains * size, bias=False)
        nn.init.zeros_(last.weight)
        self.layers = nn.Sequential(
            nn.Linear(latent_size, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, _WIDTH), nn.ReLU(), last
        )

    def loss(self, latents: Tensor, pictures: Tensor, domains: Tensor) -> Tensor:
        """The summed squared error of each latent's sketch of each view of its state.

        Shapes are (any, row, time, size), (row, view, time, height, width, 3) and (row, view).
        """
        pooled = avg_pool2d(pictures.flatten(0, 2).permute(0, 3, 1, 2), _BLOCK)
        targets = pooled.reshape(*pictures.shape[:3], -1).transpose(1, 2)
        # Scaled so that Adam's rate, which suits the encoder, also suits steps and colours.
        changes = 0.1 * self.layers(latents / 4).unflatten(-1, self.backdrops.shape)
        sketches = (self.backdrops + changes).take_along_dim(domains[None, :, None, :, None], dim=3)
        error: Tensor = (sketches - targets).square().sum(dim=-1).mean()
        return error
