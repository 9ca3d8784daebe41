"""Whether the Python that a run holds may be run.

Nothing in a run can vouch for it, and nor can its files' owner, who is whoever unpacked it. So
training leaves a mark outside the run, in the user's own state directory.
"""

import hashlib
import logging
import os
from contextlib import suppress
from pathlib import Path

from farreach.core.errors import InputError
from farreach.rundir import manifest

logger = logging.getLogger(__name__)

VARIABLE = "FARREACH_TRUST_CODE"


def remember(run_id: str, code: bytes) -> None:
    """This user trains that run with that code."""
    try:
        mark = _mark(run_id, code)
        mark.parent.mkdir(0o700, parents=True, exist_ok=True)
        mark.touch()
    except (OSError, RuntimeError) as error:  # the second, with no home directory
        logger.warning("Opening this run will need --trust-code, since it got no mark: %s", error)


def require(run: Path, file: Path, code: bytes | None, granted: bool) -> None:
    """`code` is the content of `file`, or None for a folder."""
    if granted or os.environ.get(VARIABLE) == "1":
        return
    with suppress(OSError, RuntimeError):
        run_id = str(manifest.read(run).get("id"))
        if code is not None and _mark(run_id, code).stat().st_uid == os.geteuid():
            return
    raise InputError(
        f"Opening {run} would run the Python in {file}, and there is no record that you trained "
        "this run with it. If it is yours or you trust it, add --trust-code (in Python, "
        f"trust_code=True), or set {VARIABLE}=1."
    )


def _mark(run_id: str, code: bytes) -> Path:
    state = Path(os.environ.get("XDG_STATE_HOME", ""))
    if not state.is_absolute():
        state = Path.home() / ".local/state"
    name = hashlib.sha256(hashlib.sha256(code).digest() + run_id.encode()).hexdigest()
    return state / "farreach/trained" / name
