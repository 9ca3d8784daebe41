"""Why the baselines fail far from home: their distances by true distance, and the temperature.

    python benchmarks/baselines.py OUT RUN...

Each RUN is a finished run of `crl`, `cmd1` or `qrl` on a grid. The table is `results.json` in OUT.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from farreach.config.load import load_experiment
from farreach.rundir.checkpoints import require_newest
from farreach.rundir.results import Row, row, table, write_results
from farreach.rundir.run import Run
from farreach.trained.evaluator import Evaluator

COLD = 0.1  # the temperature that the paper's text names for tabular policies
PAIRS = 200


def rows_of(run: Run) -> Iterator[Row]:
    experiment = load_experiment(run.config_path, {"agent.temperature": COLD})
    config, evaluator = experiment.config, Evaluator(experiment)
    evaluator.policy.load(require_newest(run.path).learner.policy_weights)
    critic = f" {config.agent.critic} {config.agent.loss}" if config.method == "crl" else ""
    name = f"{config.method}{critic}, {config.agent.waves} waves, {config.budget.updates} updates"
    trial = evaluator.trial(config.evaluation.episodes)
    cold_bins = trial.bins("train", [trial.run(evaluator.policy.towards)])
    rng = np.random.default_rng(0)
    for own, cold in zip(run.evaluation["bins"], cold_bins, strict=True):
        steps = own["high"]
        pairs = evaluator.task.evaluation_pairs(rng, PAIRS, steps - 1, steps)
        learned = evaluator.policy.distance(pairs.start, pairs.goal)
        yield row(name, "success", [own["success"]], steps)
        yield row(name, "cold_success", [cold["success"]], steps)
        yield row(name, "learned_distance", [learned.mean()], steps)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("runs", type=Run, nargs="+")
    arguments = parser.parse_args()
    rows = [each for run in arguments.runs for each in rows_of(run)]
    hardware = {
        json.loads((run.path / "run.json").read_text())["hardware"] for run in arguments.runs
    }
    write_results(arguments.out, "baselines", "; ".join(sorted(hardware)), rows)
    print(table(rows))
