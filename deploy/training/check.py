"""`train --check`: tries an experiment in one process, before hours are spent on it.

What it refuses, `make_plan` refuses, and so every training does.
"""

import re
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
from PIL import Image

from farreach.actors.evaluation import openings
from farreach.config.experiment import Experiment
from farreach.config.schema import Actors, Metrics, Ray
from farreach.core.errors import InputError
from farreach.core.streams import stream
from farreach.core.task import STEADYING, Array, DomainLabel, Drifting, Explaining, Task
from farreach.deploy.training.driver import drive
from farreach.deploy.training.plan import Plan, make_plan
from farreach.rundir.destination import destination

UPDATES = 20
_SIMULATIONS = 4
_SHOWN = 6  # pairs in a domain's picture
_SIDE = 192  # pixels, to about which a view is enlarged


def check(experiment: Experiment, out: str | PathLike[str] | None) -> Iterator[str]:
    """Findings, a line each, as they are made. Raises what the run itself would."""
    if experiment.has_environment:  # first, since it helps most when something else is wrong
        task = experiment.checked_task()
        yield from _inspect(task, out, experiment.config.seed)
        experiment = replace(experiment, interface=task.spec.interface)
        del task
    if (plan := make_plan(experiment)).transfer:
        yield str(plan.transfer)
    with tempfile.TemporaryDirectory() as folder:
        run = drive(_shortened(plan), folder, resume=False, report=False)
        result = run.evaluation or {}
    if result.get("unstable"):
        yield (
            f"The physics diverged in {result['unstable']} of {result['episodes']} episodes, which "
            f"count as failures. {STEADYING}"
        )
    if result.get("dropped"):
        yield f"{result['dropped']} training episodes gave NaN or diverged, and were dropped."
    yield (
        f"The check passed: {experiment.choice.short_name} made {result['updates']} updates on "
        f"{result['env_steps']:,} steps. No run was kept."
    )


def _inspect(task: Task, out: str | PathLike[str] | None, seed: int) -> Iterator[str]:
    spec = task.spec
    actions = f"one of {spec.action_size}" if spec.discrete else f"of shape ({spec.action_size},)"
    yield (
        f"Observations have shape {spec.observation_shape}, and goals "
        f"{spec.goal_shape or spec.observation_shape}. An action is {actions}, "
        f"and an episode has up to {spec.episode_steps} steps."
    )
    if isinstance(task, Explaining):
        yield from task.findings()
    if isinstance(task, Drifting):
        for name, drift in list(task.drift().items())[1:]:
            yield (
                f"Under the same actions, {name} drifts from the first domain by "
                f"{drift['mean']:.3g} {task.scoring.unit} on average, and by "
                f"{drift['largest']:.3g} at most."
            )
    if spec.pixels:
        yield from _views(task, destination(out, "check"), seed)


def _shortened(plan: Plan) -> Experiment:
    config, spec = plan.experiment.config, plan.spec
    simulations = min(config.actors.simulations, _SIMULATIONS)
    warmup = min(config.budget.warmup_steps, simulations * spec.episode_steps * spec.domains)
    short = replace(
        config,
        runtime="inline",
        budget=replace(
            config.budget,
            updates=min(config.budget.updates, UPDATES),
            warmup_steps=warmup,
            minutes=None,
            until_success=None,
        ),
        actors=Actors(count=1, simulations=simulations),
        replay=replace(config.replay, redis_url=None),
        learners=replace(config.learners, count=1),
        evaluation=replace(config.evaluation, episodes=1, interim=0, critic_batch=8),
        ray=Ray(),
        metrics=Metrics(linger_seconds=0),
    )
    return replace(plan.experiment, config=short)


def _views(task: Task, folder: Path, seed: int) -> Iterator[str]:
    pairs = task.training_pairs(stream(seed, "check"), _SHOWN)
    labels = task.scoring.domains or (DomainLabel("view", "train"),)
    for index, label in enumerate(labels):
        starts, _, goals, _ = openings(task, index, pairs, seed)
        rows = [starts, goals] if goals.shape == starts.shape else [starts]
        path = folder / re.sub(r"[^\w.-]", "_", f"{index:02}-{label.split}-{label.name}.png")
        try:
            Image.fromarray(_sheet(np.stack(rows))).save(path)
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    yield f"Views: {folder} has a picture for each domain, with starts above their goals."


def _sheet(pictures: Array) -> Array:
    """From (row, column, height, width, 3), with whole pixels and a white line between views."""
    zoom = max(_SIDE // max(pictures.shape[2:4]), 1)
    large = pictures.repeat(zoom, axis=2).repeat(zoom, axis=3)
    framed = np.pad(large, ((0, 0), (0, 0), (2, 2), (2, 2), (0, 0)), constant_values=255)
    return np.vstack([np.hstack(list(row)) for row in framed])
