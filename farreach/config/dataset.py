"""Names a data set by its path and its digest, since it is too large to travel with a config."""

import hashlib
import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from farreach.core.errors import InputError
from farreach.core.options import option


@dataclass(frozen=True)
class DatasetKeys:
    """The `task.*` keys that every task has."""

    dataset: str | None = option(
        None,
        "Episodes to train on: an `.npz` file, a D4RL HDF5 file, or a Minari data set by its "
        "folder or its id.",
        pattern=r"^[^\x00]+$",
    )
    dataset_sha256: str | None = option(
        None,
        "The digest that the file must have. Unset: the one that it has, which the run then keeps.",
        pattern="^[0-9a-f]{64}$",
    )
    online: bool = option(
        False, "`task.dataset` only seeds replay, and actors go on to collect. Otherwise none runs."
    )


@dataclass(frozen=True)
class Dataset:
    path: Path  # absolute
    sha256: str
    copy: str | None = None  # where a submitted job will find the file, if not at `path`
    online: bool = False

    def document(self) -> dict[str, str | bool]:
        named = {"dataset": self.copy or str(self.path), "dataset_sha256": self.sha256}
        return {**named, "online": True} if self.online else {**named}

    def verify(self) -> None:
        if (found := _digest(self.path)) != self.sha256:
            raise InputError(
                f"task.dataset {str(self.path)!r} has changed: its SHA-256 is {found[:16]}…, and "
                f"task.dataset_sha256 is {self.sha256[:16]}…. Restore the file, or name it again "
                "with task.dataset= to train a new run on it as it is."
            )


def named_dataset(keys: DatasetKeys, folder: Path) -> Dataset | None:
    """With its digest given, the file is not opened: a finished run is read without its data."""
    if keys.dataset is None:
        if keys.dataset_sha256:
            raise InputError("task.dataset_sha256 is the digest of task.dataset, which is not set.")
        if keys.online:
            raise InputError("task.online seeds a run with task.dataset, which is not set.")
        return None
    path = (folder / Path(keys.dataset).expanduser()).absolute()
    if re.fullmatch(r"\w[\w/-]*-v\d+", keys.dataset) and not os.path.lexists(path):
        path = _in_minari(keys.dataset)
    return Dataset(path, keys.dataset_sha256 or _digest(path), online=keys.online)


def _in_minari(name: str) -> Path:
    """Where Minari keeps it. Its own function for this would make folders, and needs the extra."""
    root = Path(os.environ.get("MINARI_DATASETS_PATH", "~/.minari/datasets")).expanduser()
    if not os.path.lexists(root / name):
        raise InputError(
            f"task.dataset {name!r} is no path here, and no Minari data set in {root}. "
            f"Give its folder, or fetch it with `minari download {name}`."
        )
    return (root / name).absolute()


def _digest(path: Path) -> str:
    try:
        if path.is_file() or not path.exists():
            return _file_digest(path)
        data = path / "data" if (path / "data").is_dir() else path
        if not (data / "metadata.json").is_file():
            raise InputError(
                f"task.dataset {str(path)!r} is not a file, nor a Minari data set, which has "
                "data/metadata.json. Give one of those."
            )
        files = sorted(file for file in data.rglob("[!.]*") if file.is_file())
        listing = "".join(f"{_file_digest(at)} {at.relative_to(data)}\n" for at in files)
        return hashlib.sha256(os.fsencode(listing)).hexdigest()
    except OSError as error:
        raise InputError(
            f"Cannot read task.dataset {str(path)!r}: {error.strerror}. "
            "Give the file's path on this machine with task.dataset=."
        ) from None


def _file_digest(path: Path) -> str:
    status = path.stat()
    return _hashed(path, status.st_size, status.st_ctime_ns)


@cache  # the cells of a sweep name one file many times
def _hashed(path: Path, size: int, changed: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
