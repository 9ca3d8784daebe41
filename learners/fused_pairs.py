"""The all-pairs MRN head as Triton kernels, which keep nothing but their inputs.

Each row's gradient is summed by one program, so that a run can be repeated exactly.
"""

# A kernel's arguments are pointers and tiles, for which Triton has no types.
# mypy: disable-error-code="no-untyped-def, no-untyped-call, untyped-decorator"

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

_TILE = 8192  # differences that a program holds at once


@triton.jit
def _halves(values, rows, count, part, PARTS: tl.constexpr, HALF: tl.constexpr, WIDE: tl.constexpr):
    """Both halves of a part of these rows, padded with zeros, which add nothing to a distance."""
    places = tl.arange(0, WIDE)[None, :]
    at = values + (rows[:, None] * PARTS + part) * 2 * HALF + places
    inside = (rows[:, None] < count) & (places < HALF)
    return tl.load(at, inside, 0.0), tl.load(at + HALF, inside, 0.0)


@triton.jit
def _forward(
    x,
    y,
    out,
    count,
    others,
    PARTS: tl.constexpr,
    HALF: tl.constexpr,
    WIDE: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for part in range(PARTS):
        x_falls, x_rest = _halves(x, rows, count, part, PARTS, HALF, WIDE)
        y_falls, y_rest = _halves(y, columns, others, part, PARTS, HALF, WIDE)
        apart = x_rest[:, None, :] - y_rest[None, :, :]
        total += tl.maximum(tl.max(x_falls[:, None, :] - y_falls[None, :, :], 2), 0.0)
        total += tl.sqrt(tl.sum(apart * apart, 2))
    inside = (rows[:, None] < count) & (columns[None, :] < others)
    tl.store(out + rows[:, None] * others + columns[None, :], total / PARTS, inside)


@triton.jit
def _backward(
    own,
    other,
    gradient,
    out,
    count,
    others: tl.constexpr,
    down,
    across,
    SIGN: tl.constexpr,
    PARTS: tl.constexpr,
    HALF: tl.constexpr,
    WIDE: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    """The gradient of `own`, which is `x` if `SIGN` is 1 and `y` if it is −1."""
    rows, part = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.program_id(1)
    places = tl.arange(0, WIDE)
    own_falls, own_rest = _halves(own, rows, count, part, PARTS, HALF, WIDE)
    to_falls, to_rest = (
        tl.zeros((ROWS, COLUMNS, WIDE), tl.float32),
        tl.zeros((ROWS, COLUMNS, WIDE), tl.float32),
    )
    for first in range(0, others, COLUMNS):
        columns = first + tl.arange(0, COLUMNS)
        other_falls, other_rest = _halves(other, columns, others, part, PARTS, HALF, WIDE)
        inside = (rows[:, None] < count) & (columns[None, :] < others)
        weights = tl.load(gradient + rows[:, None] * down + columns[None, :] * across, inside, 0.0)
        falls = SIGN * (own_falls[:, None, :] - other_falls[None, :, :])
        largest, winner = tl.max(falls, 2, return_indices=True)
        fallen = tl.where(largest > 0, SIGN * weights, 0.0)
        to_falls += tl.where(winner[:, :, None] == places[None, None, :], fallen[:, :, None], 0.0)
        apart = own_rest[:, None, :] - other_rest[None, :, :]
        to_rest += apart * (weights * tl.rsqrt(tl.sum(apart * apart, 2) + 1e-20))[:, :, None]
    at = out + (rows[:, None] * PARTS + part) * 2 * HALF + places[None, :]
    kept = (rows[:, None] < count) & (places[None, :] < HALF)
    tl.store(at, tl.sum(to_falls, 1) / PARTS, kept)
    tl.store(at + HALF, tl.sum(to_rest, 1) / PARTS, kept)


def _shape(x: Tensor, parts: int, tile: int) -> tuple[int, int, int, int, int]:
    """The kernels' constants, from `PARTS` on."""
    half = x.shape[1] // parts // 2
    wide = triton.next_power_of_2(half)
    columns = max(1, min(32, tile // wide))
    return parts, half, wide, max(1, min(8, tile // wide // columns)), columns


class FusedMRN(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, y: Tensor, parts: int) -> Tensor:
        x, y, ctx.parts = x.contiguous(), y.contiguous(), parts
        ctx.save_for_backward(x, y)
        out, shape = x.new_empty(len(x), len(y)), _shape(x, parts, _TILE)
        grid = triton.cdiv(len(x), shape[3]), triton.cdiv(len(y), shape[4])
        _forward[grid](x, y, out, len(x), len(y), *shape)
        return out

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        x, y = ctx.saved_tensors
        shape = _shape(x, ctx.parts, _TILE // 2)

        def of(own: Tensor, other: Tensor, gradient: Tensor, sign: int) -> Tensor:
            out, grid = torch.empty_like(own), (triton.cdiv(len(own), shape[3]), ctx.parts)
            sizes = len(own), len(other), *gradient.stride()
            _backward[grid](own, other, gradient, out, *sizes, sign, *shape)
            return out

        return of(x, y, gradients[0], 1), of(y, x, gradients[0].T, -1), None
