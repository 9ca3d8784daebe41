"""The learner on Ray with a core to itself, against the same learner on batches in memory."""

import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import torch

from farreach.bench.child import Child
from farreach.bench.learner import count_of
from farreach.bench.recording import record
from farreach.bench.speed.sac import BARE, steady_rate
from farreach.bench.speed.turns import OURS, Effort, compare, cores, pin, pinned, timed
from farreach.config.load import load_experiment, parse_overrides
from farreach.deploy.training.plan import Plan, make_plan
from farreach.learners.base.learner import Learner
from farreach.learners.base.stepping import EagerStepper
from farreach.rundir.results import Row
from farreach.rundir.run import Run

_UPDATES = 1000  # on Ray, for each second of `Effort.seconds`
_STRETCH = 6  # the limit's turn, in such seconds: about as long as that on Ray


def measure(effort: Effort) -> list[Row]:
    keys = BARE | {
        "seed": effort.seed,
        "budget.updates": max(200, round(_UPDATES * effort.seconds)),
    }
    words = [f"{key}={value}" for key, value in keys.items()]
    plan = make_plan(load_experiment("point-maze", parse_overrides(words)))
    own, *others = cores()
    sides = {
        OURS: partial(_on_ray, words, own, others),
        "limit": partial(pinned([own])(rate_in_memory), plan, _STRETCH * effort.seconds),
    }
    return compare("learner", "updates_per_second", sides, effort.repeats)


def _on_ray(words: list[str], own: int, others: list[int]) -> float:
    """The driver, the actor, the shards and all of Ray share the other cores."""
    with (
        pinned(others),
        tempfile.TemporaryDirectory() as folder,
        closing(Child(["point-maze", *words], Path(folder, "run"))) as child,
    ):
        while child.running() and "learner-0" not in child.workers:
            time.sleep(0.05)
        if child.running():
            pin(child.workers["learner-0"][0], [own])
        child.require_success()
        return steady_rate(Run(Path(folder, "run")))


def rate_in_memory(plan: Plan, seconds: float) -> float:
    """The method's updates and nothing else: no fetching, no checks and no snapshots."""
    method, stepper = Learner(plan.recipe).method, EagerStepper()
    for update, recorded in record(plan).items():
        batches = {
            name: {field: torch.from_numpy(values) for field, values in batch.items()}
            for name, batch in recorded.items()
        }
        block = partial(stepper.run, method.phase(update), batches, count_of(batches))
        block()
    return count_of(batches) * timed(lambda: bool(block()), seconds)()
