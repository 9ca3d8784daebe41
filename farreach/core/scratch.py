"""Temporary folders that no other user can enter, and that do not outlast a killed process long."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_PREFIX = "farreach-scratch-"


@contextmanager
def scratch_folder(parent: str | None = None) -> Iterator[Path]:
    """Also clears those that this user's dead processes left in `parent`.

    A folder is in use while it is locked. The kernel drops a lock when its process ends, and unlike
    a process id, a lock means the same in every container that shares `parent`.
    """
    parent = parent or tempfile.gettempdir()
    for folder in Path(parent).glob(f"{_PREFIX}*"):
        with suppress(OSError), _opened(folder) as descriptor:
            if os.fstat(descriptor).st_uid == os.geteuid():
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(folder)
    with ExitStack() as stack:
        while True:  # until it is locked, another process may take a new folder for a dead one's
            folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
            with suppress(FileNotFoundError):
                descriptor = stack.enter_context(_opened(folder))
                with suppress(OSError):  # where nobody can lock, as on NFS, nobody clears
                    fcntl.flock(descriptor, fcntl.LOCK_EX)
                if folder.exists():
                    break
        stack.callback(_remove, folder, os.getpid())
        yield folder


def _remove(folder: Path, maker: int) -> None:
    if os.getpid() == maker:  # and not a fork of it
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
