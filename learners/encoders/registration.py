"""Finds how far the camera has shifted, by the edges that every training domain shows."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, pad

_FAINT = 0.25  # summed over colours: a step between two pixels that counts as half an edge
_SHARPNESS = 30.0  # of the softmax over shifts, whose scores are correlations


class Registration(nn.Module):
    landmarks: Tensor  # (direction, row, column)
    shifts: Tensor

    def __init__(self, shape: tuple[int, ...], farthest: int) -> None:
        super().__init__()
        self._farthest = farthest
        self.register_buffer("landmarks", torch.zeros(2, shape[0] - 1, shape[1] - 1))
        steps = torch.arange(-farthest, farthest + 1.0)
        self.register_buffer("shifts", torch.cartesian_prod(steps, steps), persistent=False)

    def calibrate(self, pictures: Tensor) -> None:
        """From centred pictures of shape (row, view, height, width, 3)."""
        edges = _edges(pictures.flatten(0, 1)).unflatten(0, pictures.shape[:2])
        shared = edges.mean(dim=0).amin(dim=0)
        shared = shared - avg_pool2d(shared, 5, 1, 2, count_include_pad=False)
        self.landmarks.copy_(shared / (shared.norm() + 1e-9))

    def forward(self, pictures: Tensor) -> Tensor:
        """Downwards and rightwards, in pixels."""
        _, rows, columns = self.landmarks.shape
        margined = pad(self.landmarks, [self._farthest] * 4)
        steps = range(2 * self._farthest + 1)
        moved = [margined[:, y : y + rows, x : x + columns] for y in steps for x in steps]
        edges = _edges(pictures).flatten(1)
        edges = edges - edges.mean(dim=1, keepdim=True)
        scores = edges @ torch.stack(moved).flatten(1).T
        scores = scores / (edges.square().sum(dim=1, keepdim=True) + 1e-9).sqrt()
        return (_SHARPNESS * scores).softmax(dim=1) @ -self.shifts


def _edges(pictures: Tensor) -> Tensor:
    planes = pictures.permute(0, 3, 1, 2).contiguous()  # sums over a last axis of three are slow
    here, beside = planes[..., :-1, :-1], (planes[..., 1:, :-1], planes[..., :-1, 1:])
    steps = torch.stack([(other - here).abs_().sum(dim=1) for other in beside], dim=1)
    return steps.div_(steps + _FAINT)
