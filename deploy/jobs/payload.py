"""A run's results as one line of text, which a job prints and `farreach jobs fetch` unpacks."""

import base64
import io
import sys
import zipfile
from pathlib import Path

from farreach.rundir import mirror

_MARK = "farreach-payload:"
_LEFT_BEHIND = ("log", ".owner")  # the durable log and the lease, which only a resumed run reads


def pack(run: Path) -> str:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as files:
        for top in run.iterdir():
            if top.name not in _LEFT_BEHIND:
                for path in (top, *top.rglob("*")):
                    files.write(path, path.relative_to(run))
    return _MARK + base64.b64encode(archive.getvalue()).decode()


def unpack(output: str, destination: Path) -> None:
    """`output` may hold other lines, before and after the payload."""
    text = output.partition(_MARK)[2].partition("\n")[0]
    with zipfile.ZipFile(io.BytesIO(base64.b64decode(text))) as files:
        files.extractall(destination)


if __name__ == "__main__":
    print(pack(mirror.fetch(sys.argv[1])))
