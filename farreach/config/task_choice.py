"""What the key `task.name` names: a built-in task, or a class in a user's file."""

import dataclasses
import inspect
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from farreach.config import inputs, keys
from farreach.config.dataset import DatasetKeys
from farreach.core.errors import InputError
from farreach.core.user_code import Source, split
from farreach.registry import TASKS
from farreach.tasks import Task


@dataclass(frozen=True)
class TaskChoice:
    short_name: str  # of a built-in task, or of the class in `source`
    source: Source | None = None

    @classmethod
    def read(cls, given: str, folder: Path) -> "TaskChoice":
        if parts := split(given):
            path = folder / Path(parts[0]).expanduser()
            return cls(parts[1], Source(str(path), inputs.read_file(path, "the task's file")))
        if ":" in given:
            raise InputError(f"A task of your own is named as FILE.py:CLASS, unlike {given!r}.")
        if given not in TASKS:
            raise keys.unknown("task.name", given, TASKS)
        return cls(given)

    @classmethod
    def stored(cls, name: str, files: Mapping[str, bytes]) -> "TaskChoice":
        parts = split(name)
        return cls(parts[1], Source(parts[0], files[parts[0]])) if parts else cls(name)

    def kept(self, found: dict[str, bytes]) -> str:
        """The name as `config.yaml` has it. A user's file is added to `found`."""
        if not self.source:
            return self.short_name
        file = inputs.keep(Path(self.source.file).name, self.source.content, found)
        return f"{file}:{self.short_name}"

    def blamed(self) -> AbstractContextManager[None]:
        """Within it, an error of a user's task is bad input that names the file's line."""
        return self.source.blamed() if self.source else nullcontext()

    def load(self) -> Any:
        name = self.short_name
        if not self.source:
            return TASKS[name].load()
        found = self.source.take(name)
        if not (isinstance(found, type) and issubclass(found, Task)):
            raise InputError(
                f"{name} must be a subclass of farreach.tasks.Task. For a Gymnasium environment, "
                "use the preset `gym`."
            )
        if inspect.isabstract(found):
            raise InputError(f"{name} must define {', '.join(sorted(found.__abstractmethods__))}.")
        if not dataclasses.is_dataclass(found.Config):
            raise InputError(f"{name}.Config must be the dataclass of its keys.")
        taken = {"name", *dict(keys.declared(DatasetKeys))}
        if clash := taken & {field.name for field in dataclasses.fields(found.Config)}:
            raise InputError(f"Every task has the key task.{min(clash)}. Rename that of {name}.")
        return found
