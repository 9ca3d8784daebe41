"""The process that follows `metrics.jsonl` for one logger, so that the run never waits for it.

Its input has a line with what to do, and at the run's end a line with the outcome. Its output has a
line for each thing to tell the user. Whatever else is printed goes to its error stream.
"""

import json
import logging
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import TypeVar, cast

from farreach.core.errors import redacted
from farreach.core.user_code import Source, split
from farreach.deploy.monitoring.loggers.logger import LoggedRun, Logger, Outcome, Point
from farreach.rundir.run import Run, is_whole

logger = logging.getLogger("farreach")

T = TypeVar("T")
POLL_SECONDS = 0.5
LAST_TRIES = 3
LONGEST_PAUSE = 60.0  # seconds between two tries


class Relay:
    def __init__(self, name: str, run: LoggedRun) -> None:
        self._name, self._run = name, run
        self._ended, self._warned = threading.Event(), False
        self._outcome: Outcome = "failed"

    def end(self, outcome: Outcome) -> None:
        self._outcome = outcome
        self._ended.set()

    def follow(self, make: Callable[[LoggedRun], Logger]) -> None:
        with (self._run.path / "metrics.jsonl").open("rb") as metrics:
            target = self._insist(partial(make, self._run))
            held, index, rest, last = target.held, 0, b"", False
            while not last:
                last = self._ended.wait(POLL_SECONDS)
                *lines, rest = (rest + metrics.read()).split(b"\n")
                for line in filter(is_whole, lines):
                    if index >= held:
                        self._insist(partial(target.log, Point(index, json.loads(line))))
                    index += 1
        run = Run(self._run.path)
        if self._outcome == "finished" and (evaluation := run.evaluation):
            report = run.report_path if run.has_final_report else None
            self._insist(partial(target.finish, evaluation, report))
        self._insist(partial(target.close, self._outcome))

    def _insist(self, call: Callable[[], T]) -> T:
        """Tries until it works, or until it has failed a few times after the run's end."""
        pause, left = POLL_SECONDS, LAST_TRIES
        while True:
            left -= self._ended.is_set()
            try:
                return call()
            except Exception as error:
                print(redacted(traceback.format_exc()), file=sys.stderr, flush=True)
                if not self._warned:
                    cause = f"{type(error).__name__}: {error}".splitlines()[0][:300]
                    logger.warning("%s failed, and the run goes on. %s", self._name, cause)
                    self._warned = True
                if not left:
                    raise SystemExit(1) from None
            time.sleep(POLL_SECONDS)
            self._ended.wait(pause)
            pause = min(2 * pause, LONGEST_PAUSE)


def _make(reference: str, code: str, run: LoggedRun) -> Logger:
    if parts := split(reference):
        kind = Source(parts[0], bytes.fromhex(code)).take(parts[1])
    else:
        kind = resolve_name(reference)
    return cast(Logger, kind(run))


def main() -> None:
    told, notices = os.fdopen(os.dup(0)), logging.StreamHandler(os.fdopen(os.dup(1), "w"))
    order = json.loads(told.readline())
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # a client that asks for a key gets no answer
    os.dup2(2, 1)
    notices.setFormatter(logging.Formatter("%(levelname)s %(message)s"))
    logger.addHandler(notices)
    logger.setLevel(logging.INFO)
    relay = Relay(order["name"], LoggedRun(**order["run"] | {"path": Path(order["run"]["path"])}))

    def await_end() -> None:
        relay.end(cast(Outcome, told.readline().strip() or "failed"))
        time.sleep(order["seconds"])  # a driver that was killed cannot end this process
        os.killpg(os.getpid(), signal.SIGKILL)

    threading.Thread(target=await_end, daemon=True).start()
    relay.follow(partial(_make, order["reference"], order["code"]))


if __name__ == "__main__":
    main()
