"""Which driver owns a run directory: an expiring lease with a generation number."""

import json
import logging
import os
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from farreach.core.errors import InputError, RunError
from farreach.core.staging import Stage

logger = logging.getLogger(__name__)


def is_held(run: Path) -> bool:
    """Whether a driver seems to be at work. It trusts the clocks, so it is only for showing."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        latest = max(int(path.name) for path in (run / ".owner").iterdir() if path.name.isdigit())
        path = run / ".owner" / str(latest) / "holder"
        holder = json.loads(path.read_bytes())
        return not has_ended(holder) and bool(
            time.time() - path.stat().st_mtime < holder["seconds"]
        )
    return False


def has_ended(holder: dict[str, Any]) -> bool:
    return holder["host"] == socket.gethostname() and not psutil.pid_exists(holder["pid"])


class Lease:
    """Generation N writes through the stage `.owner/N`, and taking over revokes the earlier ones.

    So safety never rests on the expiry, which only decides when to take over. A contender watches
    the holder's heartbeat for a change, and the clocks of two hosts are never compared.
    """

    def __init__(self, run: Path, seconds: float) -> None:
        self._run, self._root = run, run / ".owner"
        self._root.mkdir(exist_ok=True)
        last = max(self._generations(), default=0)
        self._await_expiry(self._root / str(last) / "holder")
        self.generation = last + 1
        self.stage = Stage(self._root / str(self.generation))
        self._holder = self.stage.folder / "holder"
        with suppress(FileExistsError):
            self.stage.folder.mkdir()
            if max(self._generations()) == self.generation:
                self._hold(seconds)
                return
        raise InputError(f"Another driver has just taken {run}. Leave the run to it.")

    def check(self) -> None:
        if not self.stage.folder.is_dir():
            raise RunError(f"Another driver has taken over {self._run}, so this one stops.")

    def release(self) -> None:
        self._released.set()
        with suppress(OSError):
            self._holder.unlink()

    def _generations(self) -> list[int]:
        return [int(path.name) for path in self._root.iterdir() if path.name.isdigit()]

    def _hold(self, seconds: float) -> None:
        own = psutil.Process()
        holder = {"host": socket.gethostname(), "pid": own.pid, "seconds": seconds}
        self.stage.write(self._holder, json.dumps(holder).encode())
        for earlier in self._generations():
            if earlier < self.generation:
                Stage(self._root / str(earlier)).revoke()
        self._released = threading.Event()
        threading.Thread(target=self._beat, args=(seconds / 5,), name="lease", daemon=True).start()

    def _beat(self, interval: float) -> None:
        while not self._released.wait(interval):
            with suppress(OSError):  # `check` reports a lost lease
                os.utime(self._holder)

    def _await_expiry(self, path: Path) -> None:
        def beat() -> int:
            with path.open() as file:  # opening makes NFS look again
                return os.fstat(file.fileno()).st_mtime_ns

        # It was released, or is damaged. Taking over is safe even if its holder lives.
        with suppress(FileNotFoundError, json.JSONDecodeError, UnicodeDecodeError, KeyError):
            holder, first = json.loads(path.read_text()), beat()
            who = f"process {holder['pid']} on {holder['host']}"
            if has_ended(holder):
                return
            logger.info("Waiting up to %g s for the lease of %s to expire.", holder["seconds"], who)
            deadline = time.monotonic() + holder["seconds"]
            while time.monotonic() < deadline:
                time.sleep(0.1)
                if beat() != first:
                    raise InputError(f"{self._run} is being trained by {who}. Stop that first.")
