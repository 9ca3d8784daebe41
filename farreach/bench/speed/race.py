"""Core-seconds until a policy reaches 0.9 in the farthest bin of the default maze."""

import itertools
import logging
import math
import statistics
import tempfile
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from farreach.actors.evaluation import Steering, run_episodes, select
from farreach.bench.child import Child
from farreach.bench.speed import sb3
from farreach.bench.speed.learner import rate_in_memory
from farreach.bench.speed.turns import Effort
from farreach.config.load import load_experiment
from farreach.config.schema import Config
from farreach.deploy.training.plan import make_plan
from farreach.rundir.results import Row, row
from farreach.trained.evaluator import Trial
from farreach.trained.loading import restore

logger = logging.getLogger(__name__)

TARGET = 0.9
HANDICAP = 10  # times as long as `cqm` took, for each rival
RIVALS = ("qrl", "cmd1", "sb3")
_MARGIN = 1.2  # on a rival's updates, in case it runs faster than it was timed
_GLANCE = 25  # episodes; the rest are played only if half of these succeed
_SHARES = (0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0)  # of its time, at which a rival is scored

Standings = Generator[tuple[float, Steering], None, None]
"""The core-seconds spent so far, and the policy that they bought."""


@dataclass(frozen=True)
class Finish:
    seconds: float  # when it reached the target, or else when it was stopped
    success: float  # the best that it scored


def measure(effort: Effort, keys: Mapping[str, Any] | None = None) -> list[Row]:
    """`cqm` on a seed for each repeat. The rivals, who take far longer, on the first seed."""
    common = {
        "runtime": "inline",
        "learners.device": "cpu",
        "evaluation.interim": 0,
        **(keys or {}),
    }
    seeds = range(effort.seed, effort.seed + effort.repeats)
    finishes = {"cqm": [_race("cqm", common | {"seed": seed}) for seed in seeds]}
    allowed = HANDICAP * statistics.median(each.seconds for each in finishes["cqm"])
    finishes |= {name: [_race(name, common | {"seed": effort.seed}, allowed)] for name in RIVALS}
    rows = []
    for name, own in finishes.items():
        reached = [each.seconds for each in own if each.success >= TARGET]
        rows += [
            row(f"far/{name}", "core_seconds_to_target", reached),
            row(f"far/{name}", "core_seconds_trained", [each.seconds for each in own]),
            row(f"far/{name}", "best_success", [each.success for each in own]),
        ]
    return rows


def _race(name: str, keys: dict[str, Any], allowed: float = 0.0) -> Finish:
    """Scoring is not on the clock."""
    keys = keys | {"method": "sac" if name == "sb3" else name}
    experiment = load_experiment("point-maze", keys)
    if name == "sb3":
        standings = _of_sb3(experiment.config, _marks(allowed))
    elif allowed:
        # Its schedule must end about when its time does, and no sooner.
        rate = rate_in_memory(make_plan(experiment), min(4.0, allowed))
        keys["budget.updates"] = math.ceil(_MARGIN * allowed * rate)
        standings = _of_farreach(keys, _marks(allowed))
    else:
        standings = _of_farreach(keys, itertools.count())
    evaluation, best, seconds = experiment.config.evaluation, 0.0, 0.0
    trial = Trial(experiment.build_task(), evaluation.episodes, evaluation.seed)
    with closing(standings):
        for seconds, steering in standings:
            best = max(best, success := _score(trial, steering))
            logger.info("far/%s: %.2f after %.1f core-seconds", name, success, seconds)
            if best >= TARGET:
                break
    return Finish(seconds, best)


def _marks(allowed: float) -> Iterator[float]:
    return (allowed * share for share in _SHARES)


def _score(trial: Trial, steering: Steering) -> float:
    def successes(rows: slice) -> list[bool]:
        pairs = select(trial.groups[-1], rows)
        if not len(pairs):
            return []
        return list(run_episodes(trial.task, 0, [pairs], steering, trial.reset_seed).success)

    found = successes(slice(_GLANCE))
    if np.mean(found) >= 0.5:
        found += successes(slice(_GLANCE, None))
    return float(np.mean(found))


def _of_farreach(keys: dict[str, Any], marks: Iterator[float]) -> Standings:
    """A plain `farreach train`, timed from its very start: at the marks, and at its end."""
    words = [f"{key}={value}" for key, value in (keys | {"checkpoints.seconds": 1}).items()]
    budget = load_experiment("point-maze", keys).config.budget.updates
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Child(["point-maze", *words], run := Path(folder, "run"))) as child,
    ):
        seen, due = 0, next(marks)
        while seen < budget:
            time.sleep(0.05)
            if not child.running():
                child.require_success()
            newest = max((int(at.stem) for at in run.glob("checkpoints/[0-9]*")), default=0)
            if newest > seen:
                seen, seconds = newest, sum(child.process.cpu_times()[:2])
                if seconds >= due or seen == budget:
                    child.process.suspend()
                    yield seconds, restore(run)[0].towards
                    child.process.resume()
                    due = next((mark for mark in marks if mark > seconds), math.inf)


def _of_sb3(config: Config, marks: Iterator[float]) -> Standings:
    """With the settings that the preset gives `sac`, but for its Fourier features."""
    model, spent = sb3.sac(config), 0.0
    for mark in marks:
        spent += sb3.train(model, mark - spent, time.process_time)
        yield spent, partial(sb3.towards, model)
