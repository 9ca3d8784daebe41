"""What more actors, shards, learners and nodes buy: for collection alone, and for training."""

import logging
import math
import shutil
import statistics
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from farreach.config.experiment import Experiment
from farreach.config.load import load_experiment
from farreach.core.errors import InputError, Interrupted, NoCapacity
from farreach.deploy.monitoring.status import Status
from farreach.deploy.runtimes.launch import cluster_nodes
from farreach.deploy.training.driver import drive
from farreach.deploy.training.durable_log import discard_log
from farreach.deploy.training.pacing.bottleneck import NOTICEABLE
from farreach.deploy.training.plan import make_plan
from farreach.rundir.results import Row, row
from farreach.rundir.run import Run

logger = logging.getLogger(__name__)

KEYS = {
    "actors": "actors.count",
    "shards": "replay.shards",
    "learners": "learners.count",
    "nodes": "ray.nodes",
}
Figures = dict[str, list[float]]
"""By metric, a value for each repeat."""


@dataclass(frozen=True)
class Study:
    source: str
    overrides: Mapping[str, Any]
    modes: Sequence[str]
    factors: Sequence[str]
    repeats: int
    seconds: float  # of one window of collection
    target: float  # success in the farthest bin

    def experiment(self, changes: Mapping[str, Any]) -> Experiment:
        experiment = load_experiment(self.source, {**self.overrides, **changes})
        if experiment.dataset:
            raise InputError("This measures actors, and a run on task.dataset has none. Unset it.")
        return experiment


class _Sample(NamedTuple):
    seconds: float
    driver_seconds: float
    steps: int
    updates: int
    lag: int
    waiting: dict[tuple[str, str], float]


def _sample(status: Status) -> _Sample:
    clocks = (time.monotonic(), time.process_time())
    return _Sample(
        *clocks, status.tally.env_steps, status.updates, status.policy_lag, {**status.waiting}
    )


def _points(study: Study, mode: str) -> Iterator[tuple[str, int, dict[str, Any]]]:
    """One factor at a time, doubling from 1 up to the config's, which the others keep."""
    config = study.experiment({}).config
    most = {
        "actors": config.actors.fixed or 2,
        "shards": config.replay.shards,
        "learners": config.learners.count if mode == "training" else 1,
        "nodes": config.ray.nodes
        or (cluster_nodes(config.ray.address) if config.ray.address else 1),
    }
    full = {KEYS[factor]: most[factor] for factor in ("actors", "shards", "learners")}
    if config.ray.address:
        full["ray.nodes"] = most["nodes"]
    varied = [factor for factor in study.factors if most[factor] > 1] or ["actors"]
    for factor in varied:
        for count in sorted({*(2**n for n in range(most[factor].bit_length())), most[factor]}):
            changes: dict[str, Any] = full | {KEYS[factor]: count}
            if factor == "nodes":  # each node brings its share of the actors
                changes["actors.count"] = math.ceil(most["actors"] * count / most["nodes"])
            yield factor, count, changes


def _observe(experiment: Experiment, out: Path, seconds: float | None) -> list[_Sample]:
    """Samples, one at each change, from when every worker is at work; for `seconds`, if given."""
    samples: list[_Sample] = []
    over = threading.Event()
    config = experiment.config
    warm = 2 * (config.actors.fixed or 1) * make_plan(experiment).rollout_steps

    def follow(status: Status) -> None:
        while not over.wait(0.02) and status.updates < status.budget:
            now = _sample(status)
            working = now.steps >= warm if seconds else now.updates > 0
            changed = not samples or now[2:4] != samples[-1][2:4]
            if working and changed and status.workers["evaluator"]:
                samples.append(now)
                status.stop = seconds is not None and now.seconds - samples[0].seconds > seconds

    def watch(status: Status) -> None:
        threading.Thread(target=follow, args=(status,), daemon=True).start()

    try:
        drive(experiment, out, resume=False, watcher=watch)
    except Interrupted:
        if not (seconds and samples and samples[-1].seconds - samples[0].seconds > seconds):
            raise
    finally:
        over.set()
        discard_log(config, out)
    return samples


