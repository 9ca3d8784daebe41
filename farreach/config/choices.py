"""What the keys `method` and `task.name` name: something built in, or a class in a user's file."""

import dataclasses
import inspect
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from farreach.config import inputs, keys
from farreach.config.dataset import DatasetKeys
from farreach.core.errors import InputError
from farreach.core.user_code import Source, split
from farreach.registry import METHODS, TASKS, Entry
from farreach.tasks import Task

if TYPE_CHECKING:
    from farreach.learners.base.method import Method


@dataclass(frozen=True)
class _Choice:
    key: ClassVar[str]
    noun: ClassVar[str]
    built_in: ClassVar[Mapping[str, Entry]]

    short_name: str  # of what is built in, or of the class in `source`
    source: Source | None = None

    @classmethod
    def read(cls, given: str, folder: Path) -> Self:
        if parts := split(given):
            path = folder / Path(parts[0]).expanduser()
            content = inputs.read_file(path, f"the {cls.noun}'s file")
            return cls(parts[1], Source(str(path), content))
        if ":" in given:
            raise InputError(
                f"A {cls.noun} of your own is named as FILE.py:CLASS, unlike {given!r}."
            )
        if given not in cls.built_in:
            raise keys.unknown(cls.key, given, cls.built_in)
        return cls(given)

    @classmethod
    def stored(cls, name: str, files: Mapping[str, bytes]) -> Self:
        parts = split(name)
        return cls(parts[1], Source(parts[0], files[parts[0]])) if parts else cls(name)

    def kept(self, found: dict[str, bytes]) -> str:
        """The name as `config.yaml` has it. A user's file is added to `found`."""
        if not self.source:
            return self.short_name
        file = inputs.keep(Path(self.source.file).name, self.source.content, found)
        return f"{file}:{self.short_name}"

    def blamed(self) -> AbstractContextManager[None]:
        """Within it, an error in a user's file is bad input that names the line."""
        return self.source.blamed() if self.source else nullcontext()

    def _subclass(self, base: type, wanted: str) -> Any:
        name = self.short_name
        if not self.source:
            return self.built_in[name].load()
        found = self.source.take(name)
        if not (isinstance(found, type) and issubclass(found, base)):
            raise InputError(f"{name} must be a subclass of {wanted}.")
        if not dataclasses.is_dataclass(getattr(found, "Config", None)):
            raise InputError(f"{name}.Config must be the dataclass of its keys.")
        return found


class TaskChoice(_Choice):
    key, noun, built_in = "task.name", "task", TASKS

    def load(self) -> Any:
        wanted = "farreach.tasks.Task. For a Gymnasium environment, use the preset `gym`"
        name, found = self.short_name, self._subclass(Task, wanted)
        if inspect.isabstract(found):
            raise InputError(f"{name} must define {', '.join(sorted(found.__abstractmethods__))}.")
        taken = {"name", *dict(keys.declared(DatasetKeys))}
        if self.source and (clash := taken & {at.name for at in dataclasses.fields(found.Config)}):
            raise InputError(f"Every task has the key task.{min(clash)}. Rename that of {name}.")
        return found


class MethodChoice(_Choice):
    key, noun, built_in = "method", "method", METHODS

    def load(self) -> "type[Method[Any]]":
        from farreach.learners.base.method import Method

        found: type[Method[Any]] = self._subclass(Method, "farreach.methods.Method")
        return found

    def kin(self) -> str | None:
        """The built-in method whose entries under `by_method` hold for this one."""
        if not self.source:
            return self.short_name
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
