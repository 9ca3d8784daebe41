"""Opens the durable log of a run directory, which no other directory shares."""

import logging
import os
import shutil
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from farreach.config.schema import Config
from farreach.core.errors import InputError
from farreach.core.redis_url import PASSWORD_VARIABLE, listed
from farreach.core.staging import Stage
from farreach.deploy.training.plan import Plan
from farreach.deploy.training.recovery import Loss, require_whole, survey_loss
from farreach.deploy.training.run_writer import RunWriter, run_id
from farreach.replay.log.bucket_log import BucketLog
from farreach.replay.log.file_log import FileLog
from farreach.replay.log.records import Contents, Entry, Log, LogReader, most_bytes
from farreach.rundir import manifest, mirror
from farreach.rundir.bucket_lease import BucketLease
from farreach.rundir.checkpoints import Checkpoint

if TYPE_CHECKING:  # other runs need no Redis client
    from farreach.replay.log.redis_logs import RedisLogs
    from farreach.replay.log.redis_server import Server

logger = logging.getLogger(__name__)

Vet = Callable[[LogReader, Contents], Loss]
_RECORDED = "recorded-"  # starts a claim that its directory keeps, unlike those of 0.1.0


def check_server(plan: Plan, begun: bool) -> None:
    """Refuses a Redis that is unfit to hold the log. A run that has begun is let go on."""
    replay = plan.experiment.config.replay
    if servers := _servers(plan.experiment.config):
        size = most_bytes(plan.spec, plan.record_rows)
        doubts = [doubt for each in servers for doubt in each.doubts(size, replay.redis_durable)]
    else:
        idle = "replay.redis_durable vouches for replay.redis_url, which is not set."
        doubts = [idle] if replay.redis_durable and not begun else []
    for doubt in doubts:
        if not begun:
            raise InputError(doubt)
        logger.warning("Warning: the run goes on, but a new one would be refused. %s", doubt)


def open_log(
    plan: Plan, writer: RunWriter, checkpoint: Checkpoint | None, salvage: bool
) -> tuple[Log, Loss]:
    """The log, with whole records alone, and what it has lost. Only `salvage` accepts a loss."""
    config = plan.experiment.config

    def vet(log: LogReader, contents: Contents) -> Loss:
        loss = survey_loss(log, contents, checkpoint, plan.rollout_steps)
        if not salvage:
            require_whole(loss.beyond(plan.data_tickets), config, writer.path)
        return loss

    log: Log
    if servers := _servers(config):
        log, loss = _own_redis_log(servers, writer, checkpoint, vet)
    elif writer.bucket and isinstance(writer.lease, BucketLease):
        unclaimed = BucketLog(writer.bucket / "log")
        if not writer.resumed and unclaimed.contents().entries:
            raise InputError(f"{writer.bucket} has the log of another run. Use another --out.")
        # The sum rises with each driver, even if a copy of the run has left its lease behind.
        generation = unclaimed.latest_generation() + writer.lease.generation
        writer.lease.confirm()
        log = unclaimed.claim(generation)
        loss = vet(log, log.contents())
    else:
        log = FileLog(writer.path.resolve() / "log", Stage(writer.lease.stage.folder.resolve()))
        loss = vet(log, log.contents())
    if loss.damaged:
        log.drop(loss.damaged)
    return log, loss


def log_reader(config: Config, run: Path) -> LogReader:
    """Takes nothing from the run's driver, if it has one."""
    bucket = mirror.bucket_of(run)
    own = BucketLog(bucket / "log") if bucket else FileLog(run / "log", Stage(run))
    return _in_redis(config, run) or own


def say_how_to_free(config: Config, run: Path) -> None:
    if log := _in_redis(config, run):
        logger.info("%s keeps the run's log, for resuming. %s", log, log.how_to_free)


def discard_log(config: Config, run: Path) -> None:
    """Free a run's log, after which it can only be salvaged."""
    shutil.rmtree(run / "log", ignore_errors=True)
    if (run / manifest.NAME).exists() and (log := _in_redis(config, run)):
        log.discard()


