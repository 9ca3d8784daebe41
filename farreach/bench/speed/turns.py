"""Times several sides in turn, so that they share the machine's moods."""

import itertools
import logging
import os
import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil

from farreach.rundir.results import Row, row

logger = logging.getLogger(__name__)

OURS = "farreach"
Side = Callable[[], float]
"""Takes one turn, and returns its rate."""


@dataclass(frozen=True)
class Effort:
    repeats: int = 5
    seconds: float = 2.0  # of a turn; one that is a whole training run takes several times as long
    seed: int = 0


def timed(work: Callable[[], float], seconds: float) -> Side:
    """A side that repeats `work`, which returns how much it did. The rate is for a CPU-second."""

    def side() -> float:
        began, done = time.process_time(), 0.0
        while not done or time.process_time() - began < seconds:
            done += work()
        return done / (time.process_time() - began)

    work()  # caches fill, and libraries load
    return side


def compare(
    name: str,
    unit: str,
    sides: Mapping[str, Side],
    repeats: int,
    at: int | None = None,
    turns: int = 1,
) -> list[Row]:
    """Each side's rate, and the ratio of `OURS` to each other side within a round of `turns`."""
    rates: dict[str, list[float]] = {side: [] for side in sides}
    orders = itertools.cycle([list(sides), list(sides)[::-1]])
    for _ in range(repeats):
        taken = [{side: sides[side]() for side in next(orders)} for _ in range(turns)]
        for side, own in rates.items():
            own.append(statistics.mean(each[side] for each in taken))
            logger.info("%s/%s: %.4g %s", name, side, own[-1], unit.replace("_", " "))
    rows = [row(f"{name}/{side}", unit, own, at) for side, own in rates.items()]
    ours = rates.pop(OURS)
    for side, theirs in rates.items():
        ratios = [one / other for one, other in zip(ours, theirs, strict=True)]
        rows.append(row(f"{name}/{side}", "ratio", ratios, at))
    return rows


def cores() -> list[int]:
    return sorted(os.sched_getaffinity(0))


def pin(process: int, allowed: Iterable[int]) -> None:
    """All of its threads, and so whatever they start."""
    for thread in psutil.Process(process).threads():
        with suppress(ProcessLookupError):
            os.sched_setaffinity(thread.id, allowed)


@contextmanager
def pinned(allowed: list[int]) -> Iterator[None]:
    before = cores()
    pin(os.getpid(), allowed)
    try:
        yield
    finally:
        pin(os.getpid(), before)
