"""Whole runs of this checkout and of another, in turn: start-up, evaluation and report included.

    git worktree add ../before COMMIT
    python benchmarks/whole_runs.py ../before OUT point-maze [KEY=VALUE ...] [--seeds 3]

Each side has its own presets. The keys go to this checkout alone, so that it can be trained just as
far as the other's success. Repeat the command with other presets, or after a stop: it keeps the
runs that OUT has. Wall time means something only on an idle machine.
"""

import argparse
import json
import time
from contextlib import chdir, closing, suppress
from pathlib import Path
from statistics import fmean

import psutil

from farreach.bench.child import Child
from farreach.core import machine
from farreach.rundir.results import row, table, write_results
from farreach.rundir.run import Run

PAIRS = "evaluation.seed=1"  # keys are chosen on the default's pairs


def train(code, arguments, out):
    began, spent = time.monotonic(), {}
    with (
        chdir(code),
        closing(Child(arguments, out, environment={"PYTHONPATH": str(code)})) as child,
    ):
        while child.running():
            for process in child.family():
                with suppress(psutil.Error):
                    spent[process.pid] = sum(process.cpu_times()[:2])
            time.sleep(0.5)
        child.require_success()
    wall, run = time.monotonic() - began, Run(out)
    return {
        "wall_seconds": wall,
        "training_seconds": run.metrics[-1]["seconds"],
        "core_seconds": sum(spent.values()),
        "far_success": run.evaluation["bins"][-1]["success"],
    }


def tabulate(runs):
    """Means, so that success is pooled over the seeds."""
    rows = []
    for name, seeds in runs.items():
        for metric in seeds[0]:
            values = [each[metric] for each in seeds]
            rows.append(row(name, metric, values) | {"value": round(fmean(values), 4)})
    return rows


def main(before, out, preset, keys, seeds):
    out = out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    kept = out / "runs.json"
    runs = json.loads(kept.read_text()) if kept.exists() else {}
    sides = ("now", Path(__file__).parent.parent, keys), ("before", before, ())
    for seed in range(seeds):
        for side, code, own in sides:
            done = runs.setdefault(" ".join([preset, *own, side]), [])
            if len(done) == seed:
                folder = out / f"{time.time():.0f}-{side}"
                done.append(train(code.resolve(), [preset, *own, f"seed={seed}", PAIRS], folder))
                kept.write_text(json.dumps(runs))
    rows = tabulate(runs)
    write_results(out, "whole-runs", machine.hardware(), rows)
    print(table(rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("before", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("preset")
    parser.add_argument("keys", nargs="*")
    parser.add_argument("--seeds", type=int, default=1)
    main(**vars(parser.parse_args()))
