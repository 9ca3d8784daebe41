"""What is submitted, whatever the cluster: a name, an experiment and the command that runs it."""

import hashlib
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from farreach.config import grid
from farreach.config.experiment import Experiment
from farreach.config.load import load_experiment
from farreach.core.errors import InputError
from farreach.core.storage.bucket import Bucket, is_url
from farreach.deploy.jobs.cluster import MAX_NAME, check_name
from farreach.deploy.training.plan import task_facts

_DIGEST = 6  # characters


@dataclass(frozen=True)
class Job:
    name: str  # of the job, of the run and of its directory
    experiment: Experiment
    scaling: tuple[str, ...] | None = None  # the flags of `bench scaling`, to run that instead
    salvage: bool = False

    def entrypoint(self, config: str, out: str, module: str = "farreach") -> str:
        """For `train`, the same command starts the run and resumes it."""
        command = ["train", config, "--out", out, "--resume", *["--salvage"] * self.salvage]
        if self.scaling is not None:
            command = ["bench", "scaling", config, "--out", out, *self.scaling]
        return shlex.join(["python", "-m", module, *command])

    def place_in(self, folder: str) -> str:
        if not is_url(folder):
            return str(PurePosixPath(folder, self.name))
        if self.scaling is not None:
            raise InputError("--scaling writes to a folder, and to no bucket. Change --out.")
        return str(Bucket.at(folder) / self.name)

    def configured(self, **sections: object) -> "Job":
        config = replace(self.experiment.config, **sections)  # type: ignore[arg-type]
        return replace(self, experiment=replace(self.experiment, config=config))


def plan(
    source: str,
    words: Sequence[str],
    scaling: tuple[str, ...] | None = None,
    data_folder: str | None = None,
    images: tuple[str, ...] = (),
) -> list[Job]:
    """A job for each combination of `KEY=A,B`. The same input always gives the same names."""
    jobs = []
    for point in grid.expand(words):
        experiment = load_experiment(source, point.overrides)
        if experiment.config.runtime != "ray":
            raise InputError("A submitted job runs on the cluster's Ray. Set runtime=ray.")
        if scaling is not None and experiment.config.actors.fixed is None:
            raise InputError("--scaling needs actors.count: the most actors to try.")
        experiment = _with_data_in(data_folder, experiment.settled(task_facts(experiment)))
        name = _name(experiment, source, point, scaling, images)
        ray = replace(experiment.config.ray, address="auto")
        jobs.append(Job(name, experiment, scaling).configured(name=name, ray=ray))
    return jobs


def _with_data_in(folder: str | None, experiment: Experiment) -> Experiment:
    if folder is None:
        return experiment
    if experiment.dataset is None or not PurePosixPath(folder).is_absolute():
        raise InputError(
            "--data goes with task.dataset, and is the absolute path of the head's folder that "
            "holds a copy of that file, such as /mnt/data."
        )
    copy = str(PurePosixPath(folder, experiment.dataset.path.name))
    return replace(experiment, dataset=replace(experiment.dataset, copy=copy))


def _name(
    experiment: Experiment,
    source: str,
    point: grid.Point,
    scaling: tuple[str, ...] | None,
    images: tuple[str, ...],
) -> str:
    given = experiment.config.name
    if given is None:
        kind = "" if scaling is None else "scaling"
        stem = grid.slug(f"{kind} {Path(source).stem} {point.label}")
        stem = stem if stem[:1].isalpha() else f"run-{stem}"
        # Another experiment from the same file, or other code, must not resume this directory.
        content = repr((sorted(experiment.files().items()), scaling, *images))
    elif point.varied.keys() <= {"name"}:
        return check_name(given)
    else:
        # A named sweep keeps its names when an unvaried key, such as the budget, changes.
        stem, content = f"{check_name(given)}-{point.label}", repr((given, point.varied))
    digest = hashlib.sha256(content.encode()).hexdigest()[:_DIGEST]
    return f"{stem[: MAX_NAME - _DIGEST - 1].rstrip('-')}-{digest}"
