"""Works out from a run's checkpoint and its durable log where it stands, and what it has lost."""

import json
import logging
import math
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from farreach.config.schema import Config
from farreach.core.errors import InputError
from farreach.deploy.monitoring.status import Tally
from farreach.replay.datasets.survey import Survey
from farreach.replay.limiter import RateLimiter
from farreach.replay.log.records import Contents, Damaged, Entry, LogReader, decode
from farreach.rundir import checkpoints, finished, manifest, mirror
from farreach.rundir.checkpoints import Checkpoint
from farreach.rundir.run import Run, is_whole, metric_lines

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Loss:
    """Rollouts that were acknowledged, and that the log no longer has whole."""

    missing: Mapping[int, int]  # the steps of each ticket
    damaged: Sequence[Entry] = ()
    exact: bool = True  # false if the checkpoint has no sizes, so that whole rollouts are assumed

    def __bool__(self) -> bool:
        return bool(self.missing or self.damaged)

    def __str__(self) -> str:
        record = self.record
        kinds = (kind for kind in ("damaged", "missing") if record[kind])
        which = "; ".join(f"{kind}: {_ranges(record[kind])}" for kind in kinds)
        count = len(self.missing) + len(self.damaged)
        steps = f"{'' if self.exact else 'about '}{self.steps:,} steps"
        return f"{count} rollout{'s' * (count != 1)} with {steps} ({which})"

    @property
    def steps(self) -> int:
        return sum(self.missing.values()) + sum(entry.steps for entry in self.damaged)

    def beyond(self, tickets: int) -> "Loss":
        """Without the first so many."""
        missing = {at: steps for at, steps in self.missing.items() if at >= tickets}
        return Loss(missing, [at for at in self.damaged if at.ticket >= tickets], self.exact)

    @property
    def record(self) -> dict[str, Any]:
        """For `metrics.jsonl`."""
        damaged = [entry.ticket for entry in self.damaged]
        return {"steps": self.steps, "damaged": damaged, "missing": sorted(self.missing)}


def _ranges(tickets: Sequence[int]) -> str:
    runs = ([at for _, at in run] for _, run in groupby(enumerate(tickets), lambda p: p[1] - p[0]))
    return ", ".join(f"{run[0]} to {run[-1]}" if run[1:] else str(run[0]) for run in runs)


def lacking(steps: Mapping[int, int], contents: Contents) -> dict[int, int]:
    """Those of these tickets that the log neither holds nor has trimmed."""
    held = {entry.ticket for entry in contents.entries}
    return {at: size for at, size in steps.items() if at > contents.trimmed and at not in held}


def survey_loss(
    log: LogReader, contents: Contents, checkpoint: Checkpoint | None, usual_steps: int
) -> Loss:
    """Reads every record."""
    damaged = []
    for entry in contents.entries:
        try:
            decode(log.read(entry), entry)
        except Damaged:
            damaged.append(entry)
    tickets, sizes = (checkpoint.logged, checkpoint.logged_steps) if checkpoint else ((), ())
    known = dict(zip(tickets, sizes or [usual_steps] * len(tickets), strict=True))
    missing = lacking(known, contents)
    return Loss(missing, damaged, exact=bool(sizes or not missing))


def require_whole(loss: Loss, config: Config, run: Path) -> None:
    if loss:
        where = "Redis" if config.replay.redis_url else "the run's log folder"
        raise InputError(
            f"The durable log has lost {loss}. Restore {where}, or point replay.redis_url at where "
            f"they are. To keep the rest and collect that much again, run {how_to_salvage(run)}."
        )


def require_whole_metrics(run: Path, salvage: bool) -> None:
    """The report reads them, which would be a late time to fail."""
    if damaged := [at for at, line in enumerate(metric_lines(run), 1) if not is_whole(line)]:
        fault = f"{run / 'metrics.jsonl'} has damaged lines: {_ranges(damaged)}."
        if not salvage:
            raise InputError(f"{fault} To go on without them, run {how_to_salvage(run)}.")
        logger.warning("%s They are left out.", fault)


def standing(path: Path, salvage: bool) -> tuple[Checkpoint | None, dict[str, Any] | None]:
    """The checkpoint to go on from, and the result if it is that checkpoint's."""
    if not (path / "config.yaml").exists():
        return None, None
    run = Run(path)
    result = run.evaluation
    if checkpoint := finished.evaluated(run):
        return checkpoint, result
    if checkpoint := checkpoints.newest(path, below=result["updates"] if result else None):
        if result:
            words = "The final weights are missing, damaged or replaced. Training from update %d."
            logger.warning(words, checkpoint.learner.updates)
        return checkpoint, None
    if result or _had_checkpoint(run):
        lost = f"No checkpoint in {path / 'checkpoints'} is whole, though the run had saved one."
        if not salvage:
            again = f"train the weights from the start with {how_to_salvage(path)}"
            raise InputError(f"{lost} Restore one, or {again}.")
        logger.warning("%s The weights are lost, and are trained from the start.", lost)
    return None, None


def how_to_salvage(run: Path) -> str:
    return f"`farreach resume {shlex.quote(mirror.shown(run))} --salvage`"


def _had_checkpoint(run: Run) -> bool:
    if checkpoints.any_saved(run.path):
        return True
    if (recorded := manifest.read(run.path).get("checkpointed")) is not None:
        return bool(recorded)
    # 0.1.0 did not record it, but saved one after each evaluation and resumed only from one.
    records = (json.loads(line) for line in metric_lines(run.path) if is_whole(line))
    return any(each["kind"] in ("evaluation", "resume") and each["updates"] for each in records)


def recover_offline(
    config: Config, checkpoint: Checkpoint | None, survey: Survey
) -> tuple[Tally, RateLimiter]:
    """All steps are there from the start, and none is ever due: nothing holds the learners back."""
    tally = Tally(**checkpoint.tally) if checkpoint else Tally()
    tally.env_steps, tally.tickets = survey.steps, len(survey.pieces)
    return tally, RateLimiter(0, 0, config.budget.updates, config.learners.block)


def recover(
    config: Config,
    checkpoint: Checkpoint | None,
    contents: Contents,
    loss: Loss,
    seed: Survey | None,
    trained: bool,
) -> tuple[Tally, RateLimiter]:
    """Every logged rollout is kept and counted, and the limiter goes on once `loss` is made up.

    The steps of a data set that is the `seed` shorten the warm-up, and are not counted. Weights
    that are `trained` explore well and bring their scales, so they halve it, unless it is all the
    data.
    """
    tally = Tally(**checkpoint.tally) if checkpoint else Tally(sound_episodes=0)
    read = len(seed.pieces) if seed else 0
    known = {*range(read), *(checkpoint.logged if checkpoint else ())}
    held = {entry.ticket for entry in (*contents.entries, *loss.damaged)}
    budget = config.budget
    halved = trained and budget.steps_per_update
    warmup = math.ceil(budget.warmup_steps / 2) if halved else budget.warmup_steps
    limiter = RateLimiter(
        budget.steps_per_update,
        max(0, warmup - (seed.steps if seed else 0)),
        budget.updates,
        config.learners.block,
        offset=tally.limiter_offset,
    )
    paid = max(tally.env_steps, limiter.needed(checkpoint.learner.updates if checkpoint else 0))
    for entry in (*contents.entries, *loss.damaged):
        if entry.ticket not in known:
            tally.count(entry)
    limiter.write_off(tally.env_steps - paid)
    limiter.write_off(loss.beyond(read).steps)
    tally.tickets = max(tally.tickets, max(held, default=-1) + 1, contents.trimmed + 1, read)
    return tally, limiter
