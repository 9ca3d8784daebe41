"""What the latest rollouts, blocks of updates and seconds of a run say of its speed."""

import time
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from farreach.deploy.monitoring.status import Status

WINDOW_SECONDS = 10  # over which shares of time are measured
_ROLLOUTS, _BLOCKS = 32, 8  # over which a worker's own speed is


class Effort(NamedTuple):
    """What a rollout took of its actor, in seconds."""

    wall: float = 0.0
    cpu: float = 0.0
    storing: float = 0.0  # the part of `wall` in which it waited for its shard


@dataclass(frozen=True)
class Reading:
    actor_rate: float  # steps a second of one actor while it works; 0 until that is known
    actor_cores: float  # that it takes meanwhile
    storing: float  # the share of that time in which it waits for its shard
    learner_rate: float  # updates a second while the learners work; 0 until that is known
    waits: dict[str, float]  # the shares of the learners' time, by what they wait for
    rollout_rate: float  # rollouts a second that all actors could make, as the limiter lets them
    driver_cores: float


class _Sample(NamedTuple):
    seconds: float
    cpu: float
    held: float  # seconds for which the limiter has held the mean actor
    waited: dict[str, float]


class Pace:
    def __init__(self, status: Status) -> None:
        self._status = status
        self._rollouts: deque[tuple[int, float, float, float]] = deque(maxlen=_ROLLOUTS)
        self._blocks: deque[tuple[int, float]] = deque(maxlen=_BLOCKS)
        self._samples: deque[_Sample] = deque()

    def collected(self, steps: int, effort: Effort) -> None:
        self._rollouts.append((steps, *effort))

    def trained(self, updates: int, seconds: float) -> None:
        if updates > 0:
            self._blocks.append((updates, seconds))

    def read(self) -> Reading:
        status, samples = self._status, self._samples
        waited = {why: at for (role, why), at in status.waiting.items() if role == "learner"}
        held = status.waiting["actor", "limiter"]
        now = _Sample(status.tally.seconds, time.process_time(), held, waited)
        samples.append(now)
        while len(samples) > 2 and now.seconds - samples[1].seconds >= WINDOW_SECONDS:
            samples.popleft()
        first = samples[0]
        span = now.seconds - first.seconds
        steps, wall, cpu, storing = map(sum, zip((0, 0, 0, 0), *self._rollouts, strict=True))
        working = status.workers["actor"] * (1 - _ratio(now.held - first.held, span))
        return Reading(
            actor_rate=_ratio(steps, wall),
            actor_cores=_ratio(cpu, wall),
            storing=_ratio(storing, wall),
            learner_rate=_ratio(*map(sum, zip((0, 0), *self._blocks, strict=True))),
            waits={why: _ratio(at - first.waited[why], span) for why, at in waited.items()},
            rollout_rate=working * _ratio(len(self._rollouts), wall),
            driver_cores=_ratio(now.cpu - first.cpu, span),
        )


def _ratio(amount: float, seconds: float) -> float:
    return amount / seconds if seconds > 0 else 0.0
