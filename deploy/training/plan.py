"""Everything that can be worked out, and refused, before a worker starts."""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from farreach.actors.contact import moves_by_contact
from farreach.actors.soundness import require_sound
from farreach.config.experiment import Experiment
from farreach.config.origin import borrowed_gait, in_its_units, origin_of, require_compatible
from farreach.config.stored import as_trained
from farreach.core.errors import InputError
from farreach.core.policy import Collection
from farreach.core.task import Drift, Drifting, Task, TaskSpec
from farreach.deploy.training import offline
from farreach.learners.base.learner import Recipe
from farreach.learners.base.method import TaskFacts
from farreach.learners.base.transfer import Transfer, transfer
from farreach.replay.datasets.survey import Survey
from farreach.replay.latents import latent_row_bytes
from farreach.replay.store import row_bytes
from farreach.trained.bins import bin_edges

logger = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class Plan:
    experiment: Experiment
    recipe: Recipe
    collection: Collection
    survey: Survey | None = None  # of `task.dataset`
    drift: Mapping[str, Drift] = field(default_factory=dict)
    transfer: Transfer | None = None  # with `init_from`

    @property
    def spec(self) -> TaskSpec:
        return self.recipe.spec

    @property
    def views(self) -> int:
        """Of an aligned rollout; 1 if there are none."""
        return self.spec.domains if self.collection.aligned_fraction else 1

    @property
    def rollout_steps(self) -> int:
        """In one domain."""
        return self.experiment.config.actors.simulations * self.spec.episode_steps

    @property
    def data_tickets(self) -> int:
        """The first so many tickets are the data set's, which can be read again if lost."""
        return len(self.survey.pieces) if self.survey else 0

    @property
    def record_rows(self) -> int:
        """Of replay, that one record of the log holds at most."""
        read = max(map(self.survey.stored_rows, self.survey.pieces)) if self.survey else 0
        episodes = self.views * self.experiment.config.actors.simulations
        return max(read, 0 if self.experiment.offline else episodes * (self.spec.episode_steps + 2))

    @property
    def shard_rows(self) -> int:
        replay = self.experiment.config.replay
        if self.survey and self.experiment.offline:
            return offline.fullest_shard(self.survey, replay.shards)
        return math.ceil(replay.capacity / replay.shards)

    @property
    def shard_bytes(self) -> int:
        latents = latent_row_bytes(self.collection.latent_size)
        return self.shard_rows * (row_bytes(self.spec) + latents)


def task_facts(experiment: Experiment) -> TaskFacts:
    """What `Experiment.settled` needs, for those who make no plan yet."""
    return _examine(experiment)[2]


def _examine(
    experiment: Experiment, begun: Path | None = None
) -> tuple[Task | None, Survey | None, TaskFacts]:
    task = experiment.checked_task() if experiment.has_environment else None
    survey, spec = None, task and task.spec
    if experiment.dataset:
        survey, spec = offline.inspect(experiment, experiment.dataset, task, bool(begun))
        spec = offline.as_trained(spec, begun) if begun and not task else spec
    spec = spec or experiment.build_task().spec  # which refuses to be without both
    # A radius by the user's own distance is not one in the goals' coordinates.
    plain = task and not getattr(experiment.config.task, "distance", None)
    radius = task.scoring.threshold / task.scoring.goal_unit if task and plain else 0
    by_contact = bool(task and not experiment.offline and moves_by_contact(task))
    return task, survey, TaskFacts(spec, experiment.offline, radius or None, by_contact)


def make_plan(experiment: Experiment, run: Path | None = None) -> Plan:
    """`run` is a directory to resume. A run that it holds has begun, and is let go on."""
    begun = run if run and (run / "run.json").exists() else None
    experiment = as_trained(experiment, begun) if begun else experiment
    task, survey, facts = _examine(experiment, begun)
    origin = origin_of(experiment)
    if origin and not begun and (interface := in_its_units(facts.spec, origin.spec)):
        task, survey, facts = _examine(replace(experiment, interface=interface))
    experiment = experiment.settled(facts)
    config, method, spec = experiment.config, experiment.method, facts.spec
    drift: Mapping[str, Drift] = task.drift() if not survey and isinstance(task, Drifting) else {}
    recipe = Recipe(
        method, experiment.agent, spec, config.seed, config.budget.updates, config.learners.block
    )
    plan = Plan(experiment, recipe, method.collection(config.agent), survey, drift)
    with experiment.choice.blamed():
        _check_batches(recipe, config.learners.count)
        if origin:
            found = transfer(recipe.specimen(), origin.learner.tensors)
            require_compatible(experiment, origin, found)
            whole = not any(part.startswith("policy.") for part in found.unfit)
            recipe = replace(recipe, start=found.tensors, trained=whole)
            plan = replace(plan, recipe=recipe, transfer=found)
        if getattr(config.agent, "controller_from", None):
            gait = borrowed_gait(experiment, recipe.specimen().state_dict())
            plan = replace(plan, recipe=replace(recipe, start={**recipe.start, **gait}))
    # Room for two rollouts of every domain, so that a full ring can still fill any request.
    least = 2 * spec.domains * config.actors.simulations * (spec.episode_steps + 2)
    if not experiment.offline and plan.shard_rows < least:
        raise InputError(
            f"replay.capacity={config.replay.capacity} is too small for rollouts of "
            f"{config.actors.simulations} simulations in {config.replay.shards} shards. "
            f"Raise it to {least * config.replay.shards}, or lower actors.simulations."
        )
    if task:
        bin_edges(task, config.evaluation.bins)
    try:
        _require_sound(plan, task)
    except InputError as fault:
        if not begun:
            raise
        logger.warning("Warning: %s goes on, but a new run would be refused. %s", begun, fault)
    return plan


def _require_sound(plan: Plan, task: Task | None) -> None:
    """Refuses what could be trained, but only to a false result."""
    if plan.survey and plan.experiment.dataset:
        offline.require_sound(plan.experiment.dataset, plan.survey, task)
    if task:
        with plan.experiment.task_choice.blamed():
            require_sound(task, plan.experiment.config.evaluation.held_out, aligned=plan.views > 1)


def _check_batches(recipe: Recipe, learners: int) -> None:
    method = recipe.specimen()
    update, seen = 0, 0
    while update < recipe.updates and seen < 16:  # a method's phases repeat long before that
        phase = method.phase(update)
        for name, request in phase.requests.items():
            parts = learners * (recipe.spec.domains if request.by_domain else 1)
            if request.size % parts:
                raise InputError(
                    f"The method's batch `{name}` has {request.size} rows, which cannot be cut "
                    f"into {parts} equal parts for learners.count={learners}"
                    f"{' and each domain' if request.by_domain else ''}. "
                    "Change learners.count, or the batch size under `agent.`."
                )
        update, seen = phase.until, seen + 1
