"""Brings the tensors of a checkpoint in format 1 to today's names and shapes.

A method may be a user's own, so a part of ours is known by the tensors that it has together, under
whatever prefix. Nothing here may follow the code: it describes what was stored.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from farreach.core.task import Array

Tensors = dict[str, Array]

_STANDARDISED = {"centre": "standardiser.centre", "spread": "standardiser.spread"}
_DISTANCE = {"features": "quasimetric.features", "encoder": "quasimetric.encoder"}
_RENAMED: list[tuple[tuple[str, ...], dict[str, str]]] = [
    # What a part has, and the new name of each of its attributes. Inner parts come first.
    (("waves", "stride", "centre", "spread"), {"stride": "typical_step"}),
    (("features.waves", "position", "rest", "centre"), _STANDARDISED),
    (("linear", "residue", "rest.0.weight", "centre"), _STANDARDISED),
    (
        ("observation_scale", "goal_scale", "critics.weights.0"),
        {
            "observation_mean": "observations.centre",
            "observation_scale": "observations.spread",
            "goal_mean": "goals.centre",
            "goal_scale": "goals.spread",
        },
    ),
    (
        ("choices", "features.waves", "dynamics.features.waves"),
        _DISTANCE | {name: f"controller.{name}" for name in ("choices", "dynamics", "support")},
    ),
    (
        ("directions", "features.waves", "gait.centre"),
        _DISTANCE
        | {f"gait.{old}": f"controller.low_level.{new}" for old, new in _STANDARDISED.items()}
        | {"gait": "controller.low_level", "directions": "controller.directions"},
    ),
    (
        ("directions", "features.waves", "stride_steps"),
        _DISTANCE
        | {name: f"controller.{name}" for name in ("directions", "locator")}
        | {
            "pilot": "controller.low_level",
            "stride": "controller.subgoal_distance",
            "stride_steps": "controller.move_steps",
        },
    ),
    (
        ("scouts.life", "policy.controller.directions"),
        {
            "trainer": "controller_trainer.low_level",
            "pilot": "controller_trainer.low_level",
            "locator_optimiser": "controller_trainer.locator_optimiser",
        },
    ),
    (("scouts.life", "log_multiplier"), {"scouts": "imagined"}),
    (
        ("pilot.policy", "policy.pilot", "policy.encoder"),
        {"pilot": "on_latents", "policy.pilot": "policy.on_latents", "sketcher": "decoder"},
    ),
]
_MOMENTS = ("mean", "square")


def from_format_1(stored: Mapping[str, Array]) -> Tensors:
    tensors = dict(stored)
    for marks, names in _RENAMED:
        for prefix in list(_parts(tensors, marks)):
            for old, new in names.items():
                for name in _under(tensors, prefix + old):
                    tensors[prefix + new + name.removeprefix(prefix + old)] = tensors.pop(name)
    for prefix in list(_parts(tensors, ("imagined.life", "policy.controller.choices"))):
        _split_optimiser(tensors, prefix)
    for prefix in list(_parts(tensors, ("imagined.life", "policy.controller.directions"))):
        _add_coordinate(tensors, prefix)
    return tensors


def _under(tensors: Tensors, attribute: str) -> list[str]:
    return [name for name in tensors if f"{name}.".startswith(f"{attribute}.")]


def _parts(tensors: Tensors, marks: tuple[str, ...]) -> Iterator[str]:
    """The prefixes under which all these attributes lie."""
    ends = ((name, f".{name}.".find(f".{marks[0]}.")) for name in tensors)
    for prefix in {name[:end] for name, end in ends if end >= 0}:
        if all(_under(tensors, prefix + mark) for mark in marks):
            yield prefix


def _split_optimiser(tensors: Tensors, prefix: str) -> None:
    """`greedy`'s models had the distance's optimiser, and came after it in the flat buffers."""
    distance = _under(tensors, f"{prefix}policy.quasimetric.encoder")
    weights = sum(tensors[name].size for name in distance)
    for buffer, count in (*((each, weights) for each in _MOMENTS), ("steps", len(distance))):
        own, models = np.split(tensors[f"{prefix}optimiser.{buffer}"], [count])
        tensors[f"{prefix}optimiser.{buffer}"] = own
        tensors[f"{prefix}controller_trainer.optimiser.{buffer}"] = models


def _add_coordinate(tensors: Tensors, prefix: str) -> None:
    """A goal-space head had 47 coordinates. One that is always zero changes no distance."""
    last = f"{prefix}policy.quasimetric.encoder.4"
    outputs, inputs = tensors[f"{last}.weight"].shape
    tensors[f"{last}.weight"] = np.pad(tensors[f"{last}.weight"], ((0, 1), (0, 0)))
    tensors[f"{last}.bias"] = np.pad(tensors[f"{last}.bias"], (0, 1))
    for buffer in _MOMENTS:  # they end with that layer's weight, row by row, and then its bias
        before, bias = np.split(tensors[f"{prefix}optimiser.{buffer}"], [-outputs])
        padded = [np.pad(before, (0, inputs)), np.pad(bias, (0, 1))]
        tensors[f"{prefix}optimiser.{buffer}"] = np.concatenate(padded)
