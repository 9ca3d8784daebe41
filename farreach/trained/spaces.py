"""What a policy takes and gives, as Gymnasium spaces. A run keeps no bounds but the actions'."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from farreach.core.interface.reading import Part, Path
from farreach.core.task import TaskSpec


def observation_space(spec: TaskSpec) -> spaces.Space[Any]:
    """Of the Dict's `observation`; or of the Dict, if the policy reads more of it."""
    parts, measured = spec.readings[0].parts, spec.interface.observation is not None
    inside = all(part.path[0] == "observation" for part in parts)
    return _nested({part.path[inside:]: _leaf(part, measured) for part in parts})


def goal_space(spec: TaskSpec) -> spaces.Space[Any]:
    measured = spec.interface.goal is not None
    return _nested({part.path: _leaf(part, measured) for part in spec.readings[1].parts})


def action_space(spec: TaskSpec) -> spaces.Space[Any]:
    if spec.discrete:
        first = int(spec.action_low[0]) if spec.action_low else 0
        return spaces.Discrete(spec.action_size, start=first)
    if not spec.action_low:
        return spaces.Box(-1.0, 1.0, (spec.action_size,), np.float32)
    low, high = spec.action_bounds(spec.interface.action_dtype)
    return spaces.Box(low, high, dtype=low.dtype.type)


def _leaf(part: Part, measured: bool) -> spaces.Space[Any]:
    if part.choices:
        return spaces.Discrete(part.choices[1], start=part.choices[0])
    if part.bytes:
        return spaces.Box(0, 255, part.shape, np.uint8)
    # An outside environment may give either precision, and the wider space holds both.
    return spaces.Box(-np.inf, np.inf, part.shape, np.float64 if measured else np.float32)


def _nested(leaves: Mapping[Path, spaces.Space[Any]]) -> spaces.Space[Any]:
    if () in leaves:
        return leaves[()]
    inner: dict[Any, spaces.Space[Any]] = {
        key: _nested({path[1:]: leaf for path, leaf in leaves.items() if path[0] == key})
        for key in dict.fromkeys(path[0] for path in leaves)
    }
    in_order = list(inner) == list(range(len(inner)))
    return spaces.Tuple(inner.values()) if in_order else spaces.Dict(inner)
