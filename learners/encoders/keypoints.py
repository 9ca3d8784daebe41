"""A picture encoder that reports where a few learned features are, and nothing of how they look."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from farreach.learners.encoders.encoder import Encoder
from farreach.learners.encoders.registration import Registration
from farreach.learners.networks.layers import extremes

STRIDE, FIELD = 2, 8  # pixels between two cells of a heat map, and pixels that each one covers
FEATURES = 16  # channels that heat maps are made from
OBJECT = 2  # coordinates of an object, which end a latent: its row and its column, in pixels
WITH_TOOL = 3  # coordinates before those: the object's share in sight, and the tool's offset
_PEAK = 6.0  # pixels about the hottest cell
_SHARPNESS = 4.0  # of the softmax, so that a new network can soon single out one cell


class Sighting(NamedTuple):
    log_heat: Tensor  # (batch, keypoint, cell)
    places: Tensor  # (batch, keypoint, 2), in pixels from the centre
    shown: Tensor  # (batch, 1) with a tool, or (batch, 0): the logit of the object's share in sight


@dataclass(frozen=True)
class Design:
    width: int
    keypoints: int
    depth: int = 0  # further layers, each of which about doubles how far a cell sees
    sees_object: bool = False  # by one more keypoint, whose place is the end of the latent
    camera_shift: int = 0
    # It is taught among decoys, and in other colours. Its heat maps then have one peak each.
    redrawn: bool = False
    tool: bool = False  # the first keypoint is on what pushes the object

    @property
    def object_size(self) -> int:
        return OBJECT * self.sees_object + WITH_TOOL * self.tool


class KeypointEncoder(Encoder):
    """Each keypoint is a softmax over cells, and each cell says where within it the point lies."""

    cells: Tensor

    def __init__(self, shape: tuple[int, ...], size: int, design: Design) -> None:
        super().__init__(shape, size)
        self.design, shift = design, design.camera_shift
        self._maps = 3 + design.tool  # of a keypoint: heat, a place within the cell, and sight
        self.layers = nn.Sequential(
            *self._stem(),
            *(_Surroundings(2 << level) for level in range(design.depth)),
            nn.Conv2d(
                FEATURES, self._maps * (design.keypoints + design.sees_object), 1, bias=False
            ),
        )
        self.head = nn.Linear(2 * design.keypoints, size - design.object_size, bias=False)
        self.registration = Registration(shape, shift) if shift else None
        axes = [STRIDE * (torch.arange(count) - (count - 1) / 2) for count in grid(shape)]
        self.register_buffer("cells", torch.cartesian_prod(*axes), persistent=False)

    def _stem(self) -> list[nn.Module]:
        """The layers that give `FEATURES` for each cell."""
        width, shades = self.design.width, self.design.redrawn
        return [
            *[_Shades()] * shades,
            nn.Conv2d(self.shape[2] + 2 * shades, width, 4, STRIDE),
            nn.ReLU(inplace=True),
            nn.Conv2d(width, FEATURES, 3),
            nn.ReLU(inplace=True),
        ]

    def locate(self, pictures: Tensor, at_peak: bool = False) -> Sighting:
        """With `at_peak`, heat far from the hottest cell has no say, so no decoy pulls."""
        maps = self.layers(pictures.permute(0, 3, 1, 2)).flatten(2).contiguous()
        maps = maps.unflatten(1, (-1, self._maps))
        logits = _SHARPNESS * maps[:, :, 0]
        if at_peak:
            rows, columns = self.cells.T.contiguous()
            peak = logits.argmax(dim=-1, keepdim=True)
            away = (rows - rows[peak]).square() + (columns - columns[peak]).square()
            # Cut off, since denormal numbers would slow a CPU many times.
            logits = logits - (away - _PEAK**2).clamp(0, 30)
        log_heat = logits.log_softmax(dim=-1)
        heat = log_heat.clamp(min=-40).exp()  # denormal numbers would slow a CPU many times
        within = (heat[:, :, None] * maps[:, :, 1:]).sum(dim=-1)
        return Sighting(log_heat, heat @ self.cells + within[..., :2], within[:, -1, 2:])

    def read(self, places: Tensor, shown: Tensor) -> Tensor:
        """The latents of keypoints."""
        flat, body = places.flatten(-2), self.head.in_features
        thing = flat[..., body:]
        tool = [shown.sigmoid(), flat[..., :OBJECT] - thing] if self.design.tool else []
        return torch.cat([self.head(flat[..., :body]), *tool, thing], dim=-1)

    def latents(self, pictures: Tensor) -> Tensor:
        _, places, shown = self.locate(pictures, at_peak=self.design.redrawn)
        if self.registration:
            places = places - self.registration(pictures)[:, None]
        return self.read(places, shown)


def grid(shape: tuple[int, ...]) -> tuple[int, int]:
    """The rows and columns of a heat map."""
    rows, columns = ((side - FIELD) // STRIDE + 1 for side in shape[:2])
    return rows, columns


class _Surroundings(nn.Conv2d):
    """Adds what lies some cells away, by which a hand is told from a ball of its colour."""

    def __init__(self, reach: int) -> None:
        super().__init__(FEATURES, FEATURES, 3, padding=reach, dilation=reach)

    def forward(self, features: Tensor) -> Tensor:
        return (features + super().forward(features)).relu_()


class _Shades(nn.Module):
    """Adds each pixel's least and greatest colour, which a change of hue leaves about alone."""

    def forward(self, pictures: Tensor) -> Tensor:
        pictures = pictures.contiguous()
        least, most = extremes(pictures)
        planes = pictures - (least + most) / 2, 2 * least, 2 * (most - least)
        return torch.cat(planes, dim=1).mul_(2).contiguous(memory_format=torch.channels_last)
