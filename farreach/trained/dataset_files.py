"""Writes episodes as an `.npz` file or a Minari data set, some at a time."""

import re
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from numpy.lib import format as npy

from farreach.core import extras
from farreach.core.errors import InputError
from farreach.core.scratch import scratch_folder
from farreach.core.task import Array, TaskSpec
from farreach.trained.episodes import Rows

if TYPE_CHECKING:
    from gymnasium import Space

_IN_MINARI = {
    "observation": "observations",
    "achieved_goal": "achieved_goals",
    "desired_goal": "desired_goals",
}


def write_dataset(path: Path, pieces: Iterable[Rows], spec: TaskSpec, method: str) -> None:
    """It appears whole or not at all, and never in place of anything."""
    write: Callable[[Path, Iterable[Rows]], None] = _write_npz
    if path.suffix != ".npz":
        if not re.fullmatch(r"[\w-]+-v\d+", path.name):
            raise InputError(
                f"--out is FILE.npz, or a Minari data set's folder NAME-v0, unlike {str(path)!r}."
            )
        extras.require("minari", "Writing a Minari data set")
        write = partial(_write_minari, spec=spec, method=method)
    try:
        _require_free(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        with scratch_folder(str(path.parent)) as folder:
            write(folder / path.name, pieces)
            _require_free(path)
            (folder / path.name).rename(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None


def _require_free(path: Path) -> None:
    if path.exists():
        raise InputError(f"{path} exists already. Remove it, or choose another --out.")


def _write_npz(path: Path, pieces: Iterable[Rows]) -> None:
    """An array's header gives its length, so its rows wait in a file until all have come."""
    with ExitStack() as stack:
        waiting: dict[str, IO[bytes]] = {}
        rows: Rows = {}
        count = 0
        for rows in pieces:
            count += len(rows["actions"])
            for name, values in rows.items():
                if name not in waiting:
                    waiting[name] = stack.enter_context(tempfile.TemporaryFile(dir=path.parent))
                waiting[name].write(values.tobytes())
        archive = zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
        stack.enter_context(archive)
        for name, values in rows.items():
            header = {"descr": values.dtype.str, "shape": (count, *values.shape[1:])}
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array_header_1_0(member, header | {"fortran_order": False})
                waiting[name].seek(0)
                shutil.copyfileobj(waiting[name], member)


def _write_minari(path: Path, pieces: Iterable[Rows], spec: TaskSpec, method: str) -> None:
    import minari
    from gymnasium import spaces
    from minari.dataset.minari_storage import MinariStorage

    path = path.absolute()  # Minari cannot measure a folder by a relative path
    path.mkdir()
    storage = None
    for rows in pieces:
        if storage is None:
            seen = spaces.Dict({key: _box(rows[name]) for key, name in _IN_MINARI.items()})
            storage = MinariStorage.new(path / "data", seen, _actions(spec), jpeg_encoding=False)
            about = {"dataset_id": path.name, "algorithm_name": f"farreach {method}"}
            storage.update_metadata(about | {"minari_version": minari.__version__})
        storage.update_episodes(_buffers(rows))


def _buffers(rows: Rows) -> Iterator[Any]:
    from minari.data_collector import EpisodeBuffer

    ends = np.flatnonzero(~rows["valids"]) + 1
    for first, end in zip([0, *ends], ends, strict=False):
        yield EpisodeBuffer(
            observations={key: rows[name][first:end] for key, name in _IN_MINARI.items()},
            actions=rows["actions"][first : end - 1],
            rewards=rows["rewards"][first + 1 : end],
            terminations=rows["terminals"][first + 1 : end],
            truncations=rows["timeouts"][first + 1 : end],
            infos={"domain": rows["domains"][first:end]},
        )


def _box(rows: Array) -> "Space[Any]":
    from gymnasium.spaces import Box

    whole = None if rows.dtype.kind == "f" else np.iinfo(rows.dtype)
    low, high = (whole.min, whole.max) if whole else (-np.inf, np.inf)
    return Box(low, high, rows.shape[1:], rows.dtype.type)


def _actions(spec: TaskSpec) -> "Space[Any]":
    from gymnasium.spaces import Box, Discrete

    if spec.discrete:
        return Discrete(spec.action_size, start=int(sum(spec.action_low)))
    low, high = spec.in_units(np.outer([-1, 1], np.ones(spec.action_size)).astype(np.float32))
    return Box(low, high, dtype=low.dtype.type)
