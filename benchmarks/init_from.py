"""Moves a wall of the default maze, and counts the steps to success with `init_from` and without.

    python benchmarks/init_from.py runs/init-from [SEED ...]

Every run is the point-maze preset, ended by `budget.until_success=0.95`. All seeds start from one
run on the default maze. A run that has finished is not trained again. The table is `results.json`
in the same folder.
"""

import argparse
from pathlib import Path
from statistics import fmean
from typing import Any

import farreach
from farreach.analysis.results.seeds import SeedMean
from farreach.config.load import load_experiment
from farreach.core import machine
from farreach.deploy.training.driver import drive
from farreach.rundir.results import Row, row, table, write_results

TARGET = 0.95
MOVED = {"task.maze": str(Path(__file__).with_name("corridors-moved.txt"))}
STEPS = ("env_steps", "steps_to_far")  # until every bin passes, and until the farthest first does
KEYS = {
    "runtime": "inline",
    "learners.device": "cpu",
    "budget.until_success": TARGET,
    "evaluation.interim": 23,  # every 250 updates
    "evaluation.episodes": 100,
    "evaluation.critic_batch": 8,
}


def trained(out: Path, seed: int, keys: dict[str, str]) -> dict[str, Any]:
    experiment = load_experiment("point-maze", KEYS | keys | {"seed": seed})
    run = drive(experiment, out, resume=True, report=False)
    result = run.evaluation or {}
    judged = [record for record in run.metrics if record["kind"] == "evaluation"]
    far = [each["env_steps"] for each in judged if each["bins"][-1]["success"] >= TARGET]
    if not far:
        raise SystemExit(f"{out} never reached {TARGET} in its farthest bin.")
    return result | {"steps_to_far": far[0]}


def by_seed(name: str, metric: str, values: list[float]) -> Row:
    interval = SeedMean(metric, dict(enumerate(values))).interval if values[1:] else None
    return row(name, metric, values) | {
        "value": fmean(values),
        "interval": interval,
        "by_seed": values,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("seeds", nargs="*", type=int, default=[0, 1, 2], metavar="SEED")
    arguments = parser.parse_args()
    source = arguments.folder / "source.0"
    results = {"source": [trained(source, 0, {})]}
    for name, keys in (("init_from", MOVED | {"init_from": str(source)}), ("fresh", MOVED)):
        results[name] = [
            trained(arguments.folder / f"{name}.{at}", at, keys) for at in arguments.seeds
        ]
    untrained = farreach.evaluate(source, MOVED)["bins"][-1]["success"]
    rows = [by_seed("source on the changed maze", "far_success", [untrained])]
    for name, runs in results.items():
        for key in ("updates", *STEPS):
            rows.append(by_seed(name, key, [run[key] for run in runs]))
        rows.append(by_seed(name, "far_success", [run["bins"][-1]["success"] for run in runs]))
    pairs = list(zip(results["init_from"], results["fresh"], strict=True))
    for key in STEPS:
        rows.append(by_seed("init_from / fresh", key, [one[key] / two[key] for one, two in pairs]))
    write_results(arguments.folder, "init-from", machine.hardware(), rows)
    print(table(rows))
