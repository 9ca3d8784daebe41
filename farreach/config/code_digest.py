"""Digests of the code that shapes a result and that its run keeps no copy of. Nothing is run."""

import ast
import hashlib
import importlib.util
import io
import re
import sys
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

import farreach
from farreach.config import stored
from farreach.config.experiment import Experiment
from farreach.config.keys import flatten
from farreach.core.errors import InputError

LENGTH = 16
# Not the commands, the pages or the jobs; nor the presets, whose values are in a run's config.
_SHAPING = (
    *("actors", "analysis/measures", "core", "deploy/training", "envs", "learners", "replay"),
    "trained/evaluator.py",
)
_ENTRY_POINT = re.compile(r"([A-Za-z_][\w.]*):[A-Za-z_][\w.]*")
_TRAINED_WITH: dict[Path, str] = {}  # each of the user's files, when this process last trained


def code_of(experiment: Experiment) -> dict[str, str]:
    """For `farreach`, and for each top-level module of the user's that lies outside `inputs/`."""
    by_top: dict[str, list[tuple[str, str]]] = {}
    for name, file in _own_modules(experiment).items():
        by_top.setdefault(name.partition(".")[0], []).append((name, _digest(file.read_bytes())))
    own = {top: _digest(repr(sorted(files)).encode()) for top, files in sorted(by_top.items())}
    return {"farreach": _farreach()} | own


def require_current(experiment: Experiment) -> None:
    """Python imports a module once, so a process would train the old code under the new digest."""
    for name, file in _own_modules(experiment).items():
        digest = _digest(file.read_bytes())
        if name in sys.modules and _TRAINED_WITH.get(file, digest) != digest:
            raise InputError(
                f"{file} has changed since this process imported it. Start Python again, or put "
                "the file in a package beside the config, which is read anew for each run."
            )
        _TRAINED_WITH[file] = digest


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:LENGTH]


@cache  # what this process has imported does not follow the disk
def _farreach() -> str:
    root = Path(farreach.__file__).parent
    files = sorted(
        (path.relative_to(root).as_posix(), _digest(path.read_bytes()))
        for part in _SHAPING
        for path in (root / part, *(root / part).rglob("[!.]*"))
        if path.suffix in (".py", ".txt", ".xml")
    )
    return _digest(repr(files).encode())


def _own_modules(experiment: Experiment) -> dict[str, Path]:
    """What the config names and what that imports in turn, but for other installed packages."""
    named, waiting, packed = set[str](), list[str](), set[str]()
    shaping = stored.chosen(flatten(experiment.document()), stored.FIXED)  # and so no logger
    for reference in stored.code_references(shaping):
        file = stored.file_of(reference, experiment.inputs)
        if file is None:
            waiting.append(reference.rpartition(":")[0])
            named.add(waiting[-1].partition(".")[0])
            continue
        for path, source in _sources(file, experiment.inputs).items():
            packed |= {path.parts[0], path.stem}
            waiting += _imports(source, ".".join(path.parent.parts))
    found: dict[str, Path] = {}
    seen = {"", "__main__", "farreach", *sys.stdlib_module_names, *packed - named}
    ignored = frozenset(seen)
    while waiting:
        name = waiting.pop()
        if name in seen or (top := name.partition(".")[0]) in ignored:
            continue
        seen.add(name)
        if top not in named and _is_library(top):
            continue
        waiting.append(name.rpartition(".")[0])
        if (spec := _spec(name)) and spec.has_location and Path(str(spec.origin)).is_file():
            found[name] = path = Path(str(spec.origin))
            waiting += (
                _imports(path.read_bytes(), spec.parent or "") if path.suffix == ".py" else ()
            )
    return found


def _sources(file: str, inputs: Mapping[str, bytes]) -> dict[Path, bytes]:
    if not file.endswith(".zip"):
        return {Path(Path(file).name): inputs[file]}
    with zipfile.ZipFile(io.BytesIO(inputs[file])) as archive:
        return {Path(at): archive.read(at) for at in archive.namelist() if at.endswith(".py")}


def _is_library(top: str) -> bool:
    spec = _spec(top)
    places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
    return any({"site-packages", "dist-packages"} & {*Path(at).parts} for at in places if at)


def _spec(name: str) -> ModuleSpec | None:
    """As `find_spec`, which would import the parents of a dotted name."""
    parent, _, last = name.rpartition(".")
    if not parent:
        with suppress(ImportError, ValueError):
            return importlib.util.find_spec(name)
        return None
    above = _spec(parent)
    places = list(above.submodule_search_locations or ()) if above else []
    found = PathFinder.find_spec(last, places) if places else None
    if found is None:
        return None
    spec = ModuleSpec(name, found.loader, origin=found.origin)
    spec.has_location = found.has_location
    if found.submodule_search_locations is not None:
        spec.submodule_search_locations = [str(Path(at, last)) for at in places]
    return spec


@lru_cache(maxsize=4096)
def _imports(source: bytes, package: str) -> tuple[str, ...]:
    try:
        return tuple(_imported_by(ast.walk(ast.parse(source)), package))
    except (SyntaxError, ValueError):  # importing it will say so
        return ()


def _imported_by(nodes: Iterable[ast.AST], package: str) -> Iterator[str]:
    """Every name that may be a module's."""
    for node in nodes:
        match node:
            case ast.Import(names):
                yield from (each.name for each in names)
            case ast.ImportFrom(module, names, level):
                with suppress(ImportError):
                    base = importlib.util.resolve_name("." * level + (module or ""), package)
                    yield from (f"{base}.{each.name}" for each in names)
            case ast.Call(function, [ast.Constant(str(name)), *_]):
                if ast.unparse(function).endswith(("import_module", "__import__")):
                    yield name
            case ast.Constant(str(text)) if entry_point := _ENTRY_POINT.fullmatch(text):
                yield entry_point[1]
