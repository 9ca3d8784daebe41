"""Gives each experiment of a sweep its folder: the one that holds it already, or a new one."""

import hashlib
import json
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from farreach.config import grid
from farreach.config.experiment import Experiment
from farreach.config.keys import declared, flatten, within
from farreach.config.load import load_experiment
from farreach.config.method_choice import MethodChoice
from farreach.core.errors import InputError
from farreach.deploy.runtimes.launch import check_placement
from farreach.deploy.training.plan import Plan, make_plan, task_facts
from farreach.learners.base.method import TaskFacts

# Where a run's services are and how it is watched. With other values it is still the same run.
OPERATIONAL = ("name", "replay.redis_url", "checkpoints", "ray", "supervision", "metrics")
LABEL_LENGTH = 80


@dataclass(frozen=True, repr=False)
class Cell:
    experiment: Experiment
    path: Path

    @property
    def finished(self) -> bool:
        return all((self.path / name).exists() for name in ("evaluation.json", "report.html"))


def fingerprint(experiment: Experiment, varied: Collection[str] = ()) -> str:
    """Of all but the seed. An operational key counts only if the sweep varies it."""
    keys = {
        key: value
        for key, value in flatten(experiment.document()).items()
        if key != "seed" and (within(key, varied) or not within(key, OPERATIONAL))
    }
    keys.pop("task.dataset", None)  # its digest stands for it, wherever it lies
    text = json.dumps([keys, _digests(experiment)], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def _digests(experiment: Experiment) -> dict[str, str]:
    return {name: hashlib.sha256(data).hexdigest() for name, data in experiment.inputs.items()}


class Folder:
    """The runs in a folder, by what their own configs and input files say that they are.

    No name is trusted, so a run that was trained further by hand is not mistaken for the cell that
    it was, and one from before a new key was added is still found.
    """

    def __init__(self, path: Path, varied: Collection[str] = ()) -> None:
        self._path, self._varied = path, varied
        self._taken = {config.parent for config in path.glob("*/config.yaml")}
        self._held: dict[str, dict[int, Path]] = {}
        self._facts: dict[str, TaskFacts] = {}
        for run in sorted(self._taken, key=lambda at: ((at / "evaluation.json").exists(), at)):
            with suppress(InputError):  # what this release cannot read is no cell of this sweep
                experiment = load_experiment(run / "config.yaml")
                self._by_seed(experiment)[experiment.config.seed] = run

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

    def _settled(self, experiment: Experiment) -> Experiment:
        """As its run will store it. A task is built once, however many cells share it."""
        task = repr((experiment.document()["task"], _digests(experiment)))
        if task not in self._facts:
            self._facts[task] = task_facts(experiment)
        return experiment.settled(self._facts[task])

    def _by_seed(self, experiment: Experiment) -> dict[int, Path]:
        return self._held.setdefault(fingerprint(experiment, self._varied), {})


def grid_cells(source: str, words: Sequence[str], out: Path) -> list[Cell]:
    """A cell for each combination of `KEY=A,B`, the last key changing fastest."""
    points = grid.expand(words)
    folder = Folder(out, points[0].varied)
    points = _by_method(points)
    cells: dict[Path, Cell] = {}
    for point in points:
        values = " ".join(f"{key}={text}" for key, text in point.varied.items())
        try:
            cell = folder.place(load_experiment(source, point.overrides), point.label)
        except InputError as error:
            if not values:
                raise
            raise InputError(f"In the cell {values}: {error}") from None
        if cells.setdefault(cell.path, cell) is not cell:
            raise InputError(f"The cell {values} is the same run as an earlier one. Remove one.")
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
    for cell in sorted(cells, key=lambda cell: (cell.path / "run.json").exists()):
        if (key := fingerprint(cell.experiment, OPERATIONAL)) not in plans:
            try:
                plans[key] = make_plan(cell.experiment, cell.path)
                check_placement(plans[key])
            except InputError as error:
                raise InputError(f"In the cell {cell.path.name}: {error}") from None
    return list(plans.values())
