"""`actors.count=auto`: as many actors as keep the learners at work, and no more."""

import math
from dataclasses import dataclass
from typing import Literal

from farreach.deploy.training.pacing.pace import Reading
from farreach.replay.limiter import RateLimiter

HEADROOM = 1.15  # of the actors' speed, over the learners' use of steps
WAITING = 0.05  # of the learners' time, from which actors are added
STORING = 0.5  # of an actor's time. Past it, more of them would only queue at the shards
IDLE_SECONDS = 20.0  # for which actors are in surplus before they go; at least five of their starts

Limit = Literal["max", "cores", "storing", "soon"]
"""Why there are not more. With `soon`, the present ones will be done before others could help."""


@dataclass
class ActorCount:
    """Only the limiter sets the ratio of steps to updates, so no count can change that."""

    limiter: RateLimiter
    count: int
    most: int
    cores: float | None  # of the one machine that the run has; None on a cluster
    learner_cores: float
    limit: Limit | None = None
    _short_at: float = 0.0  # when all were last needed
    _needed_since: int = 1  # the most that were needed since then

    def decide(self, reading: Reading, steps: int, start_seconds: float, now: float) -> int:
        """`steps` are stored so far, and an actor takes `start_seconds` to start."""
        if not reading.actor_rate:
            self._short_at = now
            return self.count
        limiter, needed, due = self.limiter, math.inf, self.limiter.needed(0)
        if reading.learner_rate:  # until then, the warm-up takes all that it can get
            used = limiter.steps_per_update * reading.learner_rate
            needed, due = HEADROOM * used / reading.actor_rate, limiter.needed(limiter.budget)
        if needed > self.count - 1:
            self._short_at, self._needed_since = now, 1
            if (waits := reading.waits["limiter"]) > WAITING:
                bounds: dict[Limit, float] = {
                    "max": self.most,
                    "storing": self.count if reading.storing > STORING else math.inf,
                    "cores": self._fitting(reading.actor_cores, waits),
                    "soon": (due - steps) / reading.actor_rate / (2 * start_seconds),
                }
                tightest = min(bounds, key=lambda name: max(self.count, bounds[name]))
                self.limit = tightest if bounds[tightest] < needed else None
                allowed = math.floor(bounds[tightest])
                self.count = max(self.count, math.ceil(min(needed, allowed)))
        else:
            self._needed_since = max(self._needed_since, math.ceil(needed))
            if now - self._short_at > max(IDLE_SECONDS, 5 * start_seconds):
                self.count, self.limit = self._needed_since, None
                self._short_at, self._needed_since = now, 1
        return self.count

    def _fitting(self, actor_cores: float, waits: float) -> float:
        """To the nearest actor. One that mostly waits for its simulator takes little of a core."""
        if self.cores is None or not actor_cores:
            return math.inf
        return (self.cores - self.learner_cores * (1 - waits)) / actor_cores + 0.5
