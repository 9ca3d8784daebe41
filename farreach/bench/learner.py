"""How fast a learner updates on saved batches. It needs torch and NumPy alone.

On a bare GPU machine, from a checkout: `python -m farreach.bench.learner OUT BATCHES.npz ...`
"""

import json
import platform
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from farreach.core.batches import Batch
from farreach.core.options import from_json
from farreach.core.task import TaskSpec
from farreach.learners.base.group import Group
from farreach.learners.base.learner import Recipe
from farreach.learners.base.method import Batches
from farreach.learners.base.stepping import EagerStepper, GraphStepper
from farreach.registry import METHODS
from farreach.rundir.results import Row, row, table, write_results

REPEATS = 5
Recording = Mapping[int, Mapping[str, Batch]]
"""By the update at which a phase starts: some updates' worth of its batches."""


def save(path: Path, method: str, recipe: Recipe, recording: Recording) -> None:
    about = {"format": 1, "method": method, "updates": recipe.updates}
    about |= {"agent": asdict(recipe.config), "spec": asdict(recipe.spec)}
    arrays: dict[str, Any] = {
        f"{update}/{name}/{field}": values
        for update, batches in recording.items()
        for name, batch in batches.items()
        for field, values in batch.items()
    }
    np.savez_compressed(path, about=json.dumps(about), **arrays)


def load(path: Path, device: str) -> tuple[str, Recipe, dict[int, Batches]]:
    recording: dict[int, Any] = {}
    with np.load(path, allow_pickle=False) as archive:
        about = json.loads(archive["about"].item())
        for key in (key for key in archive if key != "about"):
            update, name, field = key.split("/")
            batch = recording.setdefault(int(update), {}).setdefault(name, {})
            batch[field] = torch.from_numpy(archive[key]).to(device)
    method = METHODS[about["method"]].load()
    config, spec = from_json(method.Config, about["agent"]), from_json(TaskSpec, about["spec"])
    return about["method"], Recipe(method, config, spec, 0, about["updates"], 1), recording


def count_of(batches: Batches) -> int:
    """How many updates' worth they are."""
    return len(next(iter(next(iter(batches.values())).values())))


def measure(path: Path, device: str, seconds: float = 1.0) -> list[Row]:
    """Updates a second in each phase: eagerly, and on a GPU as CUDA graphs too."""
    name, recipe, recording = load(path, device)
    rows = []
    for kind in ("eager", "graph") if device == "cuda" else ("eager",):
        generator = torch.Generator(device)
        method = recipe.build(Group(), generator).to(device)
        stepper = GraphStepper(generator) if kind == "graph" else EagerStepper()
        for update, batches in sorted(recording.items()):
            phase = method.phase(update)
            count = count_of(batches)
            block = partial(stepper.run, phase, batches, count)
            block()
            if phase.until - update > 1:  # a calibration is not worth timing
                rates = [count * _rate(block, device, seconds) for _ in range(REPEATS + 1)]
                label = f"{name}/{phase.name}/{device}-{kind}"
                rows.append(row(label, "updates_per_second", rates[1:]))
    return rows


def _rate(block: Callable[[], object], device: str, seconds: float) -> float:
    clock = time.perf_counter if device == "cuda" else time.process_time
    began, blocks = clock(), 0
    while clock() - began < seconds:
        block()
        blocks += 1
    if device == "cuda":
        torch.cuda.synchronize()
    return blocks / (clock() - began)


def main(out: Path, paths: list[Path]) -> None:
    torch.set_num_threads(1)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    rows = [each for path in paths for each in measure(path, device)]
    hardware = torch.cuda.get_device_name() if device == "cuda" else platform.machine()
    out.mkdir(parents=True, exist_ok=True)
    write_results(out, "learner", hardware, rows, versions={"torch": torch.__version__})
    print(table(rows))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), [Path(each) for each in sys.argv[2:]])
