"""A policy's learned distance as a torch module, for a reward or a planner."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from farreach.core.errors import InputError
from farreach.core.interface.reading import Reading
from farreach.learners.base.agent import Agent
from farreach.learners.base.graph import read

_Parts = list[tuple[Tensor, torch.Size]]  # each with the shape of its batch


class DistanceModule(nn.Module):
    """`module(start, goal)` takes raw values whose batches broadcast, and gives one of that shape.

    `start` is an observation. If `between_goals`, it is a goal, or an observation of another
    shape. The weights are a frozen copy, so gradients reach the inputs alone.
    """

    def __init__(self, agent: Agent) -> None:
        super().__init__()
        self.agent = copy.deepcopy(agent).requires_grad_(False).eval()
        self.between_goals = agent.between_goals
        self._seen, self._goal = agent.spec.readings

    def forward(self, start: Any, goal: Any) -> Tensor:
        aims = _parts(self._goal, goal)
        if aims is None:
            raise InputError(f"The goal must be {_wanted(self._goal)}, or a batch.")
        ends = self._codes(aims, goals=True)
        places = _parts(self._goal, start) if self.between_goals else None
        seen = _parts(self._seen, within_dict(self._seen, start))
        # A picture is no batch of goals, though it may end in three numbers as they do.
        if places and not (seen and len(seen[0][1]) < len(places[0][1])):
            starts = self._codes(places, goals=True)
        elif seen:
            starts = self._codes(seen, goals=False)
        else:
            either = f"a goal, as {_wanted(self._goal)}, or " if self.between_goals else ""
            raise InputError(f"The start must be {either}{_wanted(self._seen)}, or a batch.")
        batch = _common([starts.shape[:-1], ends.shape[:-1]])
        rows = (_rows(codes, codes.shape[:-1], batch) for codes in (starts, ends))
        return self.agent.gap(*rows).reshape(batch)

    def _codes(self, parts: _Parts, goals: bool) -> Tensor:
        """Before the two sides broadcast, so that a table of distances encodes each end once."""
        reading, batch = self._goal if goals else self._seen, _common([own for _, own in parts])
        values = read(reading, [_rows(*part, batch) for part in parts]).float()
        codes = self.agent.encode_goal(values) if goals else self.agent.encode(values)
        return codes.reshape(*batch, codes.shape[-1])


def within_dict(reading: Reading, observation: Any) -> Any:
    """An observation that is not yet a goal environment's whole Dict, as a part of one."""
    keys = observation.keys() if isinstance(observation, Mapping) else set()
    whole = "desired_goal" in keys or keys >= {part.path[0] for part in reading.parts}
    return observation if whole else {"observation": observation}


def _parts(reading: Reading, given: Any) -> _Parts | None:
    """None if what is given does not fit."""
    parts = []
    for part in reading.parts:
        try:
            values = torch.as_tensor(part.of(given))
        except (LookupError, TypeError, ValueError, RuntimeError):
            return None
        lead = values.ndim - len(part.shape)
        if lead < 0 or values.shape[lead:] != part.shape:
            return None
        parts.append((values, values.shape[:lead]))
    return parts


def _wanted(reading: Reading) -> str:
    return " and ".join(f"{part.name or 'values'} of shape {part.shape}" for part in reading.parts)


def _common(batches: Sequence[torch.Size]) -> torch.Size:
    try:
        return torch.Size(torch.broadcast_shapes(*batches))
    except RuntimeError:
        shapes = " and ".join(str(tuple(batch)) for batch in batches)
        raise InputError(f"Batches of shapes {shapes} do not broadcast.") from None


def _rows(values: Tensor, own: torch.Size, batch: torch.Size) -> Tensor:
    shape = values.shape[len(own) :]
    return values.expand((*batch, *shape)).reshape(batch.numel(), *shape)
