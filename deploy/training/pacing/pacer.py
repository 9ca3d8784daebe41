"""Once a second, reads a run's pace, names its bottleneck and fits the actors to it."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from farreach.core import machine
from farreach.deploy.monitoring.status import Bottleneck, Status
from farreach.deploy.runtimes.runtime import Runtime
from farreach.deploy.training.pacing.actor_count import ActorCount
from farreach.deploy.training.pacing.bottleneck import bottleneck
from farreach.deploy.training.pacing.pace import Pace
from farreach.deploy.training.plan import Plan
from farreach.deploy.training.supervisor import Supervisor
from farreach.replay.limiter import RateLimiter
from farreach.replay.shard import EVICTIONS_REMEMBERED

logger = logging.getLogger(__name__)

PERIOD_SECONDS = 1.0
CALLS_A_SECOND = 200  # to all actors. Each costs the driver almost a millisecond
CROWDED_SECONDS = 10.0  # for which a worker finds no place before added actors give theirs up


class Pacer:
    def __init__(
        self,
        plan: Plan,
        runtime: Runtime,
        supervisor: Supervisor,
        limiter: RateLimiter,
        status: Status,
        note: Callable[[str, dict[str, Any]], None],
    ) -> None:
        self._plan, self._config = plan, plan.experiment.config
        self._supervisor, self._limiter, self._status = supervisor, limiter, status
        self._note, self._concurrent = note, runtime.concurrent
        demands = {demand.role: demand for demand in runtime.demands}
        self._demand, learners = demands["actor"], demands["learner"]
        self._gpu, self._local = bool(learners.gpus), not self._config.ray.address
        self.pace = Pace(status)
        self.tickets = 1  # in a grant to one actor
        self._auto: ActorCount | None = None
        if self._demand.most is not None:
            cores = machine.usable_cpus() if self._local else None
            shape = (self._demand.count, self._demand.most, cores, learners.count * learners.cpus)
            self._auto = ActorCount(limiter, *shape)
        self._read_at = status.tally.seconds
        self._bound: dict[Bottleneck, float] = {}  # seconds
        self._set(self._demand.count)
        self.pace.read()

    def tick(self) -> None:
        """While the run trains."""
        status = self._status
        if not self._concurrent or (span := status.tally.seconds - self._read_at) < PERIOD_SECONDS:
            return
        self._read_at, reading = status.tally.seconds, self.pace.read()
        # However many actors there are, the driver makes about so many calls.
        remembered = EVICTIONS_REMEMBERED * self._config.replay.shards // 2
        most = remembered // max(1, status.actors)
        self.tickets = max(1, min(math.ceil(reading.rollout_rate / CALLS_A_SECOND), most))
        count = status.actors
        limit: str | None = "fixed"
        if self._auto:
            start = self._supervisor.start_seconds["actor"]
            wanted = self._auto.decide(reading, status.tally.env_steps, start, self._read_at)
            count = self._affordable(wanted)
            limit = self._limit(self._auto)
        if count != status.actors:
            logger.debug("The run goes from %d actors to %d.", status.actors, count)
            self._note("actors", {"count": count})
        self._set(count)
        status.bottleneck = bottleneck(reading, self._config, limit, self._gpu)
        self._bound[status.bottleneck] = self._bound.get(status.bottleneck, 0.0) + span

    def record(self) -> None:
        """Of this driver's time so far."""
        if self._bound:
            ranked = sorted(self._bound.items(), key=lambda each: -each[1])
            causes = [asdict(cause) | {"seconds": round(seconds, 3)} for cause, seconds in ranked]
            self._note("bottleneck", {"causes": causes})

    def _set(self, count: int) -> None:
        self._status.actors = count
        self._limiter.slack = count * self.tickets * self._plan.rollout_steps
        if self._auto and self._supervisor.workers["actor"]:
            self._supervisor.resize(self._demand, count)

    def _affordable(self, wanted: int) -> int:
        teams = self._supervisor.workers
        actors = teams["actor"]
        if self._local:  # more starts than cores would only make each of them late
            starting = sum(not actor.ready for actor in actors)
            return min(wanted, len(actors) + max(0, machine.usable_cpus() - starting))
        # Ray gives a dead worker's CPUs to whoever waits, which may be an added actor.
        needed = [each for role, team in teams.items() if role != "actor" for each in team]
        unplaced = [each.hired for each in (*needed, actors[0]) if each.place is None]
        if not unplaced:
            return wanted
        placed = next((at.index for at in actors if at.place is None), len(actors))
        crowded = time.monotonic() - min(unplaced) > CROWDED_SECONDS
        return max(1, min(wanted, placed - crowded))

    def _limit(self, auto: ActorCount) -> str | None:
        now, actors = time.monotonic(), self._supervisor.workers["actor"]
        if any(at.place is None and now - at.hired > CROWDED_SECONDS for at in actors):
            return None if self._local else "room"
        if not all(actor.ready for actor in actors) or len(actors) < auto.count:
            return None
        if auto.limit == "max" and auto.most < self._config.actors.most:
            return "memory"
        return auto.limit
