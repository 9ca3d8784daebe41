"""Further evaluations of a run's final weights, each in `evaluations/NAME/`.

One has the `config.yaml` and `inputs/` that it was made with, an `evaluation.json` and an
`episodes.csv`. Its `run.json` has the run's `id` and the `checkpoint_sha256` of the weights.
"""

import json
import re
import shlex
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from farreach.core.errors import InputError
from farreach.core.staging import Stage
from farreach.rundir import checkpoints, manifest, mirror
from farreach.rundir.run import EVALUATIONS, FORMAT, Run

EPISODES = "episodes.csv"


def place(run: Run, name: str) -> Path:
    if not re.fullmatch(r"\w[\w.-]{0,62}", name):
        raise InputError(
            f"An evaluation's name has up to 63 letters, digits, `_`, `.` and `-`, and starts with "
            f"a letter or a digit, unlike {name!r}."
        )
    return run.path / EVALUATIONS / name


def require_room(run: Run, name: str) -> None:
    if place(run, name).exists():
        raise InputError(f"{place(run, name)} exists. Choose another name, or delete that folder.")
    if run.evaluation is None:
        raise InputError(
            f"{run.path} has not finished, and only an evaluation of final weights is saved. "
            "Let it finish, or leave out --save."
        )


def save(
    run: Run, name: str, evaluation: Mapping[str, Any], episodes: str, files: Mapping[str, bytes]
) -> None:
    """`files` are the experiment's. The folder appears whole, or not at all."""
    about = {"format": FORMAT, "id": manifest.read(run.path).get("id")}
    about["checkpoint_sha256"] = _weights(run, evaluation["updates"])
    texts = {
        manifest.NAME: json.dumps(about),
        "evaluation.json": json.dumps(evaluation, indent=2, allow_nan=False),
        EPISODES: episodes.rstrip("\n"),
    }
    contents = {**files, **{file: f"{text}\n".encode() for file, text in texts.items()}}
    folder = place(run, name)
    try:
        folder.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".saving-", dir=run.path) as scratch:
            staged = Path(scratch, name)
            for file, content in contents.items():
                (staged / file).parent.mkdir(parents=True, exist_ok=True)
                Stage(Path(scratch)).write(staged / file, content)
            staged.rename(folder)
    except OSError as error:
        raise InputError(f"Cannot write {folder}: {error.strerror}.") from None
    mirror.publish(folder)


def opened(run: Run, name: str) -> Run:
    """The folder, which reads as a run does. Refuses one of other weights than the run's."""
    folder, result = place(run, name), run.evaluation
    if not (folder / "evaluation.json").is_file():
        others = ", ".join(sorted(path.name for path in folder.parent.glob("*"))) or "none"
        raise InputError(
            f"{run.path} has no evaluation {name!r} (it has {others}). Make it with "
            f"`farreach eval {shlex.quote(str(run.path))} --save {name}`."
        )
    of = manifest.read(folder).get("checkpoint_sha256")
    if result is None or of != _weights(run, result["updates"]):
        raise InputError(f"{folder} is not of the run's final weights. Delete it, and save anew.")
    return Run(folder)


def _weights(run: Run, updates: int) -> str | None:
    """As the run recorded it, so that a comparison needs no checkpoint. 0.1.0 recorded none."""
    recorded: str | None = manifest.read(run.path).get("result", {}).get("checkpoint_sha256")
    path = checkpoints.path_of(run.path, updates)
    return recorded or (checkpoints.digest(path) if path.is_file() else None)
