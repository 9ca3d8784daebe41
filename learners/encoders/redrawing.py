"""Draws a state again in scenery, colours and light that no domain has, and among decoys.

Pictures are planes of floats from 0 to 1, as (picture, colour, height, width).
"""

import math

import torch
from torch import Tensor

from farreach.learners.encoders.matting import Matte
from farreach.learners.networks.layers import extremes

_GRAINS = (4, 9, 24)  # cells a side, of the layers of noise that textures and shadows are made of
_FINEST = 1.5  # radians a pixel, of a regular pattern
_BLOTS = 4  # and colours in a texture
_BLOT = (1.0, 5.5)  # the least and the most of its half-axes, in pixels
_MARGIN = 2.5  # pixels: the least by which a patch is wider than its blot
# The shares of pictures in which each thing is done.
_OWN_SCENERY, _TILED, _WITH_BLOT, _WITH_TWIN = 0.12, 0.4, 0.5, 0.5
_RECOLOURED, _PATTERNED, _RELIT, _ON_PATCH = 0.55, 0.5, 0.5, 0.5
_TWIN_HUE = 0.13  # of a turn: the least by which a decoy's colours differ from the body's


class Redrawing:
    """For one batch."""

    def __init__(self, shown: Tensor, generator: torch.Generator) -> None:
        self._shown, self._generator = shown, generator
        self._count, _, self._height, self._width = shown.shape

    def pictures(self, backdrops: Tensor, matte: Matte, patches: bool = True) -> Tensor:
        """`backdrops` are those of the pictures' own domains."""
        figure, noise = matte.figure, self._noise()
        front = self._shown.addcmul(figure - 1, backdrops)  # its colours, times its opacity
        body = front * (matte.body / (figure + 1e-6))
        recoloured = self._chance(_RECOLOURED)
        things = self._patterned(front - body, matte.things, noise)
        usual, front = body + things, self._turned(body, recoloured * self._uniform()).add_(things)
        colours = self._colours(front, usual, figure)
        scenery = self._blotted(self._scenery(backdrops, noise, colours), colours, patches)
        # A body in its own colours is to be preferred to one in any others.
        twinned = (1 - recoloured) * self._chance(_WITH_TWIN)
        twin = torch.cat([body, matte.body], dim=1).flip(0, 2, 3).mul_(twinned)
        turn = _TWIN_HUE + (1 - 2 * _TWIN_HUE) * self._uniform()
        scenery = self._turned(twin[:, :3], turn).addcmul_(1 - twin[:, 3:], scenery)
        return front.addcmul_(1 - figure, scenery).mul_(self._light(noise)).clamp_(0, 1)

    def _colours(self, front: Tensor, usual: Tensor, figure: Tensor) -> Tensor:
        """Those of some pixels of the figure, as (picture, colour, pixel).

        Half are its `usual` ones, or a recoloured body would lose to any spot of those.
        """
        totals = figure.flatten(1).gt(0.7).cumsum(dim=1).float()
        drawn = torch.searchsorted(totals, totals[:, -1:] * self._uniform(_BLOTS))
        drawn = drawn.clamp_(max=totals.shape[1] - 1)[:, None]
        colours = front.flatten(2).take_along_dim(drawn, dim=2)
        colours[..., ::2] = usual.flatten(2).take_along_dim(drawn[..., ::2], dim=2)
        return colours / (figure.flatten(2).take_along_dim(drawn, dim=2) + 1e-6)

    def _scenery(self, backdrops: Tensor, noise: Tensor, colours: Tensor) -> Tensor:
        """Waves in noise give grain and blobs, and those in a backdrop its straight edges."""
        sources = torch.cat([noise, 4 * backdrops - 2], dim=1)
        weights = self._normal(3, sources.shape[1]) * self._uniform(1, sources.shape[1]).pow(3)
        waves = _mixed(2.5 * self._uniform(1, 1) * weights, sources).add_(self._normal(3, 1, 1))
        pitch = _FINEST * self._uniform(1, 1) * (1 + 0.1 * self._normal(2, 1))
        down, across = (
            (pitch[:, axis] * torch.arange(side, device=noise.device)).sin() + self._uniform(1) ** 4
            for axis, side in enumerate((self._height, self._width))
        )
        tiles = 4 * down[:, :, None] * across[:, None]  # checks, dots and stripes
        waves.sin_()[:, 0].lerp_(tiles, self._chance(_TILED)[:, 0])
        masks = waves.mul_(0.5 + 3 * self._uniform().square()).add_(0.5).clamp_(0, 1)
        palette = 0.5 + 0.2 * (self._normal(3, 4) + self._normal(1, 4))
        camouflage = colours + 0.1 * self._normal(3, 4)
        palette = palette.lerp(camouflage, (self._uniform(1, 4) < self._uniform(1, 1)).float())
        first, second, third = masks.unbind(1)
        second = second * self._uniform(1, 1).sqrt()
        shares = [first * (1 - second), (1 - first) * (1 - second), third * second]
        shares.append(second - shares[2])
        texture = _mixed(palette.clamp(0, 1), torch.stack(shares, dim=1))
        return texture.lerp_(backdrops, self._chance(_OWN_SCENERY))

    def _blotted(self, scenery: Tensor, colours: Tensor, patches: bool) -> Tensor:
        """With ellipses in the figure's own colours, so that colour alone finds nothing.

        With `patches` some lie on a wide one in another of those, so that no two colours do.
        """
        down, across = (
            torch.arange(side, device=scenery.device) - side * self._uniform(_BLOTS, 1)
            for side in (self._height, self._width)
        )
        down, across = down[..., None], across[..., None, :]
        angle = math.pi * self._uniform(_BLOTS, 1, 1)
        long, short = (_BLOT[0] + (_BLOT[1] - _BLOT[0]) * self._uniform(_BLOTS, 1, 1) for _ in "ab")
        patched = self._chance(_ON_PATCH * patches)
        short = short.clamp(max=0.6 * _BLOT[1])
        long[:, :1] = long[:, :1].lerp(short[:, :1], patched)
        along = (angle.cos() / long * down + angle.sin() / long * across).square_()
        athwart = (angle.sin() / short * down - angle.cos() / short * across).square_()
        outside = along.add_(athwart).sqrt_().sub_(1).mul_(short)  # in pixels
        margin = _MARGIN * (1 + self._uniform())
        patch = (margin - outside[:, :1]).clamp_(0, 1).mul_(patched)
        drawn = self._uniform(_BLOTS, 1, 1) < _WITH_BLOT
        drawn[:, :1] |= patched > 0
        cover = outside.neg_().add_(0.5).clamp_(0, 1).mul_(drawn)
        total = cover.sum(dim=1, keepdim=True)
        painted = _mixed(colours, cover).div_(total.clamp(min=1))
        unlike = (colours - colours[..., :1]).square().sum(dim=1, keepdim=True).argmax(2, True)
        scenery = scenery.lerp_(colours.take_along_dim(unlike, dim=2)[..., None], patch)
        return painted.addcmul_(1 - total.clamp_(max=1), scenery)

    def _patterned(self, things: Tensor, opacity: Tensor, noise: Tensor) -> Tensor:
        turned = self._turned(things, 0.12 * self._normal(1, 1, 1))
        marks = (3 * noise[:, -1:]).clamp_(0, 1).mul_(self._chance(_PATTERNED) * self._uniform())
        return turned.lerp_(opacity * self._uniform(3, 1, 1).sqrt(), 0.8 * marks)

    def _light(self, noise: Tensor) -> Tensor:
        shadows = (12 * noise[:, :1] + 6 * noise[:, 1:2]).clamp_(0, 1)
        dimming = shadows.mul_(-0.7 * self._uniform()).add_(0.15 * noise[:, :1])
        tint = 0.2 * self._normal(3, 1, 1) + 0.15 * self._normal(1, 1, 1)
        relit = self._chance(_RELIT)
        return dimming.mul_(relit).exp_() * (relit * tint).exp()

    def _turned(self, colours: Tensor, turn: Tensor) -> Tensor:
        """With hues turned about the axis of greys. Least and greatest colours stay as they are."""
        angle, eye = 2 * math.pi * turn.view(-1, 1, 1), torch.eye(3, device=colours.device)
        cross = (eye.roll(1, dims=0) - eye.roll(1, dims=1)) / math.sqrt(3)
        matrix = angle.cos() * eye + angle.sin() * cross + (1 - angle.cos()) / 3
        turned = _mixed(matrix, colours)
        (least, most), (low, high) = extremes(colours), extremes(turned)
        return least.addcmul(turned.sub_(low), (most - least).div_(high.sub_(low).add_(1e-6)))

    def _noise(self) -> Tensor:
        layers = []
        for cells in _GRAINS:
            down, across = (self._blend(side, cells) for side in (self._height, self._width))
            layers.append(down @ (self._normal(cells, cells) @ across.T))
        fine = self._uniform(self._height, self._width).sub_(0.5).mul_(2)
        return torch.stack([*layers, fine], dim=1)

    def _blend(self, side: int, cells: int) -> Tensor:
        """The weights of linear interpolation, which as a product is many times faster."""
        nodes = torch.arange(cells, device=self._shown.device)
        places = torch.linspace(0, cells - 1, side, device=nodes.device)
        return (1 - (places[:, None] - nodes).abs()).clamp(min=0)

    def _chance(self, share: float) -> Tensor:
        return (self._uniform() < share).float()

    def _uniform(self, *shape: int) -> Tensor:
        size = self._count, *(shape or (1, 1, 1))
        return torch.rand(size, generator=self._generator, device=self._shown.device)

    def _normal(self, *shape: int) -> Tensor:
        size = self._count, *shape
        return torch.randn(size, generator=self._generator, device=self._shown.device)


def _mixed(matrices: Tensor, pictures: Tensor) -> Tensor:
    return (matrices @ pictures.flatten(2)).view(len(pictures), -1, *pictures.shape[2:])
