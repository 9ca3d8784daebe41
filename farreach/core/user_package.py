"""Imports a user's package from its archive, apart from every other version of it."""

import atexit
import hashlib
import inspect
import io
import sys
import threading
import zipfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import PurePosixPath
from types import ModuleType
from typing import Any, TypeVar

from farreach.core.scratch import scratch_folder

T = TypeVar("T")

_BY_DIGEST: dict[str, "Package"] = {}
_SWAPPING = threading.RLock()


class Package:
    """A package's code knows it by its plain name, in imports and in strings such as entry points.

    So each archive keeps its own modules, and they have those names only while it is in use.
    """

    def __init__(self, archive: bytes) -> None:
        stack = ExitStack()
        atexit.register(stack.close)
        self._folder = str(stack.enter_context(scratch_folder()))
        with zipfile.ZipFile(io.BytesIO(archive)) as files:
            files.extractall(self._folder)
            paths = [PurePosixPath(name) for name in files.namelist()]
        modules = [at.with_name(at.name.split(".")[0] or "_") for at in paths if _is_code(at)]
        self.names = {".".join(at.parts) for path in modules for at in (path, *path.parents[:-1])}
        self._modules: dict[str, ModuleType] = {}
        self._path = [self._folder]  # with what its code adds to `sys.path` of its own folders
        self._in_use = False
        for path in paths:  # a file that the user's own copy has imported by its bare name
            if _file_of(sys.modules.get(path.stem)).endswith(f"/{path}"):
                self.names.add(path.stem)
                self._path.append(f"{self._folder}/{path.parent}")

    @staticmethod
    def of(archive: bytes) -> "Package":
        digest = hashlib.sha256(archive).hexdigest()
        if digest not in _BY_DIGEST:
            _BY_DIGEST[digest] = Package(archive)
        return _BY_DIGEST[digest]

    def call(self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
        """With this version in use. Every step of an environment passes through here."""
        with _SWAPPING:
            if self._in_use:
                return function(*args, **kwargs)
            others, path = self._swap(self._modules), sys.path
            sys.path = self._path + path
            known, self._in_use = len(sys.modules), True
            try:
                return function(*args, **kwargs)
            finally:
                self._in_use = False
                if len(sys.modules) != known:
                    self._adopt()
                if len(sys.path) != len(self._path) + len(path):
                    self._path = [at for at in sys.path if str(at).startswith(self._folder)]
                    path[:] = [at for at in sys.path if at not in self._path]
                sys.path = path
                self._modules = self._swap(others)

    def _adopt(self) -> None:
        """Finds those of its files that it has imported by other names, through `sys.path`."""
        for name, module in list(sys.modules.items()):
            if _file_of(module).startswith(self._folder):
                self.names.add(name)

    def _swap(self, modules: dict[str, ModuleType]) -> dict[str, ModuleType]:
        taken = {name: sys.modules.pop(name) for name in self.names if name in sys.modules}
        sys.modules.update(modules)
        return taken


def _is_code(path: PurePosixPath) -> bool:
    return path.suffix in (".py", ".so")


def _file_of(module: ModuleType | None) -> str:
    return str(inspect.getattr_static(module, "__file__", ""))  # which wakes no lazy module
