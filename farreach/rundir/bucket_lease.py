"""Which driver owns a run in a bucket, and how that driver's files get there."""

import json
import logging
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from farreach.core.errors import InputError, RunError
from farreach.core.staging import Stage
from farreach.core.storage.bucket import ABSENT, Bucket, BucketError, Conflict
from farreach.rundir import mirror
from farreach.rundir.lease import has_ended

logger = logging.getLogger(__name__)

NAME = ".owner/lease.json"
T = TypeVar("T")


class BucketLease:
    """One object, which each heartbeat and each takeover replaces by a conditional write.

    A file is written only over the version that was there while the lease was held. So the one
    write that a frozen driver may have had under way replaces nothing that its successor changed.
    """

    def __init__(self, run: Path, bucket: Bucket, seconds: float) -> None:
        self._run, self._bucket, self._lost = run, bucket, False
        last, self._tag = self._expired()
        self.generation = int(last.get("generation", 0)) + 1
        self._holder: dict[str, Any] = {"generation": self.generation, "token": uuid.uuid4().hex}
        self._holder |= {"host": socket.gethostname(), "pid": os.getpid(), "seconds": seconds}
        self._beating, self._released = threading.Lock(), threading.Event()
        self._renew(bucket)
        if self._lost:
            raise InputError(f"Another driver has just taken {bucket}. Leave the run to it.")
        self.stage = _BucketStage(run / ".owner" / str(self.generation), self)
        threading.Thread(target=self._beat, args=(seconds / 5,), name="lease", daemon=True).start()
        try:
            self._require_conditions()
            mirror.fetch(run)  # as the last driver left it
            self.stage.folder.mkdir(parents=True, exist_ok=True)
        except BaseException:
            self.release()
            raise

    def check(self) -> None:
        if self._lost:
            raise RunError(f"Another driver has taken over {self._bucket}, so this one stops.")

    def confirm(self) -> None:
        """Unlike `check`, it asks the bucket."""
        self._lost |= _holder(self._bucket.get(NAME).content).get("token") != self._holder["token"]
        self.check()

    def release(self) -> None:
        self._released.set()
        with suppress(BucketError):  # it expires by itself
            self._renew(replace(self._bucket, patience=0), released=True)

    def sync(self, path: Path | None = None) -> None:
        """Sends the files that were written past the stage, as `metrics.jsonl` is."""
        with mirror.lock:
            for file in mirror.changed(path or self._run):
                mirror.sent(file, partial(self.put, file))

    def put(self, file: Path, content: bytes) -> str:
        return self._fenced(file, lambda name, tag: self._bucket.put(name, content, tag))

    def delete(self, file: Path) -> None:
        self._fenced(file, lambda name, tag: self._bucket.delete(name, tag) if tag else None)

    def _fenced(self, file: Path, change: Callable[[str, str], T]) -> T:
        name, tag = file.relative_to(self._run).as_posix(), mirror.tag(file)
        while True:
            self.confirm()
            with suppress(Conflict):
                return change(name, tag)
            tag = self._bucket.tag(name)

    def _renew(self, bucket: Bucket, **more: Any) -> None:
        with self._beating:
            self._holder |= more | {"beat": uuid.uuid4().hex}  # so that the tag changes
            while not self._lost:
                with suppress(Conflict):
                    self._tag = bucket.put(NAME, json.dumps(self._holder).encode(), self._tag)
                    return
                content, self._tag = bucket.get(NAME)
                self._lost = _holder(content).get("token") != self._holder["token"]

    def _beat(self, interval: float) -> None:
        while not self._released.wait(interval):
            with suppress(BucketError):  # the run's own writes report that
                self._renew(replace(self._bucket, patience=0))

    def _expired(self) -> tuple[dict[str, Any], str]:
        content, first = self._bucket.get(NAME)
        holder = _holder(content)
        if holder and not holder.get("released") and not has_ended(holder):
            who = f"process {holder['pid']} on {holder['host']}"
            logger.info("Waiting up to %g s for the lease of %s to expire.", holder["seconds"], who)
            deadline = time.monotonic() + holder["seconds"]
            while time.monotonic() < deadline:
                time.sleep(holder["seconds"] / 20)
                if self._bucket.tag(NAME) != first:
                    raise InputError(f"{self._bucket} is being trained by {who}. Stop that first.")
        return holder, first

    def _require_conditions(self) -> None:
        for stale in (ABSENT, f'"{"0" * 32}"'):
            with self._beating, suppress(Conflict):
                self._bucket.put(NAME, json.dumps(self._holder).encode(), stale)
                raise InputError(
                    f"The server of {self._bucket} ignores If-Match or If-None-Match, so two "
                    "drivers could write one run. Use a server that has conditional writes."
                )


def _holder(content: bytes) -> dict[str, Any]:
    """Empty if there is none, or it is damaged. Taking over is safe even if its holder lives."""
    with suppress(ValueError, TypeError):
        holder = dict(json.loads(content))
        return holder if {"host", "pid", "seconds"} <= holder.keys() else {}
    return {}


@dataclass(frozen=True)
class _BucketStage(Stage):
    """The bucket has each change before the mirror does."""

    lease: BucketLease

    def write(self, path: Path, content: bytes) -> None:
        if path.is_relative_to(self.folder):  # it is sent once it is moved out
            super().write(path, content)
            return
        with mirror.lock:
            mirror.store(path, content, self.lease.put(path, content))

    def remove(self, path: Path) -> None:
        with mirror.lock:
            self.lease.delete(path)
            mirror.forget(path)

    def move(self, source: Path, target: Path) -> None:
        sent = [path for path in source.rglob("*") if mirror.tag(path)]
        super().move(source, target)
        self.lease.sync(target)
        for path in sent:
            self.remove(path)
