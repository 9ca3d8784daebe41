"""Heads from every row of `x` to every row of `y`, as a contrastive loss needs them.

Broadcasting gives the same, but writes and keeps several tensors of (rows, columns, size).
"""

import shutil
import sysconfig
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

_CPU_BLOCK, _GPU_BLOCK = 2**17, 2**24  # values worked on at once; on a CPU they stay in its cache
_FLOOR = 1e-6  # of a squared length, over that of the embeddings: about the rounding of a product


def l2_pairs(x: Tensor, y: Tensor) -> Tensor:
    """`heads.l2(x[:, None], y)`."""
    return torch.cdist(x, y)


def mrn_pairs(x: Tensor, y: Tensor, parts: int) -> Tensor:
    """`heads.mrn(x[:, None], y, parts)` for float32, in memory that does not grow with the size.

    Where it is not fused, it keeps one small integer for each pair and part. Lengths then come from
    a matrix product, so those below a thousandth of the embeddings' spread are rounded up to that.
    """
    if x.is_cuda and _can_fuse():
        from farreach.learners.fused_pairs import FusedMRN

        fused: Tensor = FusedMRN.apply(x, y, parts)  # type: ignore[no-untyped-call]
        return fused
    centre = y.detach().mean(dim=0)
    x, y = ((each - centre).unflatten(1, (parts, 2, -1)).permute(2, 1, 3, 0) for each in (x, y))
    distances: Tensor = _MRN.apply(*x.contiguous(), *y.contiguous())  # type: ignore[no-untyped-call]
    return distances / parts


@cache
def _can_fuse() -> bool:
    """Triton compiles its launchers in C, and slim images have no compiler."""
    header = Path(sysconfig.get_path("include"), "Python.h")
    tools = find_spec("triton") and shutil.which("gcc") and header.exists()
    return bool(tools) and torch.cuda.get_device_capability() >= (8, 0)


class _MRN(torch.autograd.Function):
    """The sum over parts. Each half has shape (part, coordinate, row)."""

    @staticmethod
    def forward(ctx: Any, x_falls: Tensor, x: Tensor, y_falls: Tensor, y: Tensor) -> Tensor:
        (parts, half, rows), columns = x.shape, y.shape[2]
        # In fixed point, with each coordinate's index in the lowest bits, one running maximum finds
        # both the largest fall and where it is. The index `half` says that nothing falls.
        codes = 2 ** half.bit_length()
        largest = torch.maximum(x_falls.abs().amax(), y_falls.abs().amax()).clamp(min=1e-20)
        unit = largest / (2**30 - 2 * codes)
        high, low = ((each / (unit * codes)).round().int() * codes for each in (x_falls, y_falls))
        high += torch.arange(half, dtype=torch.int32, device=x.device)[:, None]
        left, right, floor = _factors(x, y)

        total = x.new_empty(rows, columns)
        winners = x.new_empty(parts, rows, columns, dtype=torch.uint8 if half < 256 else torch.int)
        lows, kinds = low[:, :, None].unbind(1), (torch.int32, torch.int32, x.dtype, x.dtype)
        for block, (best, fall, lengths, falls) in _blocks(winners, kinds):
            highs = high[:, :, block, None].unbind(1)
            torch.sub(highs[0], lows[0], out=best).clamp_(min=half)
            for one, other in zip(highs[1:], lows[1:], strict=True):
                torch.maximum(best, torch.sub(one, other, out=fall), out=best)
            winners[:, block].copy_(best).bitwise_and_(codes - 1)
            torch.bmm(left[:, block], right, out=lengths).clamp_(min=floor).sqrt_()
            torch.sum(lengths.addcmul_(falls.copy_(best), unit), dim=0, out=total[block])
        ctx.save_for_backward(x, y, winners)
        return total

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        x, y, winners = ctx.saved_tensors
        (parts, half, rows), columns = x.shape, y.shape[2]
        left, right, floor = _factors(x, y)
        x_falls, y_falls = x.new_zeros(parts, rows, half + 1), x.new_zeros(parts, half + 1, columns)
        to_left, to_right = x.new_empty(parts, half + 2, rows), torch.zeros_like(right)
        column = torch.arange(columns, device=x.device)
        for block, (index, weights) in _blocks(winners, (torch.int64, x.dtype)):
            gradient = gradients[0][block].contiguous().expand_as(index)
            x_falls[:, block].scatter_add_(2, index.copy_(winners[:, block]), gradient)
            torch.add(column, index, alpha=columns, out=index)  # only a last axis scatters quickly
            y_falls.flatten(1).scatter_add_(1, index.flatten(1), gradient.flatten(1))
            torch.bmm(left[:, block], right, out=weights).clamp_(min=floor).rsqrt_().mul_(gradient)
            to_left[..., block] = torch.bmm(right, weights.mT)
            to_right.baddbmm_(left[:, block].mT, weights)
        # With w = gradient / length, x gets Σ w (x − y). The factors' ones have summed w.
        to_x = x * to_left[:, half, None] + to_left[:, :half] / 2
        to_y = y * to_right[:, half + 1, None] - to_right[:, :half]
        return x_falls.mT[:, :half], to_x, -y_falls[:, :half], to_y


def _factors(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """`[x, ‖x‖², 1]` and `[−2y, 1, ‖y‖²]`, whose product is `‖x − y‖²`, and its least value."""
    x_square, y_square = (each.square().sum(dim=1, keepdim=True) for each in (x, y))
    left = torch.cat([x, x_square, torch.ones_like(x_square)], dim=1)
    right = torch.cat([-2 * y, torch.ones_like(y_square), y_square], dim=1)
    return left.mT.contiguous(), right, _FLOOR * y_square.mean() + 1e-20


def _blocks(like: Tensor, kinds: Sequence[torch.dtype]) -> Iterator[tuple[slice, list[Tensor]]]:
    """Runs of rows of a (part, row, column) tensor, with scratch of each kind that all share."""
    parts, rows, columns = like.shape
    step = min(rows, max(1, (_GPU_BLOCK if like.is_cuda else _CPU_BLOCK) // (parts * columns)))
    scratch = [like.new_empty(parts * step * columns, dtype=kind) for kind in kinds]
    for first in range(0, rows, step):
        size = parts * min(step, rows - first) * columns
        yield slice(first, first + step), [each[:size].view(parts, -1, columns) for each in scratch]
