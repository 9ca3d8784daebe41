"""The all-pairs MRN head, forward and backward, against broadcasting."""

import itertools
import os
from collections.abc import Callable

import torch
from torch import Tensor
from torch.profiler import ProfilerActivity, profile

from farreach.bench.speed.turns import OURS, Effort, compare, timed
from farreach.learners.all_pairs import mrn_pairs
from farreach.learners.heads import mrn
from farreach.rundir.results import Row, row

PARTS, PART = 8, 64
BATCHES = (256, 1024)
MEMORY_PARTS = (16, 64, 256)
HEADS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    OURS: lambda x, y: mrn_pairs(x, y, PARTS),
    "broadcast": lambda x, y: mrn(x[:, None], y, PARTS),
}


def measure(effort: Effort, batches: tuple[int, ...] = BATCHES) -> list[Row]:
    rows = []
    for batch in batches:
        sides = {side: timed(one_pass(side, batch, PART), effort.seconds) for side in HEADS}
        rows += compare("mrn", "passes_per_cpu_second", sides, effort.repeats, batch)
    for side, part in itertools.product(HEADS, MEMORY_PARTS):
        held = peak_bytes(one_pass(side, batches[0], part)) / 2**20
        rows.append(row(f"mrn/{side}", "peak_mib", [held], PARTS * part))
    return rows


def one_pass(side: str, batch: int, part: int) -> Callable[[], int]:
    generator = torch.Generator().manual_seed(0)
    x, y = (
        each.requires_grad_() for each in torch.randn(2, batch, PARTS * part, generator=generator)
    )
    weights = torch.randn(batch, batch, generator=generator)

    def work() -> int:
        torch.autograd.grad(HEADS[side](x, y), (x, y), weights)
        return 1

    return work


def peak_bytes(work: Callable[[], object]) -> int:
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # or it prints its every start and stop
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
        work()
    events = profiler.profiler.kineto_results.events()
    changes = sorted((at.start_ns(), at.nbytes()) for at in events if at.name() == "[memory]")
    return int(max(itertools.accumulate(change for _, change in changes)))
