"""Collects real episodes, and keeps the first batches of each of a method's phases."""

import tempfile
from contextlib import closing
from pathlib import Path

from farreach.bench.learner import Recording
from farreach.core.batches import Batch, Order
from farreach.core.rollout import Grant
from farreach.core.staging import Stage
from farreach.deploy.training.plan import Plan
from farreach.deploy.training.roles import ActorRole
from farreach.learners.base.learner import Learner
from farreach.replay.client import LocalLinks, ReplayClient
from farreach.replay.log.file_log import FileLog
from farreach.replay.shard import Shard

UPDATES = 4  # of each phase


class _Recorder(ReplayClient):
    first: dict[str, Batch] | None = None

    def fetch(self, order: Order) -> dict[str, Batch]:
        batches = super().fetch(order)
        self.first = self.first or batches
        return batches


def record(plan: Plan) -> Recording:
    learner, shards = Learner(plan.recipe), plan.experiment.config.replay.shards
    with tempfile.TemporaryDirectory() as folder:
        log = FileLog(Path(folder, "log"), Stage(Path(folder)))
        links = LocalLinks({0: Shard(plan.spec, plan.shard_rows, log.admit(0, 0))})
        with closing(ActorRole(plan.experiment, 0, 0)) as actor:
            for turn in range(2):
                grant = Grant(turn * shards, tuple(range(plan.spec.domains)))
                actor.collect([grant], learner.snapshot(), links)

    recording, seen, update = {}, set(), 0
    while update < plan.recipe.updates and (phase := learner.method.phase(update)).name not in seen:
        replay, learner.updates = _Recorder(links, plan.spec.domains), update
        learner.train(min(update + UPDATES, phase.until), replay)
        recording[update] = replay.first or {}
        seen.add(phase.name)
        update = phase.until
    return recording
