"""Reads an HDF5 file in D4RL's layout, whose arrays lie at the top of the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from farreach.core import extras
from farreach.core.task import Array
from farreach.replay.datasets.columns import Unusable

KIND = "an HDF5 file"
DAMAGE = (KeyError, RuntimeError, TypeError, ValueError)  # h5py's names for the library's errors
_SIGNATURE = b"\x89HDF\r\n\x1a\n"


class _Column:
    def __init__(self, array: Any) -> None:
        self.shape, self.dtype = array.shape or (), array.dtype
        self._array, self._done = array, 0

    def take(self, count: int) -> Array:
        self._done += count
        rows: Array = self._array[self._done - count : self._done]
        return rows


def is_one(path: Path) -> bool:
    """The name counts only where the content is no archive either, as in a damaged file."""
    with path.open("rb") as file:
        head = file.read(len(_SIGNATURE))
    return head == _SIGNATURE or (path.suffix in (".h5", ".hdf5") and not head.startswith(b"PK"))


@contextmanager
def columns(path: Path) -> Iterator[dict[str, _Column]]:
    extras.require("hdf5", f"task.dataset {str(path)!r}")
    import h5py

    with h5py.File(path, "r", locking="best-effort") as file:
        if "episode_0" in file and "observations" not in file:
            raise Unusable("is one part of a Minari data set. Give the folder that holds `data/`")
        found = {}
        for name in file:
            linked = isinstance(file.get(name, getlink=True), h5py.ExternalLink)
            if not linked and not isinstance(array := file[name], h5py.Dataset):
                continue
            if linked or array.external or array.is_virtual:
                raise Unusable(
                    f"keeps `{name}` in another file, which its digest does not cover. Copy the "
                    "values into this one"
                )
            found[name] = _Column(array)
        yield found
