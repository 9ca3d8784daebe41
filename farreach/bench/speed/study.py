"""Which rows there are, what each needs, and running them."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version

from farreach.bench.speed import actor, learner, mrn, race, replay, sac
from farreach.bench.speed.turns import Effort, cores
from farreach.core import extras, machine
from farreach.core.errors import InputError
from farreach.core.threads import torch_threads
from farreach.rundir.results import Row


@dataclass(frozen=True)
class Comparison:
    measure: Callable[[Effort], list[Row]]
    peers: bool = True
    cores: int = 1
    gib: float = 2.0  # of memory


COMPARISONS = {
    "actor": Comparison(actor.measure, peers=False),
    "replay": Comparison(replay.measure),
    "sac": Comparison(sac.measure),
    "sac-ray": Comparison(sac.measure_on_ray, gib=4),
    "mrn": Comparison(mrn.measure, peers=False, gib=8),
    "learner": Comparison(learner.measure, peers=False, cores=2, gib=4),
    "far": Comparison(race.measure),
}


def check(names: Sequence[str]) -> None:
    if not hasattr(os, "sched_setaffinity"):
        raise InputError("`bench speed` pins processes to cores, which needs Linux.")
    for name in names:
        wanted, usable = COMPARISONS[name], machine.usable_memory() / 2**30
        if wanted.peers:
            extras.require("peers", f"The row `{name}`")
        if wanted.cores > len(cores()) or wanted.gib > usable:
            raise InputError(
                f"The row `{name}` needs {wanted.cores} cores and {wanted.gib:g} GiB, and may use "
                f"{len(cores())} and {usable:.1f} here. Choose the others with --row."
            )


def measure(names: Sequence[str], effort: Effort) -> Iterator[list[Row]]:
    for name in names:
        with torch_threads(1):
            yield COMPARISONS[name].measure(effort)


def peer_versions() -> dict[str, str]:
    found = {}
    for package in ("stable-baselines3", "torchrl"):
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found
