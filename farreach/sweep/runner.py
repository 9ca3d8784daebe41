"""Trains cells side by side, each in a process of its own."""

import logging
import multiprocessing
import os
import signal
import sys
import time
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait

import psutil

from farreach.core.errors import InputError, Interrupted, RunError
from farreach.deploy.runtimes import capacity
from farreach.deploy.runtimes.private_ray import patched_environment
from farreach.deploy.training.durable_log import check_server
from farreach.deploy.training.plan import Plan
from farreach.deploy.training.signals import stop_request
from farreach.rundir import manifest, mirror, record
from farreach.rundir.destination import destination
from farreach.sweep.cells import Cell
from farreach.sweep.worker import train_cell

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.2
PROGRESS_SECONDS = 30.0
NAMED_FAILURES = 5


@dataclass
class _Attempt:
    cell: Cell
    slot: int
    process: multiprocessing.process.BaseProcess
    pipe: Connection  # its end, not the process's sentinel, says that the cell's process has gone
    done: float = 0.0
    outcome: str | None = None


def run_cells(cells: Sequence[Cell], plans: Sequence[Plan], jobs: int | None) -> None:
    """Trains those that have not finished, `jobs` at once or as many as fit.

    `plans` are from `cells.check`. Raises `RunError` at the end if any failed or was stopped.
    """
    distinct = {cell.path: cell for cell in cells}
    waiting = deque(cell for cell in distinct.values() if not cell.finished)
    if not waiting:
        logger.info("Nothing to train: all is finished.")
        return
    slots = min(len(waiting), jobs or len(waiting))
    if slots > 1 and jobs is None:
        slots = min(slots, capacity.side_by_side(plans))
    _check_services(waiting, plans, slots)
    destination(waiting[0].path.parent)
    skipped = len(distinct) - len(waiting)
    logger.info(
        "Cells to train: %d, %d at once. Finished before: %d.", len(waiting), slots, skipped
    )
    running: list[_Attempt] = []
    failed: list[Cell] = []
    shown, told = time.monotonic(), False
    with stop_request() as stop:
        try:
            while running or (waiting and not stop.made):
                if waiting and len(running) < slots and not stop.made:
                    slot = min(set(range(slots)) - {attempt.slot for attempt in running})
                    running.append(_start(waiting.popleft(), slot, plans))
                    continue
                if stop.made and not told:
                    told = True
                    logger.info("Saving checkpoints. A second Ctrl-C does not wait for them.")
                    for attempt in running:
                        _signal(attempt, signal.SIGTERM, family=False)
                for attempt in _ended(running):
                    running.remove(attempt)
                    if _conclude(attempt, stop.made) != "finished":
                        failed.append(attempt.cell)
                if running and time.monotonic() - shown > PROGRESS_SECONDS:
                    shown = time.monotonic()
                    shares = ", ".join(f"{one.cell.path.name} {one.done:.0%}" for one in running)
                    logger.info("Training %s. Waiting: %d.", shares, len(waiting))
        except KeyboardInterrupt:
            for attempt in running:
                _signal(attempt, signal.SIGKILL, family=True)
    if stop.made:
        raise Interrupted("Stopped by a signal. The same command continues from the checkpoints.")
    if failed:
        logs = ", ".join(str(cell.path / record.LOG) for cell in failed[:NAMED_FAILURES])
        raise RunError(
            f"{len(failed)} of {len(distinct)} cells did not finish. See {logs}. "
            "The same command tries them again."
        )


def _check_services(cells: Sequence[Cell], plans: Sequence[Plan], slots: int) -> None:
    ports = [port for cell in cells if (port := cell.experiment.config.metrics.port)]
    if slots > 1 and len(set(ports)) < len(ports):
        raise InputError(
            "Cells that run side by side cannot share a metrics.port. Leave it at 0, which takes "
            "a free one, or add --jobs 1."
        )
    begun = all((cell.path / manifest.NAME).exists() for cell in cells)
    for plan in plans:
        check_server(plan, begun)


def _start(cell: Cell, slot: int, plans: Sequence[Plan]) -> _Attempt:
    logger.info("%s %s", "Resuming" if cell.path.exists() else "Starting", cell.path)
    try:
        cell.path.mkdir(exist_ok=True)
    except OSError as error:
        raise RunError(f"Cannot make {cell.path}: {error.strerror}.") from None
    environment: Mapping[str, str] = os.environ | capacity.gpus_of_slot(plans, slot)
    # One server imports the libraries, which takes seconds, and forks every cell.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        [train_cell.__module__, "farreach.reporting.run_page", "farreach.envs"]
    )
    for_the_server = {
        "OPENBLAS_NUM_THREADS": "1",
        "PYTHONPATH": os.pathsep.join(sys.path),
        "PYTHONSAFEPATH": "1",  # or it would import from the working directory first
    }
    pipe, other_end = context.Pipe(duplex=False)
    process = context.Process(target=train_cell, args=(cell, environment, other_end))
    with other_end, patched_environment(for_the_server):
        process.start()
    return _Attempt(cell, slot, process, pipe)


def _ended(running: Sequence[_Attempt]) -> list[_Attempt]:
    ready, ended = wait([attempt.pipe for attempt in running], POLL_SECONDS), []
    for attempt in running:
        if attempt.pipe in ready:
            try:
                message = attempt.pipe.recv()
            except EOFError:
                ended.append(attempt)
                continue
            if isinstance(message, str):
                attempt.outcome = message
            else:
                attempt.done = message
    return ended


def _conclude(attempt: _Attempt, stopping: bool) -> str:
    attempt.pipe.close()
    attempt.process.join()
    path, outcome = attempt.cell.path, attempt.outcome
    if outcome is None:
        _signal(attempt, signal.SIGKILL, family=True)  # what it left of a private Ray
        outcome, status = "stopped" if stopping else "failed", attempt.process.exitcode or 0
        if not stopping:
            how = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
            with suppress(OSError, InputError):
                record.update(path, None, f"its process {how}")
                for name in (record.NAME, record.LOG):
                    mirror.publish(path / name)
    said = record.why_unfinished(path) if outcome == "failed" else outcome
    logger.info("%s %s", path.name, said)
    return outcome


def _signal(attempt: _Attempt, number: int, family: bool) -> None:
    """A cell's process leads a session, which holds all that it started."""
    leader = attempt.process.pid
    for pid in psutil.pids() if family else [leader or 0]:
        with suppress(OSError):
            if pid == leader or os.getsid(pid) == leader:
                os.kill(pid, number)
