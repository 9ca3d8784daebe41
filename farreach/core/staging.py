"""Atomic, durable file writes that another process can put a stop to."""

import os
import shutil
import uuid
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Stage:
    """A writer's own folder. Every change passes through it, by a rename.

    Checking ownership and then writing would leave a gap for a frozen process to wake in. Here
    there is none: once the folder is revoked, the rename itself fails with `FileNotFoundError`.
    """

    folder: Path

    def write(self, path: Path, content: bytes) -> None:
        staged = self.folder / f"{uuid.uuid4().hex}.part"
        try:
            with staged.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            staged.replace(path)
        finally:
            staged.unlink(missing_ok=True)
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def remove(self, path: Path) -> None:
        path.replace(self.folder / "removed").unlink()

    def move(self, source: Path, target: Path) -> None:
        """Of a folder."""
        source.rename(target)

    def revoke(self) -> None:
        gone = self.folder.with_name(f"revoked-{uuid.uuid4().hex}")
        shutil.rmtree(self.folder.rename(gone), ignore_errors=True)
