"""A run's counters and latest readings, for the checkpoint, the exporter and the live view."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from farreach.deploy.runtimes.runtime import Role
from farreach.replay.log.records import Entry
from farreach.replay.shard import Level


@dataclass
class Tally:
    """The part that a checkpoint keeps."""

    seconds: float = 0.0  # of training, start-up aside
    env_steps: int = 0
    aligned_steps: int = 0
    unstable_episodes: int = 0
    sound_episodes: int | None = None  # of training; None if they were not counted from the start
    eval_episodes: int = 0
    evaluated: int = 0  # the updates behind the latest evaluation
    tickets: int = 0
    plain_grants: int = 0
    aligned_grants: int = 0  # after the warm-up
    limiter_offset: float = 0.0
    restarts: dict[str, int] = field(default_factory=dict)
    stopped: dict[str, Any] | None = None  # the `key`, `value` and `updates` of an early end

    def count(self, rollout: Entry) -> None:
        self.env_steps += rollout.steps
        self.aligned_steps += rollout.steps * (rollout.views > 1)


@dataclass(frozen=True)
class Bottleneck:
    role: str  # actors, learners, replay, evaluator or driver
    key: str  # that would help; empty if none would
    advice: str


@dataclass
class Status:
    name: str
    run_id: str  # unlike the name, no other run has it
    budget: int  # the update at which training ends
    tally: Tally = field(default_factory=Tally)
    updates: int = 0
    losses: dict[str, float] = field(default_factory=dict)
    policy_lag: int = 0
    levels: dict[int, Level] = field(default_factory=dict)
    waiting: dict[tuple[str, str], float] = field(
        default_factory=lambda: dict.fromkeys(
            [
                ("actor", "limiter"),
                ("learner", "limiter"),
                ("learner", "replay"),
                ("learner", "evaluation"),
            ],
            0.0,
        )
    )
    workers: Counter[Role] = field(default_factory=Counter)
    actors: int = 0  # that the run asks for, which need not all be up
    bottleneck: Bottleneck | None = None  # on Ray, while it trains
    evaluation: dict[str, Any] | None = None
    finished: bool = False
    stop: bool = False  # a watcher sets it to stop the run as a signal would
