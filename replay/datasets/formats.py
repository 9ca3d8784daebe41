"""Opens a data set in whichever format it has. Its content tells, and not its name."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from farreach.core.errors import InputError
from farreach.replay.datasets import hdf5, minari, npz
from farreach.replay.datasets.columns import Column, Unusable


@contextmanager
def open_columns(path: Path) -> Iterator[Mapping[str, Column]]:
    """The arrays by name. Damage, and `Unusable` from the block, become `InputError`."""
    reader: ModuleType = npz
    try:
        reader = minari if path.is_dir() else hdf5 if hdf5.is_one(path) else npz
        with reader.columns(path) as columns:
            yield columns
    except InputError:
        raise
    except Unusable as fault:
        raise InputError(f"task.dataset {str(path)!r} {fault}.") from None
    except (OSError, *reader.DAMAGE) as error:
        raise InputError(
            f"task.dataset {str(path)!r} is damaged, or is not {reader.KIND} ({error}). Copy it "
            "again. A data set is an .npz file, an HDF5 file or the folder of a Minari data set."
        ) from None
