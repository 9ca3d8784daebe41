"""Scores the weights of a finished horizon study again, at another Boltzmann temperature.

    python benchmarks/horizon_temperature.py runs/horizon 0.3 --out runs/horizon-temperature

The value is the median of the seeds, and the interval their range.
"""

import argparse
from collections import defaultdict
from pathlib import Path

from farreach.config.load import load_experiment
from farreach.core import machine
from farreach.rundir import checkpoints
from farreach.rundir.results import row, table, write_results
from farreach.trained.evaluator import Evaluator

VARIANTS = ("cmd1", "crl-l2-backward", "crl-mlp-backward")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("study", type=Path)
parser.add_argument("temperature", type=float)
parser.add_argument("--out", type=Path, required=True)
arguments = parser.parse_args()

rates = defaultdict(list)
for name in VARIANTS:
    for run in sorted(arguments.study.glob(f"runs/{name}-seed-*")):
        keys = {"agent.temperature": arguments.temperature}
        evaluator = Evaluator(load_experiment(run / "config.yaml", keys))
        evaluator.policy.load(checkpoints.require_newest(run).learner.policy_weights)
        trial = evaluator.trial(evaluator.config.episodes)
        for each in trial.bins("train", [trial.run(evaluator.policy.towards)]):
            rates[name, each["high"]].append(each["success"])
rows = [row(name, "success", values, at) for (name, at), values in rates.items()]
arguments.out.mkdir(parents=True, exist_ok=True)
about = {"temperature": arguments.temperature}
write_results(arguments.out, "horizon-temperature", machine.hardware(), rows, **about)
print(table(rows))
