"""Drives a run on any runtime. It sees no episodes and no batches."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

from farreach.core import machine
from farreach.core.errors import RunError
from farreach.core.policy import LearnerState
from farreach.core.task import MOST_UNSTABLE, STEADYING
from farreach.deploy.monitoring.status import Status
from farreach.deploy.runtimes.runtime import Runtime
from farreach.deploy.training import offline
from farreach.deploy.training.collecting import Collecting
from farreach.deploy.training.learning import Learning
from farreach.deploy.training.pacing.pacer import Pacer
from farreach.deploy.training.plan import Plan
from farreach.deploy.training.roles import ActorRole, LearnerRole
from farreach.deploy.training.run_writer import RunWriter
from farreach.deploy.training.scoring.evaluating import EvaluatorRole
from farreach.deploy.training.scoring.sharing import Sharing
from farreach.deploy.training.stopping import Stopping
from farreach.deploy.training.supervisor import Supervisor, Worker
from farreach.learners.base.group import Group
from farreach.learners.base.learner import Progress
from farreach.replay.limiter import RateLimiter
from farreach.replay.log.records import Entry, Log
from farreach.replay.shard import Level, Shard
from farreach.rundir.checkpoints import Checkpoint

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.25
STOP_SECONDS = 15.0  # for the last checkpoint; Kubernetes allows 30 by default
TRAIN_RECORDS = 500  # at most, in `metrics.jsonl`, however long the run
AUDIT_SHARE = 0.01  # of the driver's time, for comparing the log with what was acknowledged
AUDIT_SECONDS = 5.0  # at most between two comparisons


class Coordinator:
    def __init__(
        self,
        plan: Plan,
        runtime: Runtime,
        writer: RunWriter,
        log: Log,
        limiter: RateLimiter,
        status: Status,
        saved: LearnerState | None,
    ) -> None:
        self._plan, self._runtime, self._writer, self._log = plan, runtime, writer, log
        self._limiter, self._status, self._tally = limiter, status, status.tally
        self._config = plan.experiment.config
        self._supervisor = Supervisor(runtime, self._config, self._staff, self._lost)
        parts = (plan, runtime, self._supervisor, limiter, status)
        self._pacer, self._stopping = Pacer(*parts, self._note), Stopping(plan, limiter, status)
        self._collecting = Collecting(*parts, self._pacer)
        self._learning = Learning(*parts, self._stopping, self._pacer.pace, self._trained)
        self._learning.saved = saved
        helpers = None if self._config.ray.address else machine.usable_cpus() - 1
        self._sharing = Sharing(self._supervisor, helpers)
        self._saved_at = time.monotonic()
        self._noted, self._unnoted = status.updates, dict[str, float]()
        self._measured: set[Worker] = set()
        self._started = False
        self._audit_at = 0.0

    def run(self, stopping: Callable[[], bool]) -> None:
        """Train until the final evaluation is in, or until `stopping` and a last checkpoint."""
        try:
            self._supervisor.start()
            while not self._status.finished and not stopping():
                self._tick()
            if not self._status.finished:
                self._wind_down()
        finally:
            self._supervisor.stop()

    def _tick(self) -> None:
        began, supervisor, learning = time.monotonic(), self._supervisor, self._learning
        self._writer.lease.check()
        if began >= self._audit_at:
            self._audit_log()
        self._measure_new_shards()
        self._status.workers = supervisor.up()
        # Actors wait for all shards once, so that each gets its share of the warm-up.
        shards_up = self._status.workers["shard"] == self._config.replay.shards
        actors_up = self._status.workers["actor"] > 0 or self._plan.experiment.offline
        self._started |= shards_up and learning.formed and actors_up
        reason = learning.dispatch() if self._started or not learning.formed else None
        waits = {("learner", reason): 1.0} if reason else {}
        if self._started and learning.snapshot and not self._plan.experiment.offline:
            share = self._collecting.dispatch(learning.snapshot, learning.granted)
            waits["actor", "limiter"] = share
        training = self._started and self._status.updates < self._status.budget
        self._supervisor.poll(POLL_SECONDS)
        self._evaluate_if_due()
        if training and time.monotonic() - self._saved_at > self._config.checkpoints.seconds:
            self._request_checkpoint()
        self._settle()
        if training:
            elapsed = time.monotonic() - began
            self._tally.seconds += elapsed
            self._stopping.check_time(learning.granted)
            for who, share in waits.items():
                self._status.waiting[who] += share * elapsed
            self._pacer.tick()
        else:
            self._status.bottleneck = None

    def _settle(self) -> None:
        """Inline, a tick leaves nothing under way, so that a stop can change no decision."""
        while not self._runtime.concurrent and self._busy():
            self._supervisor.poll(POLL_SECONDS)

    def _busy(self) -> bool:
        teams = self._supervisor.workers
        return any(
            worker.calls for worker in teams["actor"] + teams["learner"] + teams["evaluator"]
        )

    def _staff(self, worker: Worker) -> Callable[[], object]:
        plan, config = self._plan, self._config
        if worker.role == "shard":
            writer = self._log.admit(worker.index, worker.incarnation)
            shards = config.replay.shards
            return partial(Shard, plan.spec, plan.shard_rows, writer, worker.index, shards)
        if worker.role == "learner":
            group = Group(worker.index, config.learners.count)
            device = "cuda" if worker.demand.gpus else "cpu"
            return partial(LearnerRole, plan, group, device, self._runtime.concurrent)
        if worker.role == "actor":
            return partial(ActorRole, plan.experiment, worker.index, worker.incarnation)
        return partial(EvaluatorRole, plan)

    def _lost(self, worker: Worker, cause: str) -> None:
        self._tally.restarts[worker.role] = self._tally.restarts.get(worker.role, 0) + 1
        self._note("restart", {"worker": worker.name, "cause": cause.splitlines()[-1]})
        if worker.role == "learner":
            self._learning.lost()
        if worker.role == "shard":
            self._status.levels[worker.index] = Level(0, 0.0)

    def _measure_new_shards(self) -> None:
        def measured(shard: Worker, level: Level) -> None:
            self._status.levels[shard.index] = level
            logger.debug("%s holds %d transitions", shard.name, level.transitions)

        for shard in self._supervisor.workers["shard"]:
            if shard.ready and shard not in self._measured:
                self._measured.add(shard)
                self._supervisor.call(shard, "level", then=partial(measured, shard))

    def _trained(self, progress: Progress) -> None:
        self._collecting.align_next |= progress.starved
        self._unnoted |= progress.losses
        spacing = self._status.budget / TRAIN_RECORDS
        if self._unnoted and progress.updates // spacing != self._noted // spacing:
            self._note("train", {"losses": self._unnoted})
            self._noted, self._unnoted = progress.updates, {}

    def _evaluate_if_due(self) -> None:
        snapshot, saved = self._learning.snapshot, self._learning.saved
        budget = self._status.budget
        if snapshot is None or self._status.finished:
            return
        final = snapshot.version >= budget
        if final and (saved is None or saved.updates < budget):  # the result follows its weights
            self._request_checkpoint()
            return
        at = {"env_steps": self._tally.env_steps, "updates": snapshot.version}
        if not self._plan.experiment.has_environment:
            if final:
                self._pacer.record()
                self._finish(self._plan.experiment.heading | at | offline.UNSCORED)
            return
        (evaluator,) = self._supervisor.workers["evaluator"]
        if self._runtime.concurrent and (final or self._stopping.evaluator_has_time):
            self._sharing.prepare(evaluator)
        if final and self._runtime.concurrent and not self._sharing.dispatch(snapshot.weights):
            return
        due = self._stopping.evaluation_due(snapshot.version)
        if (final or due) and evaluator.ready and not evaluator.calls:
            self._measured.clear()
            then = partial(self._evaluated, evaluator, at, final)
            links = self._runtime.links(self._supervisor.responsive("shard"))
            arguments = (snapshot.weights, final, links, self._sharing.played if final else {})
            self._supervisor.call(evaluator, "evaluate", *arguments, then=then)

    def _evaluated(
        self, evaluator: Worker, at: dict[str, int], final: bool, measures: dict[str, Any]
    ) -> None:
        self._supervisor.worked(evaluator)
        if final:
            measures = measures | self._soundness(measures)
        self._tally.evaluated = at["updates"]
        self._tally.eval_episodes += measures["episodes"]
        self._pacer.record()
        self._note("evaluation", at | measures)
        self._status.evaluation = self._plan.experiment.heading | at | measures
        if final:
            self._finish(self._status.evaluation)
        else:
            self._stopping.check_success(at["updates"], measures)
            self._request_checkpoint()

    def _soundness(self, measures: dict[str, Any]) -> dict[str, Any]:
        """What the result says of dropped episodes. With too many there is no result."""
        dropped = self._tally.unstable_episodes
        counts = {"evaluation": (measures.get("unstable", 0), measures["episodes"])}
        if self._tally.sound_episodes is not None:
            counts["training"] = dropped, dropped + self._tally.sound_episodes
        for kind, (unstable, episodes) in counts.items():
            if unstable > MOST_UNSTABLE * episodes:
                raise RunError(
                    f"{unstable} of {episodes} {kind} episodes gave NaN, or their physics "
                    f"diverged, so the run has no result. {STEADYING}"
                )
        return {"dropped": dropped}

    def _finish(self, evaluation: dict[str, Any]) -> None:
        stopped = {"stopped": self._tally.stopped} if self._tally.stopped else {}
        self._writer.save_evaluation(evaluation | stopped)
        self._status.finished = True

    def _request_checkpoint(self) -> None:
        first = self._learning.group[0]
        asked = any(call.then == self._save for call in first.calls)
        if self._learning.formed and self._learning.granted and not asked:
            self._supervisor.call(first, "state", then=self._save)

    def _save(self, state: LearnerState) -> None:
        config = self._config
        entries = self._audit_log()
        self._tally.limiter_offset = self._limiter.offset
        self._writer.save_checkpoint(
            Checkpoint(
                config.method,
                asdict(config.agent),
                self._plan.spec,
                state,
                asdict(self._tally),
                [entry.ticket for entry in entries],
                logged_steps=[entry.steps for entry in entries],
            )
        )
        self._learning.saved, self._saved_at = state, time.monotonic()

    def _audit_log(self) -> Sequence[Entry]:
        """A replica that is promoted may lack the latest records, and no write would say so."""
        began, contents = time.monotonic(), self._log.contents()
        if loss := self._collecting.reconcile(contents):
            plan, outcome = self._plan, "No update is left to use them."
            if plan.survey and plan.experiment.dataset:
                offline.fill_log(self._log, plan.experiment.dataset, plan.survey, plan.spec, True)
                outcome, contents = "They are read from task.dataset again.", self._log.contents()
            collected = loss.beyond(plan.data_tickets)
            if collected and self._learning.granted < self._status.budget:
                self._limiter.write_off(collected.steps)
                outcome = "That much is collected again."
            logger.warning("The durable log has lost %s. %s", loss, outcome)
            self._note("salvage", loss.record)
        now = time.monotonic()
        self._audit_at = now + min((now - began) / AUDIT_SHARE, AUDIT_SECONDS)
        return contents.entries

    def _wind_down(self) -> None:
        """Save after the blocks under way, and again once the actors have delivered too."""
        deadline, teams = time.monotonic() + STOP_SECONDS, self._supervisor.workers
        for _ in range(2):
            self._request_checkpoint()
            while time.monotonic() < deadline and any(
                worker.calls and worker.ready for worker in teams["actor"] + teams["learner"]
            ):
                self._supervisor.poll(POLL_SECONDS)

    def _note(self, kind: str, record: dict[str, Any]) -> None:
        at = {"updates": self._status.updates, "env_steps": self._tally.env_steps}
        self._writer.note(kind, {"seconds": round(self._tally.seconds, 3)} | at | record)
