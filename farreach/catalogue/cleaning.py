"""Frees what only further training needs: a finished run's log and its older checkpoints."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from farreach.config.stored import Stored
from farreach.core.errors import InputError
from farreach.core.redis_url import PASSWORD_VARIABLE, listed
from farreach.deploy.training.durable_log import belongs_to
from farreach.replay.log.file_log import log_files
from farreach.replay.log.records import LogError
from farreach.replay.log.redis_logs import RedisLogs
from farreach.replay.log.redis_server import Server
from farreach.rundir import checkpoints, finished
from farreach.rundir.lease import Lease
from farreach.rundir.run import Run

REDIS_SECONDS = 2.0  # nothing is lost by giving up, so it waits far less than a run does


@dataclass
class Spare:
    """What a run can do without."""

    files: list[Path] = field(default_factory=list)
    sizes: dict[str, int] = field(default_factory=dict)  # in bytes, by what they hold
    redis: RedisLogs | None = None
    note: str | None = None  # why a log in Redis stays
    failed: bool = False  # its Redis did not answer


class Cleaner:
    def __init__(self) -> None:
        self._away: dict[tuple[str, ...], str] = {}  # so that many runs wait for one Redis once

    def survey(self, path: Path) -> Spare:
        """Changes nothing. Refuses a run that would not open with its final weights alone."""
        stored = Stored(Run(path)).verified()
        if stored.run.evaluation is None:
            raise InputError(f"{path} is not finished.")
        final = checkpoints.path_of(path, finished.weights(stored.run).learner.updates)
        older = [each for each in checkpoints.paths(path) if each != final]
        spare = Spare()
        for name, files in (("log", log_files(path / "log")), ("old checkpoints", older)):
            # A linked folder may be another run's too.
            if files := [file for file in files if not file.parent.is_symlink()]:
                spare.files += files
                spare.sizes[name] = sum(file.lstat().st_size for file in files)
        if urls := tuple(listed(stored.values.get("replay.redis_url"))):
            self._survey_redis(spare, urls, path, stored.manifest)
        return spare

    def clean(self, path: Path) -> Spare:
        """Under the run's lease, so that no driver trains it further meanwhile."""
        lease = Lease(path, Stored(Run(path)).values["supervision.lease_seconds"])
        try:
            spare = self.survey(path)
            for file in spare.files:
                lease.stage.remove(file)
            with suppress(OSError):  # it holds a file of the user's, or was never there
                (path / "log").rmdir()
            if spare.redis:
                lease.check()
                spare.redis.discard()
        finally:
            lease.release()
        return spare

    def _survey_redis(
        self, spare: Spare, urls: tuple[str, ...], path: Path, about: Mapping[str, Any]
    ) -> None:
        password = os.environ.get(PASSWORD_VARIABLE)
        log = RedisLogs.on([Server(url, password, REDIS_SECONDS) for url in urls], about["id"])
        try:
            if urls not in self._away and (size := log.size()):
                if belongs_to(log, path, about):
                    spare.redis, spare.sizes["log in Redis"] = log, size
                else:
                    spare.note = f"It is a copy, so the log in Redis stays. {log.how_to_free}"
        except LogError as error:
            self._away[urls] = str(error)
        if urls in self._away:
            spare.note, spare.failed = f"Its log in Redis stays. {self._away[urls]}", True
