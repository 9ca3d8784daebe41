"""Chooses the files of a user's package that its code needs, and makes one archive of them."""

import ast
import fnmatch
import io
import logging
import os
import re
import subprocess
import zipfile
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from pathlib import Path, PurePosixPath

from farreach.core.errors import InputError

logger = logging.getLogger(__name__)

_CODE = (".py", ".so")
_NAMING = (".xml", ".mjcf", ".urdf", ".sdf", ".obj", ".mtl", ".json", ".yaml", ".yml", ".toml")
_SETTINGS = ("", ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".txt", ".csv", ".py")
_KEYS = (".pem", ".key", ".p12", ".pfx", ".ppk", ".env")
_SECRET = re.compile(
    r"credential|passw(or)?d|(secrets?|token)$|^client.secret|(api|access|private).?key"
    r"|service.?account|^id_(rsa|dsa|ecdsa|ed25519)|kubeconfig|netrc"
)
_SHOWN = 40  # names in a message


def pack(folder: Path, limit: int, arguments: Iterable[str]) -> bytes:
    """The same files give the same bytes. docs/how-to/own-environments.md states the rule."""
    inside = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    visible = [
        path
        for path in inside
        if not any(part.startswith((".", "__pycache__")) for part in path.parts)
    ]
    ignored = _ignored_by_git(folder)
    allowed = [
        path
        for path in visible
        if path not in ignored and (path.suffix in _CODE or not _looks_secret(path))
    ]
    kept = _needed(folder, allowed, limit, set(_last_parts(arguments)))
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        for path in sorted(kept):
            entry = zipfile.ZipInfo(f"{folder.name}/{path.as_posix()}")  # with no date
            files.writestr(entry, kept[path])
    left_out = f" Left out: {_listed(rest)}." if (rest := set(visible) - kept.keys()) else ""
    _tell(f"Packed from {folder.absolute()}: {_listed(kept, len(kept))}.{left_out}")
    return archive.getvalue()


def _needed(folder: Path, allowed: list[Path], limit: int, given: set[str]) -> dict[Path, bytes]:
    """The code, the files that it names, and those that they name in turn."""
    kept: dict[Path, bytes] = {}
    found = [path for path in allowed if path.suffix in _CODE and not _looks_secret(path)]
    room = limit
    while found:
        room -= sum((folder / path).stat().st_size for path in found)
        if room < 0:
            raise InputError(
                f"The package {folder} is over the limit of {limit >> 20} MiB for code that is "
                "sent to workers. Install it on every node, and keep it out of the config's folder."
            )
        try:
            kept |= {path: (folder / path).read_bytes() for path in found}
        except OSError as error:
            raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None
        names = given.union(*(_last_parts(_texts(path, kept[path])) for path in found))
        patterns = [name for name in names if "*" in name and _is_specific(name)]
        found = [path for path in allowed if path not in kept and _is_named(path, names, patterns)]
    return kept


def _is_named(path: Path, names: set[str], patterns: list[str]) -> bool:
    if path.suffix == ".py":  # one that looks secret: only an import makes it needed
        return path.name in names
    return not names.isdisjoint(path.parts) or any(
        fnmatch.fnmatchcase(path.name, pattern) for pattern in patterns
    )


def _is_specific(pattern: str) -> bool:
    """`*.png` and `level_*` choose among files. `*.*` comes from any f-string with a dot."""
    return bool(re.search(r"\.\w+$|^\w+[-_]\*", pattern))


def _texts(path: Path, content: bytes) -> Iterator[str]:
    """Whatever in a file could be a path."""
    if path.suffix == ".py":
        yield from _strings(content)
    elif path.suffix in _NAMING:
        text = content.decode(errors="replace")
        words = re.split(r"""[\s"'<>=,:\[\]{}]+""", text) + re.findall(r'"([^"\n]*)"', text)
        # Only with a suffix: a model's `<mesh>` does not name the folder `mesh`.
        yield from (word for word in words if re.search(r"\w\.\w+$", word))


def _last_parts(texts: Iterable[str]) -> Iterator[str]:
    for text in texts:
        # `name + ".xml"`, `"%s.xml"` and `"{}.xml"` all stand for `*.xml`.
        text = re.sub(r"^(?=\.\w+$)|%\d*[sd]|\{[^{}]*\}", "*", text.replace("\\", "/"))
        parts = PurePosixPath(text).parts
        # Of `maps/*`, the folder is all that is known.
        yield from [part for part in parts if part.strip("*.")][-1:]


def _strings(code: bytes) -> Iterator[str]:
    """Its string literals, with `*` for each field of an f-string, and the files it imports."""
    try:
        nodes = list(ast.walk(ast.parse(code)))
    except (SyntaxError, ValueError):  # importing it will say so
        return
    pieces = {piece for node in nodes if isinstance(node, ast.JoinedStr) for piece in node.values}
    for node in nodes:
        if isinstance(node, ast.JoinedStr):
            yield "".join(
                str(piece.value) if isinstance(piece, ast.Constant) else "*"
                for piece in node.values
            )
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in pieces:
            # A model that is written in the code names files too.
            yield from [node.value, *re.findall(r"""file=["']([^"']+)""", node.value)]
        elif isinstance(node, ast.Import | ast.ImportFrom):
            modules = [getattr(node, "module", None) or "", *(each.name for each in node.names)]
            yield from (f"{module.rpartition('.')[2]}.py" for module in modules)


def _looks_secret(path: Path) -> bool:
    suffix = path.suffix.lower()
    return suffix in _KEYS or (suffix in _SETTINGS and bool(_SECRET.search(path.stem.lower())))


def _ignored_by_git(folder: Path) -> set[Path]:
    """None is, outside a repository, and where the whole package is, as in a scratch folder."""
    # In a container, a mounted repository often has another owner, and git would refuse it.
    settings = ["-c", "safe.directory=*", "-c", "core.fsmonitor=false"]
    listing = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard"]
    try:
        done = subprocess.run(["git", *settings, *listing], cwd=folder, capture_output=True)
    except FileNotFoundError:
        return set()
    ignored = {Path(os.fsdecode(name)) for name in done.stdout.split(b"\0")}
    return set() if Path("__init__.py") in ignored else ignored


def _listed(paths: Collection[Path], most: int = _SHOWN) -> str:
    more = f" and {len(paths) - most} more" if len(paths) > most else ""
    return ", ".join(path.as_posix() for path in sorted(paths)[:most]) + more


@cache  # a sweep packs for each of its cells
def _tell(message: str) -> None:
    logger.warning("%s", message)  # the level that is printed where nobody has set up logging
