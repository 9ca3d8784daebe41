"""Keeps a result with the weights that earned it, also once its run is trained further."""

import shlex
import shutil
import uuid
from itertools import count
from pathlib import Path

from farreach.core.errors import InputError
from farreach.core.staging import Stage
from farreach.rundir import checkpoints, manifest
from farreach.rundir.checkpoints import Checkpoint
from farreach.rundir.run import EVALUATIONS, Run

SHELF = "earlier"
_DESCRIBING = ("config.yaml", manifest.NAME, "metrics.jsonl", "evaluation.json")


def evaluated(run: Run) -> Checkpoint | None:
    """The checkpoint behind the run's result; None if there is no result, or no such checkpoint."""
    if (result := run.evaluation) is None:
        return None
    digest = manifest.read(run.path).get("result", {}).get("checkpoint_sha256")
    return checkpoints.at(run.path, result["updates"], digest)


def weights(run: Run) -> Checkpoint:
    """What every reader uses: the evaluated checkpoint, or until there is one, the newest."""
    if (result := run.evaluation) is None:
        return checkpoints.require_newest(run.path)
    if checkpoint := evaluated(run):
        return checkpoint
    resume = f"farreach resume {shlex.quote(str(run.path))}"
    remedy = f"train from the checkpoint before it with `{resume}`"
    if checkpoints.newest(run.path, below=result["updates"]) is None:
        remedy = f"train it again with `{resume} --salvage`"
    raise InputError(
        f"The weights behind the result of {run.path} are missing, damaged or replaced. Restore "
        f"{checkpoints.path_of(run.path, result['updates'])}, or {remedy}."
    )


def shelve(run: Run, stage: Stage) -> Path | None:
    """Moves the result, if any, to a run directory of its own, with copies of what made it."""
    if (result := run.evaluation) is None:
        return None
    inputs = [path for path in run.path.glob("inputs/*") if path.is_file()]
    sources = [
        *(run.path / name for name in _DESCRIBING),
        checkpoints.path_of(run.path, result["updates"]),
        *inputs,
        *run.path.glob("loggers/*.py"),
        *([run.report_path] if run.has_final_report else []),
    ]
    files = {path.relative_to(run.path): path for path in sources if path.exists()}
    for attempt in count(1):
        place = run.path / SHELF / f"{result['updates']}{f'-{attempt}' if attempt > 1 else ''}"
        if not place.exists():
            _copy(files, place, stage)
        compared = files.keys() - {Path(manifest.NAME)}  # which each driver may amend
        if all(_same(files[name], place / name) for name in compared):
            break  # a driver that died just here may have shelved it already
    for saved in run.path.glob(f"{EVALUATIONS}/*"):  # they are of the same weights
        (place / EVALUATIONS).mkdir(exist_ok=True)
        if not (place / EVALUATIONS / saved.name).exists():
            stage.move(saved, place / EVALUATIONS / saved.name)
    for path in (run.report_path, run.path / "evaluation.json"):
        if path.exists():
            stage.remove(path)
    return place


def _copy(files: dict[Path, Path], place: Path, stage: Stage) -> None:
    """The folder appears whole, or not at all."""
    staged = stage.folder / uuid.uuid4().hex
    staged.mkdir()
    try:
        for name, source in files.items():
            (staged / name).parent.mkdir(exist_ok=True)
            stage.write(staged / name, source.read_bytes())
        place.parent.mkdir(exist_ok=True)
        stage.move(staged, place)
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def _same(first: Path, second: Path) -> bool:
    return second.is_file() and first.read_bytes() == second.read_bytes()
