"""The coordinator's dealings with actors: grants out, receipts in."""

import logging
from collections import deque
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

from farreach.core.errors import RunError
from farreach.core.policy import Snapshot
from farreach.core.rollout import Grant
from farreach.core.streams import stream
from farreach.core.task import MOST_UNSTABLE, STEADYING
from farreach.deploy.monitoring.status import Status
from farreach.deploy.runtimes.runtime import Runtime
from farreach.deploy.training.pacing.pacer import Pacer
from farreach.deploy.training.plan import Plan
from farreach.deploy.training.recovery import Loss, lacking
from farreach.deploy.training.roles import Receipt
from farreach.deploy.training.supervisor import Supervisor, Worker
from farreach.replay.client import Links
from farreach.replay.limiter import RateLimiter
from farreach.replay.log.records import Contents, Entry
from farreach.replay.shard import shard_of

logger = logging.getLogger(__name__)

_RECENT = 200  # episodes, of which no more than `MOST_UNSTABLE` may be dropped
TICKETS_REMEMBERED = 8192  # once out of the log, to which a failover may bring them back


class _Given(NamedTuple):
    """A call to an actor."""

    first_ticket: int
    steps: int  # at most


@dataclass(eq=False, repr=False)
class Collecting:
    _plan: Plan
    _runtime: Runtime
    _supervisor: Supervisor
    _limiter: RateLimiter
    _status: Status
    _pacer: Pacer

    def __post_init__(self) -> None:
        self._config, self._tally = self._plan.experiment.config, self._status.tally
        self._dropped: deque[bool] = deque(maxlen=_RECENT)
        self._first_ticket = self._tally.tickets  # recovery has counted the earlier ones
        self._counted: set[int] = set()
        self._logged: dict[int, int] = {}  # the steps of each ticket that the log should hold
        self._linked: dict[int, Any] = {}
        self._shared: dict[str, tuple[object, Any]] = {}  # a value, and what stands for it in calls
        self.align_next = False  # replay lacks a domain or aligned tuples, and a tuple has both

    def dispatch(self, snapshot: Snapshot, granted_updates: int) -> float:
        """Set idle actors to work as far as the limiter allows. Returns the share left waiting."""
        actors = self._supervisor.workers["actor"]
        shards = self._supervisor.responsive("shard")
        idle = [actor for actor in actors[: self._status.actors] if actor.ready and not actor.calls]
        idle.sort(key=lambda actor: actor.busy_since if self._runtime.concurrent else 0)
        waiting = len(idle)
        steps = self._tally.env_steps + sum(given.steps for given in self._under_way())
        for actor in idle if shards else ():
            grants: list[Grant] = []
            before = steps
            while len(grants) < self._pacer.tickets and self._limiter.may_collect(
                steps, granted_updates
            ):
                while shard_of(self._tally.tickets, self._config.replay.shards) not in shards:
                    self._tally.tickets += 1
                grants.append(Grant(self._tally.tickets, self._domains(steps)))
                self._tally.tickets += 1
                steps += self._plan.rollout_steps * len(grants[-1].domains)
            if not grants:
                break
            self._supervisor.call(
                actor,
                "collect",
                grants,
                self._unless_held(actor, "snapshot", snapshot),
                self._unless_held(actor, "links", self._links_to(shards)),
                then=partial(self._received, actor, grants),
                tag=_Given(grants[0].ticket, steps - before),
            )
            waiting -= 1
        return waiting / len(actors)

    def _under_way(self) -> list[_Given]:
        calls = (call for actor in self._supervisor.workers["actor"] for call in actor.calls)
        return [call.tag for call in calls if call.tag]

    def _links_to(self, shards: dict[int, Any]) -> Links:
        if shards != self._linked:
            self._linked, self._links = shards, self._runtime.links(shards)
        return self._links

    def _unless_held(self, actor: Worker, kind: str, value: object) -> Any:
        """Packed once for all actors, and sent once to each."""
        if actor.holds.get(kind) is value:
            return None
        if kind not in self._shared or self._shared[kind][0] is not value:
            self._shared[kind] = value, self._runtime.share(value)
        actor.holds[kind] = value
        return self._shared[kind][1]

    def reconcile(self, contents: Contents) -> Loss:
        """Count the rollouts whose receipts were lost or late, and give those that are gone."""
        loss = Loss(lacking(self._logged, contents))
        for entry in contents.entries:
            self._count(entry)
        self._logged = {entry.ticket: entry.steps for entry in contents.entries}
        if len(self._counted) > 2 * len(self._logged) + TICKETS_REMEMBERED:
            awaited = (given.first_ticket for given in self._under_way())
            recent = min([self._tally.tickets - TICKETS_REMEMBERED, *awaited])
            self._counted = {at for at in self._counted if at >= recent or at in self._logged}
        return loss

    def _count(self, entry: Entry) -> None:
        if entry.ticket >= self._first_ticket and entry.ticket not in self._counted:
            self._counted.add(entry.ticket)
            self._logged[entry.ticket] = entry.steps
            self._tally.count(entry)

    def _domains(self, steps: int) -> tuple[int, ...]:
        tally, seed, count = self._tally, self._config.seed, self._plan.spec.domains
        if self._plan.views > 1:
            aligned = (tally.aligned_grants + 0.5) * count  # in rollouts of one domain
            due = aligned <= self._plan.collection.aligned_fraction * (aligned + tally.plain_grants)
            warming = steps < self._config.budget.warmup_steps
            if warming or due or self.align_next:
                tally.aligned_grants += not warming
                self.align_next = False
                return tuple(stream(seed, "views", tally.tickets).permutation(count).tolist())
        # Each domain once a round, shuffled so that no domain keeps to one shard.
        round_, turn = divmod(tally.plain_grants, count)
        tally.plain_grants += 1
        return (_order_of_round(seed, round_, count)[turn],)

    def _count_dropped(self, receipt: Receipt) -> None:
        if receipt.unstable and not self._tally.unstable_episodes:
            logger.warning("An episode gave NaN or diverged. Such ones are dropped, and counted.")
        self._tally.unstable_episodes += receipt.unstable
        if self._tally.sound_episodes is not None:
            self._tally.sound_episodes += receipt.episodes
        count = receipt.unstable + receipt.episodes  # spread evenly, since not all may fit
        if not receipt.unstable:
            self._dropped += [False] * count
            return
        self._dropped += (at * receipt.unstable % count < receipt.unstable for at in range(count))
        if (dropped := sum(self._dropped)) > MOST_UNSTABLE * _RECENT:
            raise RunError(
                f"{dropped} of the last {len(self._dropped)} training episodes were dropped: they "
                f"gave NaN, or their physics diverged. {STEADYING}"
            )

    def _received(self, actor: Worker, grants: list[Grant], receipts: list[Receipt]) -> None:
        self._supervisor.worked(actor)
        for grant, receipt in zip(grants, receipts, strict=False):
            self._count_dropped(receipt)
            if receipt.level is None:
                continue
            logger.debug(
                "rollout %d of %s.%d is acknowledged: %d episodes, %d steps",
                *(grant.ticket, actor.name, actor.incarnation, receipt.episodes, receipt.steps),
            )
            home = shard_of(grant.ticket, self._config.replay.shards)
            self._supervisor.worked(self._supervisor.workers["shard"][home])
            self._count(Entry(grant.ticket, receipt.steps, len(grant.domains)))
            self._pacer.pace.collected(receipt.steps, receipt.effort)
            self._status.levels[home] = receipt.level
            self._status.policy_lag = max(0, self._status.updates - receipt.version)


@lru_cache(maxsize=1)
def _order_of_round(seed: int, round_: int, domains: int) -> list[int]:
    return stream(seed, "domains", round_).permutation(domains).tolist() if domains > 1 else [0]
