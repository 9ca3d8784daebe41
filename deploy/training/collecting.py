"""The coordinator's dealings with actors: grants out, receipts in."""

import logging
from collections import deque
from dataclasses import dataclass
from functools import partial

from farreach.core.errors import RunError
from farreach.core.policy import Snapshot
from farreach.core.rollout import Grant
from farreach.core.streams import stream
from farreach.core.task import MOST_UNSTABLE, STEADYING
from farreach.deploy.monitoring.status import Status
from farreach.deploy.runtimes.runtime import Runtime
from farreach.deploy.training.plan import Plan
from farreach.deploy.training.recovery import Loss, lacking
from farreach.deploy.training.roles import Receipt
from farreach.deploy.training.supervisor import Supervisor, Worker
from farreach.replay.limiter import RateLimiter
from farreach.replay.log.records import Contents, Entry
from farreach.replay.shard import shard_of

logger = logging.getLogger(__name__)

_RECENT = 200  # episodes, of which no more than `MOST_UNSTABLE` may be dropped
TICKETS_REMEMBERED = 8192  # once out of the log, to which a failover may bring them back


@dataclass(eq=False, repr=False)
class Collecting:
    _plan: Plan
    _runtime: Runtime
    _supervisor: Supervisor
    _limiter: RateLimiter
    _status: Status

    def __post_init__(self) -> None:
        self._config, self._tally = self._plan.experiment.config, self._status.tally
        self._dropped: deque[bool] = deque(maxlen=_RECENT)
        self._first_ticket = self._tally.tickets  # recovery has counted the earlier ones
        self._counted: set[int] = set()
        self._logged: dict[int, int] = {}  # the steps of each ticket that the log should hold
        self.align_next = False  # replay lacks a domain or aligned tuples, and a tuple has both

    def dispatch(self, snapshot: Snapshot, granted_updates: int) -> float:
        """Set idle actors to work as far as the limiter allows. Returns the share left waiting."""
        actors = self._supervisor.workers["actor"]
        shards = self._supervisor.responsive("shard")
        idle = [actor for actor in actors if actor.ready and not actor.calls]
        idle.sort(key=lambda actor: actor.busy_since if self._runtime.concurrent else 0)
        steps = self._tally.env_steps + sum(c.tag or 0 for actor in actors for c in actor.calls)
        while idle and shards and self._limiter.may_collect(steps, granted_updates):
            actor = idle.pop(0)
            while (home := shard_of(self._tally.tickets, self._config.replay.shards)) not in shards:
                self._tally.tickets += 1
            grant = Grant(self._tally.tickets, self._domains(steps))
            self._tally.tickets += 1
            expected = self._plan.rollout_steps * len(grant.domains)
            self._supervisor.call(
                actor,
                "collect",
                grant,
                None if actor.snapshot is snapshot else snapshot,
                self._runtime.links({home: shards[home]}),
                then=partial(self._received, actor, grant, home),
                tag=expected,
            )
            actor.snapshot = snapshot
            steps += expected
        return len(idle) / len(actors)

    def reconcile(self, contents: Contents) -> Loss:
        """Count the rollouts whose receipts were lost or late, and give those that are gone."""
        loss = Loss(lacking(self._logged, contents))
        for entry in contents.entries:
            self._count(entry)
        self._logged = {entry.ticket: entry.steps for entry in contents.entries}
        if len(self._counted) > 2 * len(self._logged) + TICKETS_REMEMBERED:
            recent = self._tally.tickets - TICKETS_REMEMBERED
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
        return (int(stream(seed, "domains", round_).permutation(count)[turn]),)

    def _count_dropped(self, receipt: Receipt) -> None:
        if receipt.unstable and not self._tally.unstable_episodes:
            logger.warning("An episode gave NaN or diverged. Such ones are dropped, and counted.")
        self._tally.unstable_episodes += receipt.unstable
        if self._tally.sound_episodes is not None:
            self._tally.sound_episodes += receipt.episodes
        count = receipt.unstable + receipt.episodes  # spread evenly, since not all may fit
        self._dropped += (at * receipt.unstable % count < receipt.unstable for at in range(count))
        if (dropped := sum(self._dropped)) > MOST_UNSTABLE * _RECENT:
            raise RunError(
                f"{dropped} of the last {len(self._dropped)} training episodes were dropped: they "
                f"gave NaN, or their physics diverged. {STEADYING}"
            )

    def _received(self, actor: Worker, grant: Grant, home: int, receipt: Receipt) -> None:
        self._supervisor.worked(actor)
        self._count_dropped(receipt)
        if receipt.level is None:
            return
        logger.debug(
            "rollout %d of %s.%d is acknowledged: %d episodes, %d steps",
            *(grant.ticket, actor.name, actor.incarnation, receipt.episodes, receipt.steps),
        )
        self._supervisor.worked(self._supervisor.workers["shard"][home])
        self._count(Entry(grant.ticket, receipt.steps, len(grant.domains)))
        self._status.levels[home] = receipt.level
        self._status.policy_lag = max(0, self._status.updates - receipt.version)
