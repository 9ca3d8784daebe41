"""`run.json`: what a run is, and what made its weights and its result.

| Field | Holds |
| --- | --- |
| `identity` | the keys that resuming may not change, with each file as its digest |
| `history` | a `Stretch` for each time that the code, the budget or the like changed |
| `interface` | how observations, goals and actions are converted, as checkpoints also say |
| `init_from` | the parts that were `taken` from another run, `unfit` or `unused` |
| `checkpointed` | whether a checkpoint was ever saved |
| `redis` | with a log there: the directory's `path` and `inode`, and its drivers' latest `claims` |
| `result` | the `checkpoint_sha256` and the `keys` behind `evaluation.json`, while that exists |

A run from 0.1.0 has only the first.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from farreach.core.errors import InputError
from farreach.rundir.run import read_record

NAME = "run.json"
_NAMED = 5  # runs in a notice
Code = Mapping[str, str]  # a digest for `farreach`, and for each of the user's top-level modules


@dataclass(frozen=True)
class Stretch:
    """The updates from `start` on, until the next stretch."""

    start: int
    keys: Mapping[str, Any]  # those that shape training, and that resuming may change
    code: Code | None  # 0.1.0 did not record it


def read(run: Path) -> dict[str, Any]:
    """Empty if the run has none."""
    path = run / NAME
    try:
        return read_record(path.read_bytes(), path)
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def continued(history: Sequence[Stretch], latest: Stretch) -> list[Stretch]:
    """Updates that were lost leave no trace, but the episodes that other code collected stay."""
    kept = [
        replace(each, start=min(each.start, latest.start))
        for each in history
        if each.start < latest.start or each.code != latest.code
    ]
    unchanged = kept and replace(kept[-1], start=latest.start) == latest
    return kept if unchanged else [*kept, latest]


def undigested_notices(runs: Sequence[str]) -> list[str]:
    """Of runs that are taken for seeds of an experiment, though their code is not known."""
    more = f", and {len(runs) - _NAMED} more" if len(runs) > _NAMED else ""
    words = (
        "Trained by farreach 0.1.0, which recorded no digest of its code, and so matched by "
        f"config and input files alone: {', '.join(runs[:_NAMED])}{more}."
    )
    return [words] if runs else []
