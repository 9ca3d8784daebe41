"""Times `farreach runs` on 1,000 copies of a finished run, of which every twentieth is damaged.

    python benchmarks/list_runs.py runs/a runs/listing

The copies are hard links, so both folders must be on one disk. The table is `results.json`.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

from farreach.core import machine
from farreach.rundir import checkpoints
from farreach.rundir.results import row, table, write_results

RUNS, EVERY, REPEATS = 1000, 20, 3


def fill(folder: Path, run: Path) -> set[str]:
    """Gives the damaged runs, each with one file cut in half."""
    final = checkpoints.paths(run)[0].relative_to(run)
    names, damaged = cycle(["run.json", "config.yaml", "evaluation.json", final]), set()
    for index in range(RUNS):
        copy = shutil.copytree(run, folder / str(index), copy_function=os.link)
        if index % EVERY == 0:
            content = (file := copy / next(names)).read_bytes()
            file.unlink()
            file.write_bytes(content[: len(content) // 2])
            damaged.add(str(copy))
    return damaged


def core_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    samples = []
    with tempfile.TemporaryDirectory(dir=arguments.folder) as many:
        damaged = fill(Path(many), arguments.run)
        for _ in range(REPEATS):
            began, used = time.monotonic(), core_seconds()
            text = subprocess.check_output([sys.executable, "-m", "farreach", "runs", many])
            seconds, cost = time.monotonic() - began, core_seconds() - used
            lines = [line.split() for line in text.decode().splitlines()[1:]]
            marked = {path for path, state, *_ in lines if state == "damaged"}
            samples.append(
                (seconds, cost, len(lines), len(marked & damaged), len(marked - damaged))
            )
    metrics = ("seconds", "core_seconds", "listed", "marked_rightly", "marked_wrongly")
    rows = [row("runs", *each) for each in zip(metrics, zip(*samples, strict=True), strict=True)]
    files = sum(path.is_file() for path in arguments.run.rglob("*"))
    about = {"files_a_run": files, "damaged": len(damaged), "load": round(os.getloadavg()[0], 1)}
    write_results(arguments.folder, "list-runs", machine.hardware(), rows, **about)
    print(table(rows))
