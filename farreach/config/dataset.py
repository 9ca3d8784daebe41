"""Names a data set by its path and its digest, since it is too large to travel with a config."""

import hashlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from farreach.core.errors import InputError
from farreach.core.options import option


@dataclass(frozen=True)
class DatasetKeys:
    """The `task.*` keys that every task has."""

    dataset: str | None = option(
        None, "An `.npz` file of episodes to train on, with no actors.", pattern=r"^[^\x00]+$"
    )
    dataset_sha256: str | None = option(
        None,
        "The digest that the file must have. Unset: the one that it has, which the run then keeps.",
        pattern="^[0-9a-f]{64}$",
    )


@dataclass(frozen=True)
class Dataset:
    path: Path  # absolute
    sha256: str
    copy: str | None = None  # where a submitted job will find the file, if not at `path`

    def document(self) -> dict[str, str]:
        return {"dataset": self.copy or str(self.path), "dataset_sha256": self.sha256}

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
        return None
    path = (folder / Path(keys.dataset).expanduser()).absolute()
    return Dataset(path, keys.dataset_sha256 or _digest(path))


def _digest(path: Path) -> str:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"task.dataset {str(path)!r} is not a file. Give an .npz file.")
        status = path.stat()
        return _hashed(path, status.st_size, status.st_ctime_ns)
    except OSError as error:
        raise InputError(
            f"Cannot read task.dataset {str(path)!r}: {error.strerror}. "
            "Give the file's path on this machine with task.dataset=."
        ) from None


@cache  # the cells of a sweep name one file many times
def _hashed(path: Path, size: int, changed: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
