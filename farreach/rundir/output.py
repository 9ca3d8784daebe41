"""Files that a user names as a command's output."""

from pathlib import Path

from farreach.core.errors import InputError
from farreach.core.staging import Stage
from farreach.rundir import mirror


def write_file(path: Path, content: bytes) -> None:
    """Whole or not at all, so that a full disk spoils no earlier version."""
    path = mirror.local(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        Stage(path.resolve().parent).write(path.resolve(), content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    mirror.publish(path)
