"""`skew-fit-rad`: Skew-Fit with the augmentations of "Reinforcement Learning with Augmented Data".

Pictures are of shape (batch, height, width, 3), with values from 0 to 255. Each gets its own draw.
"""

import torch
from torch import Tensor

from farreach.learners.skew_fit.method import SkewFit


def translate(pictures: Tensor, offsets: Tensor) -> Tensor:
    """A crop of the edge-padded picture, `offsets` (batch, 2) rows down and columns right."""
    count, height, width, _ = pictures.shape
    rows, columns = (
        (torch.arange(size, device=pictures.device) + offset[:, None]).clamp(0, size - 1)
        for size, offset in zip((height, width), offsets.T, strict=True)
    )
    places = (rows[:, :, None] * width + columns[:, None]).view(count, -1, 1)
    return pictures.flatten(1, 2).gather(1, places.expand(-1, -1, 3)).view_as(pictures)


def cut_out(pictures: Tensor, centres: Tensor, sides: Tensor, colours: Tensor) -> Tensor:
    """Paints a box. `centres` and `sides` are (batch, 2), in shares of the height and width."""
    rows, columns = (
        ((torch.arange(size, device=pictures.device) + 0.5) / size - centre[:, None]).abs()
        < side[:, None] / 2
        for size, centre, side in zip(pictures.shape[1:3], centres.T, sides.T, strict=True)
    )
    inside = rows[:, :, None, None] & columns[:, None, :, None]
    return torch.where(inside, colours[:, None, None], pictures)


def recolour(pictures: Tensor, contrasts: Tensor, levels: Tensor) -> Tensor:
    """Stretches each channel about mid-grey by 1 + contrast, and adds a share of that grey."""
    gains, grey = 1 + contrasts[:, None, None], 127.5
    return torch.addcmul(grey * (1 + levels[:, None, None] - gains), pictures, gains).clamp_(0, 255)


class SkewFitRAD(SkewFit):
    keys = SkewFit.keys | {"shift", "cutout", "jitter"}

    def augment(self, pictures: Tensor) -> Tensor:
        config, generator = self.config, self.context.generator
        draws = torch.rand(len(pictures), 15, generator=generator, device=pictures.device)
        offsets, centres, sides, colours, tints = draws.split([2, 2, 2, 3, 6], dim=1)
        moved = translate(pictures, (offsets * (2 * config.shift + 1)).long() - config.shift)
        tinted = recolour(moved.float(), *(config.jitter * (2 * tints - 1)).chunk(2, dim=1))
        return cut_out(tinted, centres, config.cutout * sides, 255 * colours).to(torch.uint8)
