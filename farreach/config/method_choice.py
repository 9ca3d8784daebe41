"""What the key `method` names: a built-in method, or a class in a user's file."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from farreach.config import inputs, keys
from farreach.core.errors import InputError
from farreach.core.user_code import Source, split
from farreach.registry import METHODS

if TYPE_CHECKING:
    from farreach.learners.base.method import Method


@dataclass(frozen=True)
class MethodChoice:
    short_name: str  # of a built-in method, or of the class in `source`
    source: Source | None = None

    @classmethod
    def read(cls, given: str, folder: Path) -> "MethodChoice":
        if parts := split(given):
            path = folder / Path(parts[0]).expanduser()
            return cls(parts[1], Source(str(path), inputs.read_file(path, "the method's file")))
        if ":" in given:
            raise InputError(f"A method of your own is named as FILE.py:CLASS, unlike {given!r}.")
        if given not in METHODS:
            raise keys.unknown("method", given, METHODS)
        return cls(given)

    @classmethod
    def stored(cls, name: str, files: Mapping[str, bytes]) -> "MethodChoice":
        parts = split(name)
        return cls(parts[1], Source(parts[0], files[parts[0]])) if parts else cls(name)

    @property
    def files(self) -> dict[str, bytes]:
        return {f"inputs/{Path(self.source.file).name}": self.source.content} if self.source else {}

    @property
    def name(self) -> str:
        """As `config.yaml` has it."""
        return ":".join([*self.files, self.short_name])

    def load(self) -> "type[Method[Any]]":
        from farreach.learners.base.method import Method

        name = self.short_name
        found = self.source.take(name) if self.source else METHODS[name].load()
        if not (isinstance(found, type) and issubclass(found, Method)):
            raise InputError(f"{name} must be a subclass of farreach.methods.Method.")
        if not dataclasses.is_dataclass(getattr(found, "Config", None)):
            raise InputError(f"{name}.Config must be the dataclass of its keys.")
        return found

    def kin(self) -> str | None:
        """The built-in method whose entries under `by_method` hold for this one."""
        if not self.source:
            return self.name
        own = self.load()
        built_in = {name: entry.load() for name, entry in METHODS.items()}
        for config in own.Config.__mro__:
            if names := [name for name, each in built_in.items() if each.Config is config]:
                parents = (name for base in own.__mro__ for name in names if built_in[name] is base)
                return next(parents, names[0])
        return None

    def same_as(self, other: "MethodChoice") -> bool:
        """A file counts by its content."""
        own, others = (each.source and each.source.content for each in (self, other))
        return self.short_name == other.short_name and own == others

    def takes_keys_of(self, other: "MethodChoice") -> bool:
        own, others = self.load().Config, other.load().Config
        return issubclass(own, others) if self.source else own is others
