"""Scores a finished `ant-maze` run beside its low-level policy steered straight at the goal.

    python benchmarks/ant_maze.py runs/ant-maze

The table is `results.json` in the run's directory.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch

from farreach.config.load import load_experiment
from farreach.core.policy import Behaviour
from farreach.core.task import Array
from farreach.learners.base.agent import tensor
from farreach.rundir import checkpoints
from farreach.rundir.results import row, table, write_results
from farreach.rundir.run import Run
from farreach.trained.evaluator import Evaluator


def straight(goals: Array) -> Behaviour:
    @torch.no_grad()
    def act(observations: Array) -> Array:
        line = goals - observations[:, :2]
        headings = line / np.linalg.norm(line, axis=1, keepdims=True)
        return evaluator.policy.controller.low_level.walk(
            tensor(observations), tensor(headings)
        ).numpy()

    return act


if __name__ == "__main__":
    run = Run(Path(sys.argv[1]))
    evaluator = Evaluator(load_experiment(str(run.path / "config.yaml"), {}))
    evaluator.policy.load(checkpoints.require_newest(run.path).learner.policy_weights)
    trial = evaluator.trial(evaluator.config.episodes)
    found = {
        "cqm": run.evaluation["bins"],
        "straight line": trial.bins("train", [trial.run(straight)]),
    }
    rows = [
        row(name, "success", [each["success"]], at=each["high"]) | {"interval": each["interval"]}
        for name, bins in found.items()
        for each in bins
    ]
    hardware = json.loads((run.path / "run.json").read_text())["hardware"]
    write_results(run.path, "ant-maze", hardware, rows)
    print(table(rows))
