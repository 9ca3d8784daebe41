"""Chooses and vets the directory that a run writes to."""

import os
import re
import tempfile
from datetime import datetime
from itertools import count
from os import PathLike, fspath
from pathlib import Path

import psutil

from farreach.core.errors import InputError
from farreach.rundir import mirror

# These show a bucket as a folder. They rename by copying, if at all.
_BUCKETS = re.compile(r"s3fs|gcsfuse|rclone|blobfuse|goofys|geesefs|mountpoint-s3")
_ADVICE = (
    "Use a local disk or a volume such as NFS. `train` and `sweep` also take s3://BUCKET/PREFIX."
)
_NOT_OURS = (
    " Choose another folder, or give this one to user {user} with `chown`. On Kubernetes, do that"
    " on the storage's side: most ReadWriteMany volumes ignore fsGroup."
)


def local_path(out: str | PathLike[str]) -> Path:
    # `Path("s3://a")` has already folded the two slashes into one.
    if re.match(r"[a-zA-Z][\w+.-]+:/", fspath(out)):
        raise InputError(f"--out is a URL, and this needs a directory. {_ADVICE}")
    return Path(out).expanduser()


def run_path(out: str | PathLike[str], runs_inside: bool = False) -> Path:
    """For a run or a sweep, which may be in a bucket."""
    return mirror.fetch(out, runs_inside) if mirror.bucket_of(out) else local_path(out)


def destination(out: str | PathLike[str] | None, stem: str = "run") -> Path:
    """An existing directory with atomic rename. By default a new one under `runs/`."""
    try:
        path = _fresh(stem) if out is None else local_path(out)
        path.mkdir(parents=True, exist_ok=True)
        _require_atomic_rename(path)
    except OSError as error:
        remedy = _NOT_OURS.format(user=os.geteuid()) if isinstance(error, PermissionError) else ""
        raise InputError(
            f"Cannot write a run to {out or 'runs/'}: {error.strerror}.{remedy}"
        ) from None
    return path


def _fresh(stem: str) -> Path:
    name = f"runs/{stem}-{datetime.now():%Y%m%d-%H%M%S}"
    for attempt in count(1):
        path = Path(name if attempt == 1 else f"{name}-{attempt}")
        try:
            path.mkdir(parents=True)
        except FileExistsError:
            if not path.exists():
                raise
        else:
            break
    return path


def _require_atomic_rename(path: Path) -> None:
    refusal = InputError(f"{path} is on a mount without atomic rename. {_ADVICE}")
    mounts = [
        m for m in psutil.disk_partitions(True) if path.resolve().is_relative_to(m.mountpoint)
    ]
    mount = max(reversed(mounts), key=lambda each: len(each.mountpoint), default=None)
    if mount and "fuse" in mount.fstype and _BUCKETS.search(f"{mount.fstype} {mount.device}"):
        raise refusal
    with tempfile.TemporaryDirectory(prefix=".probe-", dir=path) as probe:
        folder = Path(probe, "folder")
        folder.mkdir()
        for name in "ab":
            (folder / name).touch()
        try:
            (folder / "a").replace(folder / "b")
            folder.rename(folder.with_name("renamed"))
        except OSError:
            raise refusal from None
