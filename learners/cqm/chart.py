"""Moves between points, some of whose coordinates are angles that are shown as circles."""

import math

import torch
from torch import Tensor, nn

from farreach.core.task import TaskSpec


class Chart(nn.Module):
    """A point has two coordinates for an angle, as a `Reading` lays them out. An offset has one."""

    angles: Tensor  # (size, angle): picks each angle's own place
    radii: Tensor

    def __init__(self, spec: TaskSpec) -> None:
        super().__init__()
        reading = spec.readings[1]
        self.flat = not len(reading.wrapping)
        self.size = math.prod(spec.goal_shape or spec.observation_shape) - len(reading.wrapping)
        radii = [reading.period[at] / reading.unit[at] / math.tau for at in reading.wrapping]
        places = torch.eye(self.size)[:, reading.wrapping.tolist()]
        self.register_buffer("angles", places, persistent=False)
        self.register_buffer("radii", torch.tensor(radii), persistent=False)

    def moved(self, points: Tensor, offsets: Tensor) -> Tensor:
        if self.flat:
            return points + offsets
        straight, cos, sin = self._parts(points)
        turns = offsets @ self.angles / self.radii
        along = (straight + offsets) * (1 - self.angles.sum(dim=1))
        turned = along + (cos * turns.cos() - sin * turns.sin()) @ self.angles.t()
        return torch.cat([turned, sin * turns.cos() + cos * turns.sin()], dim=-1)

    def offsets(self, starts: Tensor, ends: Tensor) -> Tensor:
        """The short way round."""
        if self.flat:
            return ends - starts
        (start, cos, sin), (end, end_cos, end_sin) = self._parts(starts), self._parts(ends)
        turns = torch.atan2(cos * end_sin - sin * end_cos, cos * end_cos + sin * end_sin)
        return (end - start) * (1 - self.angles.sum(dim=1)) + (self.radii * turns) @ self.angles.t()

    def _parts(self, points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        straight = points[..., : self.size]
        return straight, straight @ self.angles, points[..., self.size :]
