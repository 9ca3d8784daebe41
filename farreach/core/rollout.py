"""Whole episodes on their way from an actor to replay."""

from dataclasses import dataclass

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
