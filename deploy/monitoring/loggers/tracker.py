"""The driver's side of a logger that may be slow or down, and so has a process of its own."""

import json
import logging
import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import asdict

from farreach.core.errors import redacted
from farreach.deploy.monitoring.loggers.logger import LoggedRun, Outcome

logger = logging.getLogger(__name__)


class Tracker:
    def __init__(
        self, name: str, reference: str, code: bytes, run: LoggedRun, seconds: float
    ) -> None:
        """`reference` is `MODULE:CLASS`, or `FILE.py:CLASS` with that file's `code`."""
        self._key, self._run, self._seconds = f"metrics.{name}", run, seconds
        self._output = run.path / "loggers" / f"{name}.log"
        self._output.parent.mkdir(exist_ok=True)
        with self._output.open("ab") as output:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.relay"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=output,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # so that Ctrl-C leaves it time to say what happened
            )
        about = asdict(run) | {"path": str(run.path)}
        order = {"name": self._key, "reference": reference, "code": code.hex()}
        self._tell(json.dumps(order | {"run": about, "seconds": seconds}))
        self._listener = threading.Thread(target=self._listen, name=self._key, daemon=True)
        self._listener.start()

    def end(self, outcome: Outcome) -> None:
        self._deadline = time.monotonic() + self._seconds
        self._tell(outcome)

    def wait(self) -> None:
        """After `end`, for `metrics.logger_seconds` at most."""
        try:
            self._process.wait(max(0.0, self._deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            pass
        finally:
            if self._process.poll() is None:
                os.killpg(self._process.pid, signal.SIGKILL)
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.close()
        self._listener.join(1)
        if self._process.wait():
            logger.warning(
                "%s does not have all of this run: see %s. To send the rest: farreach resume %s",
                *(self._key, self._output, shlex.quote(str(self._run.path))),
            )

    def _tell(self, line: str) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # `wait` says that it has died
            self._process.stdin.write(f"{line}\n".encode())
            self._process.stdin.flush()

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as notices:
            for line in notices:
                level, _, text = line.decode(errors="replace").rstrip().partition(" ")
                logger.log(logging.INFO if level == "INFO" else logging.WARNING, redacted(text))