def _rates(samples: Sequence[_Sample]) -> dict[str, float]:
    if len(samples) < 2:
        return {}
    first, last = samples[0], samples[-1]
    elapsed = last.seconds - first.seconds
    waits = {
        f"{role}_waits_for_{reason}": (last.waiting[role, reason] - before) / elapsed
        for (role, reason), before in first.waiting.items()
    }
    return {
        "steps_per_second": (last.steps - first.steps) / elapsed,
        "updates_per_second": (last.updates - first.updates) / elapsed,
        "driver_cores": (last.driver_seconds - first.driver_seconds) / elapsed,
        "policy_lag": statistics.mean(each.lag for each in samples),
    } | waits


def _collection(study: Study, changes: dict[str, Any], out: Path) -> list[dict[str, float]]:
    """A warm-up that never ends, so that no limiter holds the actors back."""
    experiment = study.experiment(changes | {"budget.warmup_steps": 10**15})
    samples = _observe(experiment, out, study.repeats * study.seconds)
    shutil.rmtree(out)
    cuts = [round(turn * (len(samples) - 1) / study.repeats) for turn in range(study.repeats + 1)]
    windows = [_rates(samples[cuts[turn] : cuts[turn + 1] + 1]) for turn in range(study.repeats)]
    kept = ("steps_per_second", "driver_cores")
    return [{metric: window[metric] for metric in kept} for window in windows if window]


def _training(study: Study, changes: dict[str, Any], out: Path) -> list[dict[str, float]]:
    repeats, seed = [], study.experiment({}).config.seed
    for repeat in range(study.repeats):
        run = out / f"seed-{seed + repeat}"
        rates = _rates(_observe(study.experiment(changes | {"seed": seed + repeat}), run, None))
        for record in Run(run).metrics:
            scores = [at["success"] for at in record.get("bins", ()) if at["success"] is not None]
            if scores and scores[-1] >= study.target:
                rates.setdefault("seconds_to_target", record["seconds"])
        repeats.append(rates)
    return repeats


def bottleneck(figures: Figures) -> str:
    """Whoever the learners wait for; themselves, if they hardly wait."""
    waits = {
        "actors": statistics.median(figures["learner_waits_for_limiter"]),
        "replay": statistics.median(figures["learner_waits_for_replay"]),
        "learners": NOTICEABLE,
    }
    return max(waits, key=lambda role: waits[role])


def measure(study: Study, out: Path) -> list[Row]:
    rows = []
    for mode in study.modes:
        points = list(_points(study, mode))
        for _, _, changes in points:  # refuse a bad point before the first one runs
            make_plan(study.experiment(changes))
        measured: dict[str, list[dict[str, float]]] = {}
        single: dict[str, float] = {}
        for factor, count, changes in points:
            label = "-".join([mode, *(f"{key}={value}" for key, value in changes.items())])
            if label not in measured:
                logger.info("Measuring %s", label)
                measured[label] = []
                with suppress(NoCapacity):  # too few nodes for the other roles: no figure
                    run = _collection if mode == "collection" else _training
                    measured[label] = run(study, changes, out / "runs" / label)
            figures: Figures = {"steps_per_second": []}
            figures |= {"seconds_to_target": []} if mode == "training" else {}
            for repeat in measured[label]:
                for metric, value in repeat.items():
                    figures.setdefault(metric, []).append(value)
            if rates := figures["steps_per_second"]:
                each = single.setdefault(factor, statistics.median(rates) / count)
                figures["efficiency"] = [rate / (each * count) for rate in rates]
            found = [row(f"{mode}/{factor}", *figure, count) for figure in figures.items()]
            if "policy_lag" in figures:
                found[0]["bottleneck"] = bottleneck(figures)
            rows += found
    return rows
