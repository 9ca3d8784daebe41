"""Declares config keys on plain dataclasses, so that workers need no validation library.

A section is a frozen dataclass beside the code that it configures. Rules that join several keys go
in its `__post_init__`, which raises `ValueError`.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import field
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


def from_json(section: Callable[..., T], values: Mapping[str, Any]) -> T:
    """A flat dataclass that `asdict` and JSON have stored, with its tuples back."""
    return section(**{key: tuple(at) if isinstance(at, list) else at for key, at in values.items()})


def option(default: T, description: str, **bounds: float | str) -> T:
    """A key with its documentation and its pydantic bounds (`ge`, `gt`, `le`, `lt`, `pattern`).

    `in_weights=True` marks a key that ends up in the weights, so that `init_from` fixes it.
    `own_class=True` marks a key of a method that may be `FILE.py:CLASS`.
    `for_gait=True` marks a key of a task that only a gait reads, which is refused without one.
    """
    return field(default=default, metadata={"description": description, **bounds})


def code_option(description: str) -> str | None:
    """A key of the form `MODULE:NAME` or `FILE.py:NAME`.

    The user's own code travels as a `file_option`'s file does, and the key becomes
    `inputs/FILE.py:NAME`, or for a package `inputs/PACKAGE.zip:MODULE:NAME`.
    """
    return field(default=None, metadata={"description": description, "code": True})


def mapping_option(description: str) -> dict[str, Any]:
    """A key that holds any keys of the user's choice, as keyword arguments do."""
    return field(default_factory=dict, metadata={"description": description, "open": True})


def file_option(
    default: T,
    description: str,
    built_in: Collection[str] = (),
    pack: Callable[[Path], tuple[str, bytes]] | None = None,
) -> T:
    """A key that names a user's file, unless its value is one of `built_in`.

    The file is read once, on the driver. The key is then rewritten to `inputs/NAME`, under which
    workers find the bytes in `Experiment.inputs` and the run directory keeps a copy. `pack` gives
    the name and the bytes of a file that must take others along.
    """
    metadata: dict[str, Any] = {"description": description, "file": tuple(built_in), "pack": pack}
    return field(default=default, metadata=metadata)
