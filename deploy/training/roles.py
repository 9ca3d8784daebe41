"""The objects that workers hold: each joins a plain part to replay, and nothing more."""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from farreach.actors.actor import Actor
from farreach.actors.evaluation import Outcomes
from farreach.config.experiment import Experiment
from farreach.core.errors import InputError
from farreach.core.policy import LearnerState, Snapshot
from farreach.core.rollout import Grant
from farreach.core.task import Array
from farreach.deploy.runtimes import rendezvous
from farreach.deploy.runtimes.gpus import usable_gpus
from farreach.deploy.runtimes.idle_cores import IdleCores
from farreach.deploy.training.pacing.pace import Effort
from farreach.deploy.training.plan import Plan
from farreach.learners.base.group import Group
from farreach.learners.base.learner import Learner, Progress
from farreach.replay.client import Links, ReplayClient
from farreach.replay.shard import Level, shard_of
from farreach.trained.evaluator import Evaluator, Part, divisible

logger = logging.getLogger(__name__)


class Receipt(NamedTuple):
    """What the coordinator learns of a rollout. It never sees the episodes."""

    unstable: int
    version: int = 0
    episodes: int = 0
    steps: int = 0
    level: Level | None = None  # of the shard, if it acknowledged the rollout
    effort: Effort = Effort()


class ActorRole:
    def __init__(self, experiment: Experiment, index: int, incarnation: int) -> None:
        config, method, task = experiment.config, experiment.method, experiment.build_task()
        self._shards, self._domains = config.replay.shards, task.spec.domains
        self._experiment, policy = experiment, experiment.build_policy(task)
        self._divisible = divisible(task, policy)
        self._actor = Actor(
            task,
            policy,
            method.collection(config.agent),
            config.actors.simulations,
            config.seed,
            index,
            incarnation,
        )

    def collect(
        self, grants: Sequence[Grant], snapshot: Snapshot | None, links: Links | None
    ) -> list[Receipt]:
        """Weights and links are sent only when they change. It stops if a shard fails it."""
        if snapshot is not None:
            self._actor.load(snapshot)
        if links is not None:
            self._replay = ReplayClient(links, self._domains)
        receipts = []
        for grant in grants:
            receipts.append(self._collect(grant))
            if receipts[-1].episodes and receipts[-1].level is None:
                break
        return receipts

    def _collect(self, grant: Grant) -> Receipt:
        began, cpu = time.monotonic(), time.process_time()
        rollout, unstable = self._actor.collect(grant)
        if rollout is None:
            return Receipt(unstable)
        collected = time.monotonic()
        level = self._replay.insert(shard_of(rollout.ticket, self._shards), rollout)
        ended = time.monotonic()
        effort = Effort(ended - began, time.process_time() - cpu, ended - collected)
        episodes = len(rollout.lengths)
        return Receipt(unstable, rollout.version, episodes, rollout.steps, level, effort)

    @cached_property
    def _evaluator(self) -> Evaluator:
        """For its share of the final evaluation."""
        return Evaluator(self._experiment)

    def parts(self) -> list[Part]:
        return self._evaluator.parts() if self._divisible else []

    def play(self, weights: Mapping[str, Array], part: Part) -> Outcomes:
        return self._evaluator.play(weights, part)

    def close(self) -> None:
        self._actor.close()


class LearnerRole:
    def __init__(self, plan: Plan, group: Group, device: str, prefetch: bool) -> None:
        # On a cluster, only the node can tell. Learners of a group cannot fall back one by one.
        wanted = plan.experiment.config.learners.device if group.size == 1 else "cuda"
        if device == "cuda" and not usable_gpus(wanted):
            if wanted == "cuda":
                raise InputError(
                    "Ray gave this learner a GPU that its torch does not see. Install a CUDA "
                    "build of torch on that node, or set learners.device=cpu."
                )
            logger.warning("This learner cannot use the GPU that Ray gave it, and takes the CPU.")
            device = "cpu"
        self._recipe, self._group = plan.recipe, group
        self._device, self._prefetch = device, prefetch
        self._meeting = rendezvous.Meeting(group, device)
        config = plan.experiment.config
        # A cluster's cores are others' to reserve, and an inline run has to repeat to the bit.
        borrows = device == "cpu" and config.runtime == "ray" and not config.ray.address
        self._threads = IdleCores(config.learners.cpus, group.size).threads if borrows else None

    def host(self, address: str) -> str:
        return self._meeting.host(address)

    def join(
        self, place: str, address: str, seconds: float, state: LearnerState | None, incarnation: int
    ) -> Snapshot:
        self._meeting.join(place, address, seconds)
        self._learner = Learner(
            self._recipe,
            state,
            self._group,
            self._device,
            incarnation,
            self._prefetch,
            self._threads,
        )
        return self._learner.snapshot()

    def train(self, until: int, links: Links, rate_share: float) -> Progress:
        self._learner.scale_rates(rate_share)
        began = time.monotonic()
        progress = self._learner.train(until, ReplayClient(links, self._recipe.spec.domains))
        return replace(progress, seconds=time.monotonic() - began)

    def state(self) -> LearnerState:
        return self._learner.state()
