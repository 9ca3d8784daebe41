"""Local copies of runs in buckets, so that all that reads a run directory can read those too.

`s3://BUCKET/PREFIX` is mirrored at `SCRATCH/s3/BUCKET/PREFIX` for as long as this process lives, so
a path tells by itself where it belongs, also to a child process. `SCRATCH/tags/` has the version
in which each file was last fetched or sent. The durable log and the lease are never mirrored.
"""

import atexit
import hashlib
import json
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from os import PathLike, fspath
from pathlib import Path

from farreach.core.errors import InputError
from farreach.core.scratch import scratch_folder
from farreach.core.staging import Stage
from farreach.core.storage.bucket import ABSENT, Bucket, BucketError, is_plain, is_url

_MIRRORED = re.compile(r"(.*/farreach-scratch-\w+)/s3/([^/]+)/(.+)")
_MARKS = ("config.yaml", "run.json", "cell.json")  # of a run's folder
_TAKEN = ("metrics.jsonl", "evaluation.json", "report.html", "checkpoints", "inputs", "loggers")
_LEFT_OUT = ("log", ".owner")

lock = threading.RLock()  # a file and its tag change together


def local(place: str | PathLike[str]) -> Path:
    """The mirror's path for a URL, and any other path as it is. Fetches nothing."""
    if not is_url(place):
        return Path(place).expanduser()
    bucket = Bucket.at(place)
    return _scratch() / "s3" / bucket.name / bucket.prefix


def bucket_of(place: str | PathLike[str]) -> Bucket | None:
    """For a URL, or for a path in a mirror."""
    if is_url(place):
        return Bucket.at(place)
    found = _MIRRORED.fullmatch(fspath(place))
    return Bucket(found[2], found[3]) if found else None


def shown(place: str | PathLike[str]) -> str:
    return str(bucket_of(place) or fspath(place))


def fetch(place: str | PathLike[str], runs_inside: bool = False) -> Path:
    """The local path. If it is a mirror's, it has the run there now, and those one folder down."""
    path = local(place)
    if bucket := bucket_of(path):
        with lock, _as_input():
            while not _fetched(bucket, path, runs_inside):  # its driver has pruned a checkpoint
                pass
    return path


def publish(path: Path) -> None:
    """Sends a file or a folder of a mirror, whatever the bucket holds. Other paths need nothing."""
    if bucket_of(path):
        with lock, _as_input():
            for file in changed(path):
                if there := bucket_of(file):
                    folder, _, name = there.prefix.rpartition("/")
                    sent(file, partial(Bucket(there.name, folder).put, name))


def changed(path: Path) -> list[Path]:
    """The files that differ from the bucket's, with those that make a folder a run last."""
    files = [path] if path.is_file() else _files(path)
    unsent = [file for file in files if _kept(file)[1] != _state(file)]
    return sorted(unsent, key=lambda file: (file.name in (*_MARKS, "evaluation.json"), file))


def tag(file: Path) -> str:
    """With which it was last fetched or sent."""
    return _kept(file)[0]


def store(file: Path, content: bytes, tag: str) -> None:
    """The bucket has this content under this tag."""
    file.parent.mkdir(parents=True, exist_ok=True)
    Stage(_tag_file(file).parent).write(file, content)
    _keep(file, tag, _state(file))


def sent(file: Path, send: Callable[[bytes], str]) -> None:
    """`send` gives the new tag. The file may be growing meanwhile."""
    state = _state(file)
    _keep(file, send(file.read_bytes()), state)


def forget(file: Path) -> None:
    file.unlink(missing_ok=True)
    _tag_file(file).unlink(missing_ok=True)


def _fetched(bucket: Bucket, path: Path, runs_inside: bool) -> bool:
    listed = {tuple(name.split("/")): at for name, at in bucket.tags().items()}
    runs = {parts[:-1] for parts in listed if parts[-1] in _MARKS and len(parts) <= 1 + runs_inside}
    for parts, there in listed.items():
        inside = next((parts[len(run) :] for run in (parts[:1], ()) if run in runs), None)
        # Of a folder that is no run, only what a new run would have to overwrite.
        wanted = inside[0] not in _LEFT_OUT if inside else parts[0] in _TAKEN
        file = path.joinpath(*parts)
        if wanted and all(map(is_plain, parts)) and not (tag(file) == there and file.exists()):
            content, there = bucket.get("/".join(parts))
            if there == ABSENT:
                return False
            store(file, content, there)
    for file in _files(path):
        if tag(file) and file.relative_to(path).parts not in listed:
            forget(file)
            with suppress(OSError):  # unless it holds more
                file.parent.rmdir()
    return True


def _files(folder: Path) -> list[Path]:
    found = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    return [path for path in found if ".owner" not in path.parts and path.suffix != ".part"]


def _state(file: Path) -> list[int]:
    stat = file.stat()
    return [stat.st_size, stat.st_mtime_ns]


def _tag_file(file: Path) -> Path:
    found = _MIRRORED.fullmatch(str(file))
    assert found is not None
    return Path(found[1], "tags", hashlib.sha256(str(file).encode()).hexdigest())


def _kept(file: Path) -> tuple[str, list[int]]:
    with suppress(FileNotFoundError, ValueError):
        tag, state = json.loads(_tag_file(file).read_bytes())
        return tag, state
    return ABSENT, []


def _keep(file: Path, tag: str, state: list[int]) -> None:
    _tag_file(file).write_text(json.dumps([tag, state]))


@cache
def _scratch() -> Path:
    stack = ExitStack()
    atexit.register(stack.close)
    scratch = stack.enter_context(scratch_folder()).resolve()
    (scratch / "tags").mkdir()
    return scratch


@contextmanager
def _as_input() -> Iterator[None]:
    try:
        yield
    except BucketError as error:
        raise InputError(str(error)) from None
    except OSError as error:
        raise InputError(
            f"Cannot keep a local copy of {error.filename}: {error.strerror}. TMPDIR says where."
        ) from None
