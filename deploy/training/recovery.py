"""Opens a run's durable log, and works out from it and the checkpoint where the run stands."""

import logging
import os
import shlex
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

from farreach.config.schema import Config
from farreach.core.errors import InputError
from farreach.core.redis_url import PASSWORD_VARIABLE
from farreach.core.staging import Stage
from farreach.deploy.monitoring.status import Tally
from farreach.deploy.training.run_writer import RunWriter, run_id
from farreach.replay.datasets.npz import Survey
from farreach.replay.limiter import RateLimiter
from farreach.replay.log.file_log import FileLog
from farreach.replay.log.records import Contents, Log
from farreach.rundir import checkpoints, finished, manifest
from farreach.rundir.checkpoints import Checkpoint
from farreach.rundir.run import Run

if TYPE_CHECKING:
    from farreach.replay.log.redis_log import Server

logger = logging.getLogger(__name__)


def redis_server(config: Config) -> "Server | None":
    """The server that the config names, if it is fit to hold a log."""
    if not config.replay.redis_url:
        return None
    from farreach.replay.log.redis_log import Server  # other runs need no Redis client

    password = os.environ.get(PASSWORD_VARIABLE)
    server = Server(config.replay.redis_url, password, config.supervision.redis_seconds)
    server.check()
    return server


def open_log(server: "Server | None", writer: RunWriter) -> Log:
    if server:
        return server.claim(writer.id, writer.lease.generation)
    return FileLog(writer.path.resolve() / "log", Stage(writer.lease.stage.folder.resolve()))


def discard_log(config: Config, run: Path) -> None:
    """Free a run's log, after which it cannot be resumed."""
    shutil.rmtree(run / "log", ignore_errors=True)
    if (run / "run.json").exists() and (server := redis_server(config)):
        server.discard(run_id(run))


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
    return f"`farreach resume {shlex.quote(str(run))} --salvage`"


def _had_checkpoint(run: Run) -> bool:
    if checkpoints.any_saved(run.path):
        return True
    if (recorded := manifest.read(run.path).get("checkpointed")) is not None:
        return bool(recorded)
    # 0.1.0 did not record it, but saved one after each evaluation and resumed only from one.
    return any(each["kind"] in ("evaluation", "resume") and each["updates"] for each in run.metrics)


def recover_offline(
    config: Config, checkpoint: Checkpoint | None, survey: Survey
) -> tuple[Tally, RateLimiter]:
    """All steps are there from the start, and none is ever due: nothing holds the learners back."""
    tally = Tally(**checkpoint.tally) if checkpoint else Tally()
    tally.env_steps, tally.tickets = survey.steps, len(survey.pieces)
    return tally, RateLimiter(0, 0, config.budget.updates, config.learners.block)


def recover(
    config: Config, checkpoint: Checkpoint | None, contents: Contents
) -> tuple[Tally, RateLimiter]:
    """Every logged rollout is kept and counted, and the limiter goes on from there."""
    tally = Tally(**checkpoint.tally) if checkpoint else Tally(sound_episodes=0)
    known = set(checkpoint.logged if checkpoint else ())
    held = {entry.ticket for entry in contents.entries}
    if missing := [ticket for ticket in known - held if ticket > contents.trimmed]:
        where = "Redis" if config.replay.redis_url else "the run's log folder"
        raise InputError(
            f"The durable log lacks {len(missing)} of the {len(known)} rollouts that the "
            f"checkpoint recorded. Restore {where}, or point replay.redis_url at where they are."
        )
    budget = config.budget
    limiter = RateLimiter(
        budget.steps_per_update,
        budget.warmup_steps,
        budget.updates,
        config.learners.block,
        offset=tally.limiter_offset,
    )
    paid = max(tally.env_steps, limiter.needed(checkpoint.learner.updates if checkpoint else 0))
    for entry in contents.entries:
        if entry.ticket not in known:
            tally.count(entry)
    limiter.write_off(tally.env_steps - paid)
    tally.tickets = max(tally.tickets, max(held, default=-1) + 1, contents.trimmed + 1)
    return tally, limiter
