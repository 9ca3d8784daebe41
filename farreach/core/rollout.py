"""Whole episodes on their way from an actor to replay."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from farreach.core.task import Array


@dataclass(frozen=True)
class Grant:
    """The coordinator's leave to collect one rollout."""

    ticket: int  # unique in the run; it also chooses the random stream and the shard
    domains: tuple[int, ...]  # the policy acts in the first, and the others replay its actions


@dataclass(frozen=True)
class Rollout:
    """Episodes end to end, each seen in every one of `domains`. Several make aligned tuples.

    It is stored, logged and evicted whole. An episode's id is the actor, its incarnation, the
    ticket and the episode's place here.
    """

    ticket: int
    actor: int
    incarnation: int
    version: int  # of the snapshot that acted
    domains: Array  # (views,)
    lengths: Array  # (episodes,) in steps
    action: Array  # (steps, ...)
    observation: Array  # (views, steps + episodes, ...): each episode with its final observation
    achieved: Array | None  # alike; None when goals are observations
    desired: Array  # (views, episodes, ...)
    terminated: Array  # (views, episodes)
    state: Array | None = None  # like `observation`; only with `Collection.true_state`

    @property
    def views(self) -> int:
        return len(self.domains)

    @property
    def steps(self) -> int:
        """In all views together."""
        return self.views * len(self.action)


def joined(parts: Sequence[Rollout]) -> Rollout:
    """The episodes of one grant that were collected a few at a time."""
    first = parts[0]
    by_view = ("observation", "achieved", "desired", "terminated", "state")
    axes = {"lengths": 0, "action": 0} | dict.fromkeys(by_view, 1)
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in parts], axis)
        for name, axis in axes.items()
        if len(parts) > 1 and getattr(first, name) is not None
    }
    return replace(first, **arrays)
