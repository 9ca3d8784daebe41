"""Trains the point-maze preset on many mazes, and tabulates every finished run in a folder.

    python benchmarks/point_maze.py runs/mazes                  # the built-in and untuned mazes
    python benchmarks/point_maze.py runs/mazes rooms:1 my.txt:0

A run that has finished is not trained again. The table is `results.json` in the same folder.
"""

import argparse
import json
import resource
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from rates import success_row

from farreach.rundir.results import Row, row, table, write_results
from farreach.rundir.run import Run

HERE = Path(__file__).parent
UNTUNED = [HERE.parent / "examples" / "my-maze.txt", *sorted(HERE.glob("mazes/*.txt"))]
CELLS = [f"corridors:{seed}" for seed in range(3)]
CELLS += [f"{maze}:0" for maze in ("rooms", "loops", "one-way", *UNTUNED)]


def train(cell: str, folder: Path) -> None:
    maze, seed = cell.rsplit(":", 1)
    out = folder / f"{Path(maze).stem}.{seed}"
    if not (out / "core_seconds").exists():
        keys = ["runtime=inline", "learners.device=cpu", f"seed={seed}", f"task.maze={maze}"]
        before = core_seconds()
        command = [sys.executable, "-m", "farreach", "train", "point-maze", *keys, "--out", out]
        subprocess.run(command, check=True)
        (out / "core_seconds").write_text(f"{core_seconds() - before:.0f}\n")


def core_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def maze_rows(name: str, runs: list[Run]) -> list[Row]:
    """Success in each bin, as a mean over seeds and placed at the bin's far edge; then the cost."""
    rows = []
    for bins in zip(*(run.evaluation["bins"] for run in runs if run.evaluation), strict=True):
        rates = [each["success"] for each in bins]
        rows.append(success_row(name, rates, bins[0]["episodes"], at=bins[0]["high"]))
    costs = [float((run.path / "core_seconds").read_text()) for run in runs]
    return [*rows, row(name, "core_seconds", costs)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cells", nargs="*", default=CELLS, metavar="MAZE:SEED")
    arguments = parser.parse_args()
    for cell in arguments.cells:
        train(cell, arguments.folder)
    by_maze, hardware = defaultdict(list), set()
    for finished in sorted(arguments.folder.glob("*/core_seconds")):
        by_maze[finished.parent.stem].append(Run(finished.parent))
        hardware.add(json.loads(finished.with_name("run.json").read_text())["hardware"])
    rows = [each for name, runs in by_maze.items() for each in maze_rows(name, runs)]
    write_results(arguments.folder, "point-maze", "; ".join(sorted(hardware)), rows)
    print(table(rows))
