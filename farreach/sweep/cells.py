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
from farreach.config.keys import flatten, within
from farreach.config.load import load_experiment
from farreach.core.errors import InputError
from farreach.deploy.runtimes.launch import check_placement
from farreach.deploy.training.plan import Plan, make_plan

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
    files = {name: hashlib.sha256(data).hexdigest() for name, data in experiment.inputs.items()}
    return hashlib.sha256(json.dumps([keys, files], sort_keys=True).encode()).hexdigest()


class Folder:
    """The runs in a folder, by what their own configs and input files say that they are.

    No name is trusted, so a run that was trained further by hand is not mistaken for the cell that
    it was, and one from before a new key was added is still found.
    """

    def __init__(self, path: Path, varied: Collection[str] = ()) -> None:
        self._path, self._varied = path, varied
        self._taken = {config.parent for config in path.glob("*/config.yaml")}
        self._held: dict[str, dict[int, Path]] = {}
        for run in sorted(self._taken, key=lambda at: ((at / "evaluation.json").exists(), at)):
            with suppress(InputError):  # what this release cannot read is no cell of this sweep
                experiment = load_experiment(run / "config.yaml")
                self._by_seed(experiment)[experiment.config.seed] = run

    def seeds(self, experiment: Experiment) -> list[int]:
        """Those with which the experiment has a place here."""
        return sorted(self._by_seed(experiment))

    def place(self, experiment: Experiment, label: str) -> Cell:
        """Writes nothing. The same arguments give the same folder in every process."""
        seed = experiment.config.seed
        digest = hashlib.sha256(f"{fingerprint(experiment, self._varied)} {seed}".encode())
        name = f"{label[:LABEL_LENGTH] or 'run'}-{digest.hexdigest()[:8]}"
        paths = (self._path / (f"{name}-{n}" if n > 1 else name) for n in count(1))
        free = next(path for path in paths if path not in self._taken)
        return Cell(experiment, self._by_seed(experiment).setdefault(seed, free))

    def _by_seed(self, experiment: Experiment) -> dict[int, Path]:
        return self._held.setdefault(fingerprint(experiment, self._varied), {})


def grid_cells(source: str, words: Sequence[str], out: Path) -> list[Cell]:
    """A cell for each combination of `KEY=A,B`, the last key changing fastest."""
    points = grid.expand(words)
    folder = Folder(out, points[0].varied)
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


def check(cells: Iterable[Cell]) -> list[Plan]:
    """Refuses what `train` would. Gives a plan for each experiment, whatever its seeds."""
    plans: dict[str, Plan] = {}
    for cell in cells:
        if (key := fingerprint(cell.experiment, OPERATIONAL)) not in plans:
            try:
                plans[key] = make_plan(cell.experiment)
                check_placement(plans[key])
            except InputError as error:
                raise InputError(f"In the cell {cell.path.name}: {error}") from None
    return list(plans.values())
