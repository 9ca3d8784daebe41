"""The all-pairs MRN head on a GPU, forward and backward: fused, against broadcasting.

    PYTHONPATH=. python benchmarks/gpu_head.py runs/gpu-head

Each is timed as eager calls and inside a CUDA graph, where a single learner has it.
"""

import argparse
from functools import partial
from pathlib import Path

import torch
from triton.testing import do_bench, do_bench_cudagraph

from farreach.bench.speed.mrn import BATCHES, HEADS, PART, one_pass
from farreach.bench.speed.turns import Effort, compare
from farreach.results import table, write_results

TIMERS = {"eager": do_bench, "graph": do_bench_cudagraph}


def rate(kind: str, side: str, batch: int) -> float:
    return 1000 / float(TIMERS[kind](one_pass(side, batch, PART, "cuda")))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder, rows = parser.parse_args().folder, []
    for kind in TIMERS:
        for batch in BATCHES:
            sides = {side: partial(rate, kind, side, batch) for side in HEADS}
            rows += compare(f"mrn-{kind}", "passes_per_second", sides, Effort.repeats, batch)
    folder.mkdir(parents=True, exist_ok=True)
    hardware, versions = torch.cuda.get_device_name(), {"torch": torch.__version__}
    write_results(folder, "gpu-head", hardware, rows, versions=versions)
    print(table(rows))
