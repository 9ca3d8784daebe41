"""Trains examples/reacher.yaml, and writes the errors of its final weights to `results.json`.

    python benchmarks/reacher.py runs/reacher 0 1 2

The numbers are seeds. Every run that has finished in the folder is counted, and not trained again.
"""

import argparse
import json
import statistics
import time
from pathlib import Path

import farreach
from farreach.rundir.results import row, table, write_results
from farreach.rundir.run import Run

EXAMPLE = Path(__file__).parent.parent / "examples" / "reacher.yaml"


def figures(run: Run) -> dict[tuple[str, str], float]:
    result = run.evaluation or {}
    found = {("do nothing", "error"): result["idle_error"]}
    for split in ("train", "unseen"):
        errors = [each["error"] for each in result["domains"] if each["split"] == split]
        bins = [each for each in result["bins"] if each["split"] == split]
        successes, episodes = (sum(each[key] for each in bins) for key in ("successes", "episodes"))
        found[split, "error"] = statistics.mean(errors)
        found[split, "worst_domain_error"] = max(errors)
        found[split, "success"] = successes / episodes
    return found | {("run", "core_seconds"): float((run.path / "core_seconds").read_text())}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("seeds", nargs="+", type=int)
    arguments = parser.parse_args()
    for seed in arguments.seeds:
        out, before = arguments.folder / str(seed), time.process_time()
        if not (out / "core_seconds").exists():
            keys = {"seed": seed, "runtime": "inline", "learners.device": "cpu"}
            farreach.train(EXAMPLE, keys, out=out)
            (out / "core_seconds").write_text(f"{time.process_time() - before:.0f}\n")
    runs = [Run(done.parent) for done in sorted(arguments.folder.glob("*/core_seconds"))]
    measured = [figures(run) for run in runs]
    rows = [row(*key, [each[key] for each in measured]) for key in measured[0]]
    hardware = json.loads((runs[0].path / "run.json").read_text())["hardware"]
    write_results(arguments.folder, "reacher", hardware, rows)
    print(table(rows))
