"""Reads the files that a config names, once, so that they can travel with it."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from farreach.config import packing
from farreach.core import user_code
from farreach.core.errors import InputError

MAX_BYTES = 32 * 2**20


def read_file(path: Path, what: str, built_in: Iterable[str] = ()) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        others = f" The built-in ones are {', '.join(built_in)}." if built_in else ""
        reason = getattr(error, "strerror", error)
        raise InputError(f"Cannot read {what} {str(path)!r}: {reason}.{others}") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{what} {str(path)!r} is over the limit of {MAX_BYTES >> 20} MiB.")
    return content


def gather(value: Any, key: str, folder_of: Callable[[str], Path], found: dict[str, bytes]) -> Any:
    """`value` with each `file_option` renamed to `inputs/NAME`, and the file's bytes in `found`."""
    if isinstance(value, tuple):
        return tuple(gather(item, key, folder_of, found) for item in value)
    if not dataclasses.is_dataclass(value) or isinstance(value, type):
        return value
    changes = {}
    for field in dataclasses.fields(value):
        inner, inner_key = getattr(value, field.name), f"{key}.{field.name}"
        built_in = field.metadata.get("file")
        if inner and "code" in field.metadata:
            changes[field.name] = _gather_code(inner, inner_key, folder_of(inner_key), found, value)
        elif built_in is None:
            changes[field.name] = gather(inner, inner_key, folder_of, found)
        elif inner is not None and inner not in built_in:
            path = folder_of(inner_key) / Path(inner).expanduser()
            pack = field.metadata.get("pack")
            name, content = (
                pack(path) if pack else (path.name, read_file(path, inner_key, built_in))
            )
            changes[field.name] = keep(name, content, found)
    return dataclasses.replace(value, **changes)


def own_classes(agent: Any) -> list[str]:
    """The keys of a method that name a class in a user's file."""
    able = [field.name for field in dataclasses.fields(agent) if "own_class" in field.metadata]
    return [key for key in able if user_code.split(getattr(agent, key))]


def with_classes(agent: Any, files: Mapping[str, bytes]) -> Any:
    found = {key: user_code.Reference.to(getattr(agent, key), files) for key in own_classes(agent)}
    return dataclasses.replace(agent, **found)


def gather_classes(agent: Any, folder_of: Callable[[str], Path], found: dict[str, bytes]) -> Any:
    kept = {
        key: _gather_code(
            getattr(agent, key), f"agent.{key}", folder_of(f"agent.{key}"), found, agent
        )
        for key in own_classes(agent)
    }
    return dataclasses.replace(agent, **kept)


def gather_logger(reference: str, folder: Path, found: dict[str, bytes]) -> str:
    """It travels as inputs do, but lies apart from them, since it has no part in the result."""
    if not (parts := user_code.split(reference)):
        raise InputError(f"metrics.logger is named as FILE.py:CLASS, unlike {reference!r}.")
    path = folder / Path(parts[0]).expanduser()
    found[f"loggers/{path.name}"] = read_file(path, "metrics.logger")
    return f"loggers/{path.name}:{parts[1]}"


def code_file(reference: str) -> tuple[str, str] | None:
    """The file that a reference to code names, and what to take from it. None for a module."""
    archive, _, inner = reference.partition(".zip:")
    return (f"{archive}.zip", inner) if inner else user_code.split(reference)


def _gather_code(
    reference: str, key: str, folder: Path, found: dict[str, bytes], section: Any
) -> str:
    if parts := code_file(reference):
        path = folder / Path(parts[0]).expanduser()
        return f"{keep(path.name, read_file(path, key), found)}:{parts[1]}"
    module, _, name = reference.rpartition(":")
    top = module.partition(".")[0]
    if top.isidentifier() and top != "farreach":
        searched = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        for root in (folder, *(Path(each) for each in searched if each)):
            if Path(root, top, "__init__.py").is_file():
                packed = packing.pack(Path(root, top), MAX_BYTES, _arguments(section))
                return f"{keep(f'{top}.zip', packed, found)}:{reference}"
            if (path := Path(root, f"{module}.py")).is_file():
                return f"{keep(path.name, read_file(path, key), found)}:{name}"
    return reference


def _arguments(value: Any, open_key: bool = False) -> Iterator[str]:
    """The text that a section passes to the user's code, which may name files of its package."""
    if isinstance(value, str) and open_key:
        yield value
    elif isinstance(value, dict):
        yield from _arguments(list(value.values()), open_key=True)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _arguments(item, open_key)
    elif dataclasses.is_dataclass(value):
        yield from _arguments(list(vars(value).values()))


def keep(name: str, content: bytes, found: dict[str, bytes]) -> str:
    stored = f"inputs/{name}"
    if found.get(stored, content) != content:  # another file of the same name
        stored = f"inputs/{len(found)}-{name}"
    found[stored] = content
    return stored
