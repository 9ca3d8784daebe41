"""Gives each experiment of a sweep its folder: the one that holds it already, or a new one."""

import hashlib
import json
import logging
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from farreach.config import grid
from farreach.config.choices import MethodChoice
from farreach.config.code_digest import code_of
from farreach.config.experiment import Experiment
from farreach.config.keys import declared, flatten, within
from farreach.config.load import load_experiment
from farreach.config.stored import Stored
from farreach.core.errors import InputError
from farreach.deploy.runtimes.launch import check_placement
from farreach.deploy.training.plan import Plan, make_plan, task_facts
from farreach.learners.base.method import TaskFacts
from farreach.rundir import mirror
from farreach.rundir.manifest import Code, undigested_notices
from farreach.rundir.run import Run

logger = logging.getLogger(__name__)

T = TypeVar("T")

# Where a run's services are and how it is watched. With other values it is still the same run.
OPERATIONAL = (
    *("name", "replay.redis_url", "replay.redis_durable", "actors.max", "learners.gpus"),
    *("checkpoints", "ray", "supervision", "metrics"),
)
LABEL_LENGTH = 80
PROGRESS_SECONDS = 2.0


@dataclass(frozen=True, repr=False)
class Cell:
    experiment: Experiment
    path: Path

    @property
    def finished(self) -> bool:
        return (self.path / "evaluation.json").exists() and Run(self.path).has_final_report


def fingerprint(experiment: Experiment, varied: Collection[str] = ()) -> str:
    """Of all but the seed and the code. An operational key counts only if the sweep varies it."""
    return _fingerprint(flatten(experiment.document()), experiment.inputs, varied)


