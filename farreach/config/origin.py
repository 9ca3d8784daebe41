"""`init_from` and `agent.controller_from`: another run's weights, kept as an input file."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from farreach.config import inputs
from farreach.config.experiment import Experiment
from farreach.config.keys import declared
from farreach.config.upgrade import upgraded_checkpoint
from farreach.core.errors import InputError
from farreach.core.interface.reading import Interface, Reading
from farreach.core.policy import LearnerState
from farreach.core.task import Array, TaskSpec
from farreach.rundir import checkpoints, finished
from farreach.rundir.checkpoints import Checkpoint
from farreach.rundir.run import Run

if TYPE_CHECKING:  # it needs torch
    from farreach.learners.base.transfer import Transfer

GAIT_KEY = "agent.controller_from"
_GAIT = "policy.controller.low_level."


def pack_weights(path: Path, key: str) -> tuple[str, bytes]:
    """Of a run directory, or of one checkpoint. None of that run's code is run."""
    if not path.is_dir():
        content = inputs.read_file(path, key)
        checkpoints.decode(content, path)
        return path.name, content
    from farreach.learners.base.transfer import without_optimisers

    source = upgraded_checkpoint(finished.weights(Run(path)))
    weights = LearnerState(source.learner.updates, without_optimisers(source.learner.tensors), None)
    bare = replace(source, learner=weights, tally={}, logged=[], logged_steps=())
    if len(content := checkpoints.encode(bare)) > inputs.MAX_BYTES:
        raise InputError(
            f"{key} takes {inputs.MAX_BYTES >> 20} MiB of weights, and {path} has more."
        )
    return f"{path.resolve().name}.safetensors", content


def origin_of(experiment: Experiment) -> Checkpoint | None:
    name = experiment.config.init_from
    return _unpacked(experiment, name) if name else None


def _unpacked(experiment: Experiment, name: str) -> Checkpoint:
    """A checkpoint that was given as a file is kept as it was, and so may be of an old format."""
    return upgraded_checkpoint(checkpoints.decode(experiment.inputs[name], Path(name)))


def borrowed_gait(experiment: Experiment, own: Mapping[str, Any]) -> dict[str, Array]:
    """The tensors that `agent.controller_from` gives to a method that has `own`."""
    name = experiment.config.agent.controller_from
    assert experiment.facts
    origin, run = _unpacked(experiment, name), Path(name).stem
    gait = {key: at for key, at in origin.learner.tensors.items() if key.startswith(_GAIT)}
    here, there = experiment.facts.spec.body, origin.spec.body
    if not (gait and here and there) or origin.agent.get("controller") != "heading":
        raise InputError(f"{GAIT_KEY}: {run} has no gait. Give a run of cqm's controller heading.")
    if unlike := here.unlike(there):
        raise InputError(
            f"{GAIT_KEY}: the body of {run} differs from this one in its {' and '.join(unlike)}, "
            "so its gait would not fit. Give a run with the same body and the same keys for it."
        )
    shapes = {key: tuple(at.shape) for key, at in own.items() if key.startswith(_GAIT)}
    if shapes != {key: at.shape for key, at in gait.items()}:
        raise InputError(
            f"{GAIT_KEY}: the low-level policy of {run} has other layers. Set "
            f"agent.low_level_hidden to {json.dumps(origin.agent.get('low_level_hidden'))}."
        )
    return gait


def in_its_units(spec: TaskSpec, origin: TaskSpec) -> Interface | None:
    """The task's interface with the units that the weights know, if it has measured others."""
    changes: dict[str, Any] = {
        name: replace(own, origin=theirs.origin, unit=theirs.unit)
        for name, own, theirs in _unlike_readings(spec, origin)
        if getattr(spec.interface, name) and own.period == theirs.period
    }
    return replace(spec.interface, **changes) if changes else None


def require_compatible(experiment: Experiment, origin: Checkpoint, found: "Transfer") -> None:
    """Refuses a start that would bring nothing, misread its inputs or overrule a key."""
    facts = experiment.facts
    assert facts is not None
    if not any(name.startswith("policy.") for name in found.tensors):
        unfit = "; ".join(f"{part}: {why}" for part, why in found.unfit.items())
        raise InputError(
            f"No part of the policy fits init_from, a run of {origin.method} ({unfit}). "
            "Use that run's method and sizes, or leave init_from out."
        )
    for name, *_ in _unlike_readings(facts.spec, origin.spec):
        raise InputError(
            f"The weights of init_from read each {name} in other units than this task gives, so "
            "they would act wrongly. Start from a run on the same kind of task."
        )
    agent = experiment.config.agent
    idle = experiment.method.idle_keys(agent, facts)
    for key, field in declared(type(agent)):
        if "in_weights" in field.metadata and key in origin.agent and key not in idle:
            had, now = (json.dumps(at) for at in (origin.agent[key], getattr(agent, key)))
            if had != now:
                raise InputError(
                    f"agent.{key} is {now}, and the weights of init_from have {had} built in. "
                    f"Set it to {had}, or train without init_from."
                )


def _unlike_readings(spec: TaskSpec, origin: TaskSpec) -> Iterator[tuple[str, Reading, Reading]]:
    """Of one shape, so that the weights would take them, but in other units."""
    for name, own, theirs in zip(
        ("observation", "goal"), spec.readings, origin.readings, strict=True
    ):
        units = [(at.origin, at.unit, at.period) for at in (own, theirs)]
        if own.shape == theirs.shape and units[0] != units[1]:
            yield name, own, theirs
