"""The distance that `cqm` learns, between the points that a controller names."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor, nn

from farreach.learners.heads import Head
from farreach.learners.networks.features import FourierFeatures
from farreach.learners.networks.layers import network

COORDINATES = 48  # that the head is given
_WAVES = 47
_GAIN = 10.0  # embeddings are in moves, and span far more than a new network's outputs


@dataclass(frozen=True)
class Space:
    """What the points are like."""

    size: int
    band: tuple[float, float]  # the features' lowest and highest frequencies, in radians a move
    coarseness: float = 1.0
    ground: bool = False  # a further output, the first, learns where replay has been


class Quasimetric(nn.Module):
    def __init__(self, space: Space, hidden: Sequence[int], head: Head) -> None:
        super().__init__()
        self.space, self._head = space, head
        self.size = COORDINATES + space.ground  # of an embedding
        band = (frequency / space.coarseness for frequency in space.band)
        self.features = FourierFeatures(space.size, _WAVES, *band)
        self.encoder = network(self.features.size, *hidden, self.size)

    def embed(self, points: Tensor) -> Tensor:
        embedded: Tensor = _GAIN * self.space.coarseness * self.encoder(self.features(points))
        return embedded

    def travel(self, x: Tensor, y: Tensor) -> Tensor:
        """The moves between two embeddings, over ground that replay has covered."""
        return self._head(x[..., 1:], y[..., 1:]) if self.space.ground else self._head(x, y)

    def between(self, x: Tensor, y: Tensor) -> Tensor:
        """`travel`, and the climb down on to that ground. A sum of quasimetrics is one too."""
        if not self.space.ground:
            return self.travel(x, y)
        return self.travel(x, y) + (strangeness(x).relu() - strangeness(y).relu()).relu()


def strangeness(embeddings: Tensor) -> Tensor:
    """The log odds that a point is only near those of replay, as the inside of a wall is."""
    return embeddings[..., 0]
