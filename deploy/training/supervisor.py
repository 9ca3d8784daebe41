"""Starts workers, routes their answers, and replaces those that die or freeze."""

import logging
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from farreach.config.schema import Config
from farreach.core.errors import NoCapacity, RunError
from farreach.deploy.runtimes.runtime import Demand, Place, Role, Runtime, WorkerLost

logger = logging.getLogger(__name__)

REST_SECONDS = 1e-4  # for each worker, between two looks at them all

Then = Callable[[Any], None]
Staffing = Callable[["Worker"], Callable[[], object]]
"""Gives a new worker the function that builds its object."""


@dataclass(frozen=True)
class Call:
    future: Any
    then: Then
    tag: Any  # what the caller wants to remember while it is under way


@dataclass(eq=False)
class Worker:
    """One incarnation in one seat. What was under way is forgotten with it."""

    demand: Demand
    index: int
    incarnation: int
    handle: Any = None
    ready: bool = False
    place: Place | None = None  # known once it has a process
    calls: deque[Call] = field(default_factory=deque)
    busy_since: float = 0.0
    ping: Any = None
    pinged: float = -float("inf")
    hired: float = field(default_factory=time.monotonic)
    holds: dict[str, object] = field(default_factory=dict)  # what it was last sent, by kind

    @property
    def role(self) -> Role:
        return self.demand.role

    @cached_property
    def name(self) -> str:
        return f"{'replay-shard' if self.role == 'shard' else self.role}-{self.index}"


