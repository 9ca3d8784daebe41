"""The process that trains one cell."""

import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing.connection import Connection

import psutil

from farreach.core.errors import InputError, Interrupted, RunError, redacted
from farreach.deploy.monitoring.progress import live_view
from farreach.deploy.monitoring.status import Status
from farreach.deploy.training.driver import drive
from farreach.rundir import mirror, record
from farreach.sweep.cells import Cell

SAMPLE_SECONDS = 2.0


class _Meter:
    """Adds to the cell's CPU time as it goes, so that an attempt that is killed still counts."""

    def __init__(self, cell: Cell) -> None:
        self._cell, self._counted = cell, 0.0
        self._descendants: dict[int, float] = {}  # a private Ray's, as they were last seen

    def save(self, error: str | None = None) -> None:
        config = self._cell.experiment.config
        if config.ray.address:
            record.update(self._cell.path, None, error)
            return
        for process in psutil.Process().children(recursive=True) if config.runtime == "ray" else ():
            with suppress(psutil.Error):
                self._descendants[process.pid] = sum(process.cpu_times()[:2])
        total = time.process_time() + sum(self._descendants.values())
        record.update(self._cell.path, total - self._counted, error)
        self._counted = total


def train_cell(cell: Cell, environment: Mapping[str, str], sweep: Connection) -> None:
    """Sends `sweep` the share of the budget that is done, and at last how the attempt ended."""
    os.setsid()  # the sweep passes Ctrl-C on; from the terminal it would reach Ray's processes too
    os.environ.clear()
    os.environ.update(environment)
    with (cell.path / record.LOG).open("ab") as log:
        for descriptor in (1, 2):
            os.dup2(log.fileno(), descriptor)
    meter, done, statuses = _Meter(cell), threading.Event(), list[Status]()

    def keep_watch() -> None:
        parent = multiprocessing.parent_process()
        while not done.wait(SAMPLE_SECONDS):
            if parent and not parent.is_alive():
                os.kill(os.getpid(), signal.SIGTERM)
                return
            with suppress(OSError):  # the run itself reports a full disk
                meter.save()
                if statuses:
                    sweep.send(statuses[0].updates / statuses[0].budget)

    meter.save()
    watch = threading.Thread(target=keep_watch, name="meter", daemon=True)
    watch.start()
    outcome, error = "finished", None
    try:
        with live_view() as show:

            def watcher(status: Status) -> None:
                statuses.append(status)
                show(status)

            drive(cell.experiment, cell.path, True, watcher)
    except Interrupted:
        outcome = "stopped"
    except Exception as cause:
        print(redacted(traceback.format_exc()), end="", file=sys.stderr)
        known = isinstance(cause, InputError | RunError)
        outcome, error = "failed", (str(cause) if known else redacted(repr(cause))).splitlines()[-1]
    done.set()
    watch.join()
    meter.save(error)
    with suppress(InputError):  # the run has said so, if its bucket is away
        for name in (record.NAME, record.LOG):
            mirror.publish(cell.path / name)
    with suppress(BrokenPipeError):
        sweep.send(outcome)
