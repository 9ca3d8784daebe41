"""Inputs that are too large for one ConfigMap: cut up to be sent, and joined on the head.

There the mounted file is a folder of numbered pieces, and the entrypoint starts with this module.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path


def cut(content: bytes, size: int) -> dict[str, bytes]:
    starts = range(0, len(content), size)
    return {f"{index:05}": content[at : at + size] for index, at in enumerate(starts)}


def join(config: Path) -> Path:
    """A copy of the config, with whole inputs beside it. It lasts as long as the pod."""
    folder = Path(tempfile.mkdtemp(prefix="farreach-job-"))
    for path in (*config.parent.glob("inputs/*"), *config.parent.glob("loggers/*")):
        (folder / path.parent.name).mkdir(exist_ok=True)
        with (folder / path.parent.name / path.name).open("wb") as whole:
            for piece in sorted(path.iterdir()) if path.is_dir() else [path]:
                whole.write(piece.read_bytes())
    return Path(shutil.copy(config, folder))


if __name__ == "__main__":
    words = [str(join(Path(at))) if at.endswith("/config.yaml") else at for at in sys.argv[1:]]
    os.execv(sys.executable, [sys.executable, "-m", "farreach", *words])
