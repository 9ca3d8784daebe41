"""The coordinator's dealings with the learner group: forming it, and granting it updates."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from farreach.core.errors import RunError
from farreach.core.policy import LearnerState, Snapshot
from farreach.deploy.monitoring.status import Status
from farreach.deploy.runtimes.runtime import Runtime
from farreach.deploy.training.pacing.pace import Pace
from farreach.deploy.training.plan import Plan
from farreach.deploy.training.stopping import Stopping
from farreach.deploy.training.supervisor import Supervisor, Worker
from farreach.learners.base.learner import Progress
from farreach.replay.limiter import RateLimiter

RETRY_SECONDS = 0.5  # after a block that got no batches


@dataclass(eq=False, repr=False)
class Learning:
    _plan: Plan
    _runtime: Runtime
    _supervisor: Supervisor
    _limiter: RateLimiter
    _status: Status
    _stopping: Stopping
    _pace: Pace
    _on_progress: Callable[[Progress], None]

    def __post_init__(self) -> None:
        self._config = self._plan.experiment.config
        self.saved: LearnerState | None = None  # what a new group starts from
        self.snapshot: Snapshot | None = None
        self.formed = False
        self._forming = False
        self._furthest = 0
        self._retry_at = 0.0

    @property
    def group(self) -> list[Worker]:
        return self._supervisor.workers["learner"]

    @property
    def granted(self) -> int:
        """Updates done or under way."""
        return max([self._status.updates, *(call.tag or 0 for call in self.group[0].calls)])

    def lost(self) -> None:
        """The group died, and the updates since the last checkpoint with it."""
        kept = self.saved.updates if self.saved else 0
        self._limiter.write_off((self._status.updates - kept) * self._limiter.steps_per_update)
        self._status.updates, self.formed, self._forming = kept, False, False

    def dispatch(self) -> str | None:
        """Grant what the limiter allows. Returns what that leaves the learners waiting for."""
        if not self.formed:
            if not self._forming and all(each.ready and each.place for each in self.group):
                self._forming = True
                self._supervisor.call(
                    self.group[0], "host", _address(self.group[0]), then=self._join
                )
            return None
        shards = self._supervisor.responsive("shard")
        block, budget = self._config.learners.block, self._status.budget
        reason = None
        # A second block is queued behind the first, so that learners never wait for the driver.
        while len(self.group[0].calls) < 1 + self._runtime.concurrent and self.granted < budget:
            if not self._limiter.may_learn(self._status.tally.env_steps, self.granted):
                reason = "limiter"
            elif not shards or time.monotonic() < self._retry_at:
                reason = "replay"
            elif self._stopping.holds(self.granted):
                reason = "evaluation"
            if reason:
                return None if self.group[0].calls else reason
            until = min((self.granted // block + 1) * block, budget)
            links, share = self._runtime.links(shards), self._stopping.rate_share
            for each in self.group:
                then = partial(self._trained, each, len(shards))
                self._supervisor.call(each, "train", until, links, share, then=then, tag=until)
        return None

    def _join(self, place: str) -> None:
        seconds = self._config.supervision.call_seconds
        for each in self.group:
            arguments = (place, _address(each), seconds, self.saved, each.incarnation)
            self._supervisor.call(each, "join", *arguments, then=partial(self._joined, each))

    def _joined(self, learner: Worker, snapshot: Snapshot) -> None:
        if learner.index == 0:
            self.snapshot, self.formed = snapshot, True

    def _trained(self, learner: Worker, shards: int, progress: Progress) -> None:
        if learner.index > 0:
            return
        status = self._status
        if progress.updates > self._furthest:  # not while it repeats what led up to a crash
            self._furthest = progress.updates
            for each in self.group:
                self._supervisor.worked(each)
        if progress.updates == status.updates and self._runtime.concurrent:
            self._retry_at = time.monotonic() + RETRY_SECONDS
        self._pace.trained(progress.updates - status.updates, progress.seconds)
        status.updates, self.snapshot = progress.updates, progress.snapshot
        status.losses = status.losses | progress.losses
        status.waiting["learner", "replay"] += progress.replay_seconds
        if progress.starved and shards == self._config.replay.shards:
            if self._plan.experiment.offline:  # no rollout will come to supply it
                raise RunError(f"task.dataset cannot fill a batch of {self._config.method}'s.")
            self._limiter.demand_more(status.tally.env_steps, progress.updates)
        self._on_progress(progress)


def _address(worker: Worker) -> str:
    assert worker.place is not None
    return worker.place.address