class Supervisor:
    def __init__(
        self,
        runtime: Runtime,
        config: Config,
        staffing: Staffing,
        on_lost: Callable[[Worker, str], None],
    ) -> None:
        self._runtime, self._staffing, self._on_lost = runtime, staffing, on_lost
        self._limits, self._capacity_seconds = config.supervision, config.ray.capacity_seconds
        self._interval = self._limits.frozen_seconds / 15  # between pings
        self._crashes: dict[str, list[Place | None]] = {}  # by seat, since it last did any work
        self.workers: dict[Role, list[Worker]] = {demand.role: [] for demand in runtime.demands}
        self.start_seconds: dict[Role, float] = {}  # the least that one has taken
        self._vacated: dict[tuple[Role, int], int] = {}  # each seat's last incarnation
        self._polled = 0.0

    def start(self) -> None:
        for demand in self._runtime.demands:
            for index in range(demand.count):
                self.workers[demand.role].append(self._hire(Worker(demand, index, 0)))

    def resize(self, demand: Demand, count: int) -> None:
        """Adds seats, or takes away the last ones as far as they have no work under way."""
        team = self.workers[demand.role]
        while len(team) > count and not (team[-1].ready and team[-1].calls):
            worker = team.pop()
            self._runtime.kill(worker.handle)
            self._vacated[demand.role, worker.index] = worker.incarnation
        for index in range(len(team), count):
            incarnation = self._vacated.get((demand.role, index), -1) + 1
            team.append(self._hire(Worker(demand, index, incarnation)))

    def stop(self) -> None:
        for worker in self._everyone():
            self._runtime.kill(worker.handle)

    def call(
        self, worker: Worker, method: str, *arguments: Any, then: Then, tag: Any = None
    ) -> None:
        self._expect(worker, self._runtime.call(worker.handle, method, *arguments), then, tag)

    def responsive(self, role: Role) -> dict[int, Any]:
        """The handles, by index, of those that are ready and not late with a ping."""
        late = time.monotonic() - 2 * self._interval
        return {
            worker.index: worker.handle
            for worker in self.workers[role]
            if worker.ready and (worker.ping is None or worker.pinged > late)
        }

    def up(self) -> Counter[Role]:
        return Counter(worker.role for worker in self._everyone() if worker.ready)

    def worked(self, worker: Worker) -> None:
        """It moved the run forward, so its seat's earlier crashes were not a loop."""
        self._crashes.pop(worker.name, None)

    def poll(self, seconds: float) -> None:
        """Wait at most this long for answers, hand them over, and replace who failed."""
        everyone, waiting = self._everyone(), dict[Any, Worker]()
        if self._runtime.concurrent:  # a look costs the same for one answer as for a hundred
            time.sleep(max(0.0, self._polled + REST_SECONDS * len(everyone) - time.monotonic()))
        now = self._polled = time.monotonic()
        for worker in everyone:
            if worker.ping is None and now - worker.pinged > self._interval + self._grace(worker):
                worker.ping, worker.pinged = self._runtime.ping(worker.handle), time.monotonic()
            if worker.ping is not None:
                waiting[worker.ping] = worker
        # Oldest calls alone, so that each worker's answers are handled in order.
        waiting |= {worker.calls[0].future: worker for worker in everyone if worker.calls}
        now = time.monotonic()  # before the wait: a driver that was itself frozen blames nobody
        if not waiting and self._runtime.concurrent:
            time.sleep(seconds)
        for future in self._runtime.ready(list(waiting), seconds) if waiting else []:
            self._answer(waiting[future], future)
        if self._runtime.concurrent:
            for worker in everyone:
                self._check_time(worker, now)

    def _grace(self, worker: Worker) -> float:
        """Actors may be thousands, and nobody waits on one: it is pinged after a longer silence."""
        return self._limits.frozen_seconds / 3 if worker.demand.role == "actor" else 0.0

    def _everyone(self) -> list[Worker]:
        return [worker for team in self.workers.values() for worker in team]

    def _seated(self, worker: Worker) -> bool:
        team = self.workers[worker.demand.role]
        return worker.index < len(team) and team[worker.index] is worker

    def _hire(self, worker: Worker) -> Worker:
        def started(_: None) -> None:
            worker.ready, took = True, time.monotonic() - worker.hired
            self.start_seconds[worker.role] = min(took, self.start_seconds.get(worker.role, took))

        build = self._staffing(worker)
        worker.handle = self._runtime.launch(worker.name, worker.incarnation, worker.demand)
        self._expect(worker, self._runtime.start(worker.handle, build), started, None)
        return worker

    def _expect(self, worker: Worker, future: Any, then: Then, tag: Any) -> None:
        if not worker.calls:
            worker.busy_since = time.monotonic()
        worker.calls.append(Call(future, then, tag))

    def _answer(self, worker: Worker, future: Any) -> None:
        if not self._seated(worker):
            return
        try:
            value = self._runtime.result(future)
        except WorkerLost as lost:
            self._replace(worker, str(lost))
            return
        if future is not worker.ping:
            worker.busy_since = time.monotonic()
            if worker.role == "actor" and worker.ping is None:  # an answer is as good as a ping
                worker.pinged = worker.busy_since
            worker.calls.popleft().then(value)
            return
        if worker.place is None:
            worker.place, worker.busy_since = Place(*value), time.monotonic()
            logger.debug("%s is process %d on %s", worker.name, value[2], value[1])
        worker.ping = None

    def _check_time(self, worker: Worker, now: float) -> None:
        frozen, longest = self._limits.frozen_seconds, self._limits.call_seconds
        silent = now - worker.pinged if worker.ping is not None else 0.0
        if not self._seated(worker):
            return
        if worker.place is None:
            added = worker.demand.most is not None and worker.index > 0  # the run can do without
            if not added and silent > self._capacity_seconds + frozen:  # starting takes time, too
                raise NoCapacity(
                    f"{worker.name} found no place in {silent:.0f} s: "
                    f"{self._runtime.shortage(worker.demand)}. Add nodes, ask for less, or raise "
                    "ray.capacity_seconds; then resume the run."
                )
        elif silent > frozen - self._grace(worker):
            self._replace(worker, f"it was silent for {frozen:g} s")
        elif worker.calls and now - worker.busy_since > longest:
            self._replace(worker, f"a call took over {longest:g} s")

    def _replace(self, worker: Worker, cause: str) -> None:
        crashes = self._crashes.setdefault(worker.name, [])
        crashes.append(worker.place)
        if len(crashes) >= self._limits.crashes:
            # Asked only now, since Ray takes a while to declare a node dead.
            crashes[:] = [at for at in crashes if at is None or self._runtime.alive(at.node)]
        if len(crashes) >= self._limits.crashes:
            raise RunError(f"{worker.name} failed {len(crashes)} times in a row; at last {cause}")
        logger.warning("Replacing %s: %s", worker.name, cause)
        self._on_lost(worker, cause)
        team = self.workers[worker.role]
        # Learners stand or fall together: the others are stuck in a collective.
        for old in list(team) if worker.role == "learner" else [worker]:
            self._runtime.kill(old.handle)
            team[old.index] = self._hire(Worker(old.demand, old.index, old.incarnation + 1))
