"""Whole runs of this checkout and of another, in turn: start-up, evaluation and report included.

    git worktree add ../before COMMIT
    python benchmarks/whole_runs.py ../before OUT point-maze [KEY=VALUE ...]

Each side has its own presets. The keys go to this checkout alone, so that it can be trained just as
far as the other's success. Repeat the command with other presets, or after a stop: it keeps the
rows that OUT has. Wall time means something only on an idle machine.
"""

import json
import sys
import time
from contextlib import chdir, closing, suppress
from pathlib import Path

import psutil

from farreach.bench.child import Child
from farreach.core import machine
from farreach.rundir.results import row, table, write_results
from farreach.rundir.run import Run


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


def main(before, out, preset, *words):
    out = Path(out).resolve()
    out.mkdir(parents=True, exist_ok=True)
    kept = out / "results.json"
    rows = json.loads(kept.read_text())["rows"] if kept.exists() else []
    sides = ("now", Path(__file__).parent.parent, words), ("before", Path(before), ())
    for side, code, own in sides:
        name = " ".join([preset, *own, side])
        if all(each["name"] != name for each in rows):
            figures = train(code.resolve(), [preset, *own], out / f"{time.time():.0f}-{side}")
            rows += [row(name, metric, [value]) for metric, value in figures.items()]
            write_results(out, "whole-runs", machine.hardware(), rows)
    print(table(rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