def _fingerprint(
    values: Mapping[str, Any], files: Mapping[str, bytes], varied: Collection[str]
) -> str:
    keys = {
        key: value
        for key, value in values.items()
        if key not in ("seed", "format") and (within(key, varied) or not within(key, OPERATIONAL))
    }
    keys.pop("task.dataset", None)  # its digest stands for it, wherever it lies
    text = json.dumps([keys, _digests(files)], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def _digests(files: Mapping[str, bytes]) -> dict[str, str]:
    inputs = (name for name in files if name.startswith("inputs/"))  # and no logger
    return {name: hashlib.sha256(files[name]).hexdigest() for name in inputs}


def _shown(doing: str, items: Sequence[T]) -> Iterator[T]:
    """The items, with a line of progress now and then."""
    shown = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - shown > PROGRESS_SECONDS:
            shown = time.monotonic()
            logger.info("%s: %d of %d.", doing, done, len(items))
        yield item


@dataclass(frozen=True)
class _Held:
    path: Path
    seed: int
    codes: Sequence[Code]
    undigested: bool


class Folder:
    """The runs in a folder, by what their own files say that they are. None of their code is run.

    No name is trusted. A run that was edited, or trained further by hand, is no cell.
    """

    def __init__(self, path: Path, varied: Collection[str] = ()) -> None:
        self._path, self._varied = path, varied
        self._taken = {config.parent for config in path.glob("*/config.yaml")}
        self._held: dict[str, list[_Held]] = {}
        self._placed: dict[str, dict[int, Path]] = {}
        self._facts: dict[str, TaskFacts] = {}
        self._codes: dict[str, Code] = {}
        self._outdated: dict[Path, set[str]] = {}  # with the modules that have changed
        self._undigested: set[Path] = set()
        runs = sorted(self._taken, key=lambda at: ((at / "evaluation.json").exists(), at))
        for run in _shown(f"Reading the runs in {path}", runs):
            with suppress(InputError):  # what this release cannot read is no cell of this sweep
                stored = Stored(Run(run)).verified()
                if not stored.earlier:
                    held = _Held(run, stored.values["seed"], stored.codes, stored.undigested)
                    key = _fingerprint(stored.values, stored.files, varied)
                    self._held.setdefault(key, []).append(held)

    def seeds(self, experiment: Experiment) -> list[int]:
        """Those with which the experiment has a place here."""
        return sorted(self._by_seed(self._settled(experiment)))

    def place(self, experiment: Experiment, label: str) -> Cell:
        """Writes nothing. The same arguments give the same folder in every process."""
        experiment, seed = self._settled(experiment), experiment.config.seed
        digest = hashlib.sha256(f"{fingerprint(experiment, self._varied)} {seed}".encode())
        name = f"{label[:LABEL_LENGTH] or 'run'}-{digest.hexdigest()[:8]}"
        paths = (self._path / (f"{name}-{n}" if n > 1 else name) for n in count(1))
        free = next(path for path in paths if path not in self._taken)
        return Cell(experiment, self._by_seed(experiment).setdefault(seed, free))

    def notices(self) -> list[str]:
        """On the code of the runs that fit the experiments that were asked for."""
        notices = undigested_notices(sorted(path.name for path in self._undigested))
        if changed := sorted(set[str]().union(*self._outdated.values())):
            notices.append(
                f"The code of {', '.join(changed)} has changed since {len(self._outdated)} of the "
                f"runs in {self._path} were trained. They are left as they are, and do not count."
            )
        return notices

    def _settled(self, experiment: Experiment) -> Experiment:
        """As its run will store it. A task is built once, however many cells share it."""
        task = repr((experiment.document()["task"], _digests(experiment.inputs)))
        if task not in self._facts:
            self._facts[task] = task_facts(experiment)
        return experiment.settled(self._facts[task])

    def _by_seed(self, experiment: Experiment) -> dict[int, Path]:
        key = fingerprint(experiment, self._varied)
        if key not in self._placed:
            chosen: dict[int, _Held] = {}
            for run in self._held.get(key, ()):
                if changed := self._changed(run, experiment):
                    self._outdated[run.path] = changed
                else:
                    chosen[run.seed] = run
            self._undigested |= {run.path for run in chosen.values() if run.undigested}
            self._placed[key] = {seed: run.path for seed, run in chosen.items()}
        return self._placed[key]

    def _changed(self, run: _Held, experiment: Experiment) -> set[str]:
        config = experiment.config
        key = repr((config.method, config.task, _digests(experiment.inputs)))
        if key not in self._codes:
            self._codes[key] = code_of(experiment)
        now = self._codes[key].items()
        return {name for code in run.codes for name, _ in now ^ code.items()}


def grid_cells(source: str, words: Sequence[str], out: Path) -> list[Cell]:
    """A cell for each combination of `KEY=A,B`, the last key changing fastest."""
    points = grid.expand(words)
    folder = Folder(out, points[0].varied)
    points = _by_method(points)
    cells: dict[Path, Cell] = {}
    for point in _shown("Reading the cells", points):
        values = " ".join(f"{key}={text}" for key, text in point.varied.items())
        try:
            cell = folder.place(load_experiment(source, point.overrides), point.label)
        except InputError as error:
            if not values:
                raise
            raise InputError(f"In the cell {values}: {error}") from None
        if cells.setdefault(cell.path, cell) is not cell:
            raise InputError(f"The cell {values} is the same run as an earlier one. Remove one.")
    for notice in folder.notices():
        logger.warning("%s", notice)
    return list(cells.values())


def _by_method(points: Sequence[grid.Point]) -> list[grid.Point]:
    """Where methods vary, a key that only some of them have makes no cells of the others."""
    names = {point.varied["method"] for point in points if "method" in point.varied}
    has = {
        name: dict(declared(MethodChoice.read(name, Path()).load().Config, "agent."))
        for name in names
    }
    kept: dict[str, grid.Point] = {}
    for point in points:
        foreign = set().union(*has.values()) - set(has.get(point.varied.get("method", ""), ()))
        own = point.without(foreign)
        kept.setdefault(repr(own.varied), own)
    return list(kept.values())


def check(cells: Iterable[Cell]) -> list[Plan]:
    """Refuses what `train` would. Gives a plan for each experiment, whatever its seeds."""
    plans: dict[str, Plan] = {}
    # New cells first, since one that has begun is refused less.
    in_order = sorted(cells, key=lambda cell: (cell.path / "run.json").exists())
    for cell in _shown("Checking the cells", in_order):
        if (key := fingerprint(cell.experiment, OPERATIONAL)) not in plans:
            try:
                plans[key] = make_plan(cell.experiment, cell.path)
                check_placement(plans[key], bool(mirror.bucket_of(cell.path)))
            except InputError as error:
                raise InputError(f"In the cell {cell.path.name}: {error}") from None
    return list(plans.values())