def belongs_to(log: "RedisLogs", run: Path, record: Mapping[str, Any]) -> bool:
    """False for a copy of a run, which names the original's log until it is trained further."""
    claimant, _ = log.claimant()
    return _could_have_claimed(record, claimant) and _is_original(record, _place(run))


def _could_have_claimed(record: Mapping[str, Any], claimant: str | None) -> bool:
    if "redis" in record:
        return claimant in (None, *record["redis"]["claims"])
    return _RECORDED not in (claimant or "")


def _place(run: Path) -> dict[str, Any]:
    if bucket := mirror.bucket_of(run):  # nothing is renamed there, so any other place is a copy
        return {"path": str(bucket), "inode": str(bucket)}
    return {"path": str(run.resolve()), "inode": run.stat().st_ino}


def _servers(config: Config) -> "list[Server]":
    if not config.replay.redis_url:
        return []
    from farreach.replay.log.redis_server import Server

    password, patience = os.environ.get(PASSWORD_VARIABLE), config.supervision.redis_seconds
    return [Server(url, password, patience) for url in listed(config.replay.redis_url)]


def _in_redis(config: Config, run: Path) -> "RedisLogs | None":
    if servers := _servers(config):
        from farreach.replay.log.redis_logs import RedisLogs

        return RedisLogs.on(servers, run_id(run))
    return None


def _own_redis_log(
    servers: "list[Server]", writer: RunWriter, checkpoint: Checkpoint | None, vet: Vet
) -> "tuple[RedisLogs, Loss]":
    """A directory records its place and its claims. A copy lies elsewhere, or lacks a claim."""
    from farreach.replay.log.redis_logs import RedisLogs

    shared, record = RedisLogs.on(servers, writer.id), manifest.read(writer.path)
    claimant, generation = shared.claimant()
    latest = _could_have_claimed(record, claimant)
    if "redis" not in record:  # only its lease can tell, as with a run of 0.1.0
        latest = latest and generation < writer.lease.generation
    token, place = _RECORDED + uuid.uuid4().hex, _place(writer.path)
    if not record or (latest and _is_original(record, place)):
        writer.amend(redis=place | {"claims": [claimant, token]})  # first, as either may then stand
        log = shared.claim(token, max(generation + 1, writer.lease.generation))
        return log, vet(log, log.contents())

    contents = shared.contents()
    if not latest:  # the other has trained on, so only the checkpoint's part is this one's
        known = set(checkpoint.logged if checkpoint else ())
        contents = Contents([entry for entry in contents.entries if entry.ticket in known], -1)
    loss = vet(shared, contents)
    log = RedisLogs.on(servers, uuid.uuid4().hex).claim(token, writer.lease.generation)
    try:
        _copy(shared, contents, log)
        writer.amend(id=log.run_id, redis=place | {"claims": [token]})
    except BaseException:
        log.discard()
        raise
    words = (
        "%s is a copy, so it gets a new id and a log of its own. If the original is gone, "
        "its log is not needed. %s"
    )
    logger.warning(words, writer.path, shared.how_to_free)
    return log, loss


def _is_original(record: Mapping[str, Any], place: Mapping[str, Any]) -> bool:
    """It may have been renamed. Without a record of the place, as from 0.1.0, its name must do."""
    if "redis" not in record:
        return bool(record["name"] == Path(place["path"]).name[:63])
    was = record["redis"]
    vacated = not os.path.exists(Path(was["path"], manifest.NAME))  # noqa: PTH110 - never raises
    return bool(was["inode"] == place["inode"] and (was["path"] == place["path"] or vacated))


def _copy(source: "RedisLogs", contents: Contents, target: "RedisLogs") -> None:
    for entry in contents.entries:
        if record := source.read(entry):  # the original may be training, and trimming
            target.append(entry, record)
    target.trim([Entry(contents.trimmed, 0, 0)])
