"""A user's package as one archive, with its data files, and its import from that on a worker."""

import importlib
import io
import sys
import tempfile
import zipfile
from functools import cache
from pathlib import Path
from types import ModuleType

from farreach.core.errors import InputError


def pack(folder: Path, limit: int) -> bytes:
    """The same files give the same bytes. Hidden files and caches are left out."""
    inside = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    kept = [
        path
        for path in inside
        if not any(part.startswith((".", "__pycache__")) for part in path.parts)
    ]
    if sum((folder / path).stat().st_size for path in kept) > limit:
        raise InputError(
            f"The package {folder} is over the limit of {limit >> 20} MiB for code that is sent to "
            "workers. Install it on every node, and keep it out of the config's folder."
        )
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        for path in kept:
            entry = zipfile.ZipInfo(f"{folder.name}/{path.as_posix()}")  # with no date
            files.writestr(entry, (folder / path).read_bytes())
    return archive.getvalue()


def import_from(archive: bytes, module: str) -> ModuleType:
    _unpacked(archive)
    return importlib.import_module(module)


@cache  # which keeps the folder until the process ends
def _unpacked(archive: bytes) -> tempfile.TemporaryDirectory[str]:
    folder = tempfile.TemporaryDirectory(prefix="farreach-code-")
    with zipfile.ZipFile(io.BytesIO(archive)) as files:
        files.extractall(folder.name)
    sys.path.insert(0, folder.name)
    return folder
