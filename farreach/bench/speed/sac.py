"""SAC's updates a second from end to end: collecting, storing, drawing and learning."""

import tempfile
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from farreach.bench.speed import rllib, sb3
from farreach.bench.speed.turns import OURS, Effort, compare, cores, pinned
from farreach.config.experiment import Experiment
from farreach.config.load import load_experiment
from farreach.config.schema import Config
from farreach.deploy.training.driver import drive
from farreach.rundir.results import Row
from farreach.rundir.run import Run

SETTINGS = {
    "method": "sac",
    "agent.waves": 0,  # the peers' networks have no such inputs
    "budget.steps_per_update": 1,  # as both peers have it
    "budget.warmup_steps": 1280,
    "actors.simulations": 8,
}
BARE = {
    "learners.device": "cpu",
    "actors.count": 1,
    "evaluation.interim": 0,
    "evaluation.episodes": 1,
    "evaluation.critic_batch": 3,
    "ray.dashboard": False,
}
_UPDATES = 1000  # of ours, for each second of `Effort.seconds`
_STRETCH = 2  # a peer's turn, in such seconds


def measure(effort: Effort) -> list[Row]:
    experiment = _experiment(effort, "inline")
    peer = partial(_of_sb3, experiment.config, _STRETCH * effort.seconds)
    with pinned(cores()[:1]):
        sides = {OURS: partial(_of_farreach, experiment), "sb3": peer}
        return compare("sac", "updates_per_second", sides, effort.repeats)


def measure_on_ray(effort: Effort) -> list[Row]:
    experiment = _experiment(effort, "ray")
    peer = partial(rllib.updates_per_second, experiment.config, _STRETCH * effort.seconds)
    sides = {OURS: partial(_of_farreach, experiment), "rllib": peer}
    rows = compare("sac", "updates_per_second", sides, effort.repeats)
    return [rows[0] | {"name": f"sac/{OURS}-ray"}, *rows[1:]]


def steady_rate(run: Run) -> float:
    """Updates a second, without the first tenth of them."""
    records = [each for each in run.metrics if each["kind"] == "train"]
    first, last = records[len(records) // 10], records[-1]
    return float((last["updates"] - first["updates"]) / (last["seconds"] - first["seconds"]))


def _experiment(effort: Effort, runtime: str) -> Experiment:
    updates = max(200, round(_UPDATES * effort.seconds))
    own: Mapping[str, Any] = {"runtime": runtime, "seed": effort.seed, "budget.updates": updates}
    return load_experiment("point-maze", {**SETTINGS, **BARE, **own})


def _of_farreach(experiment: Experiment) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return steady_rate(drive(experiment, Path(folder, "run"), resume=False, report=False))


def _of_sb3(config: Config, seconds: float) -> float:
    model = sb3.sac(config).learn(config.budget.warmup_steps + 2 * config.actors.simulations)
    first = model._n_updates
    took = sb3.train(model, seconds, time.perf_counter)
    return (model._n_updates - first) / took
