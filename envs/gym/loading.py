"""Makes a Gymnasium environment, and says whose error it is when that fails."""

import importlib
import importlib.util
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from dataclasses import replace
from functools import cache, partial
from importlib import metadata
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from farreach.core.errors import InputError
from farreach.core.task import Array
from farreach.core.user_code import Source
from farreach.envs.gym import old_api, robotics
from farreach.envs.gym.drawing import separate_viewers
from farreach.envs.gym.own_package import OwnPackage, own_package, registering
from farreach.envs.rendering.context import lend_backend

Env = gymnasium.Env[Any, Any]
Distance = Callable[[Array, Array], float]
_CALLERS = {"farreach", "gymnasium", *sys.stdlib_module_names}
_distributions = cache(metadata.packages_distributions)  # reads every installed package's files
_OWN_FILES = (
    "Install what is missing, unless it is yours. Your code must lie beside the config or on "
    "PYTHONPATH, and be a package, with an __init__.py, if it needs more files than one. "
    "A file of a package is sent if its code names it, git does not ignore it, and its name is not "
    "that of a secret."
)


def maker(gym_id: str, inputs: Mapping[str, bytes]) -> Callable[[Mapping[str, Any]], Env]:
    """A function of keyword arguments."""
    module, _, name = gym_id.rpartition(":")
    lend_backend()  # before any of its code runs: a library may choose how to draw when imported
    package, module = _package_of(module, inputs)

    def find() -> EnvSpec:
        if module in inputs:
            with registering(name):
                source = _source(module, inputs)
            return _own_spec(source, name)
        if module:
            with registering(name) if package else nullcontext():
                importlib.import_module(module)
        elif name not in gymnasium.registry and importlib.util.find_spec(robotics.PACKAGE):
            importlib.import_module(robotics.PACKAGE)
        return _spec(name, module_given=bool(module))

    with blamed(name, "failed to load"):
        spec = package.call(find) if package else find()

    def make(kwargs: Mapping[str, Any]) -> Env:
        with blamed(name, "failed to load"):
            robotics.mend_joint_types()
            modern = old_api.modernised(spec)
            build = partial(gymnasium.make, modern, disable_env_checker=True, **deepcopy(kwargs))
            env = package.environment(package.call(build)) if package else build()
        separate_viewers()
        return env

    return make


def distance_function(reference: str, inputs: Mapping[str, bytes]) -> Distance:
    module, _, name = reference.rpartition(":")
    package, module = _package_of(module, inputs)
    with blamed("task.distance", "failed to load"):
        if module in inputs:
            found: Distance | None = _source(module, inputs).take(name)
        elif package:
            found = package.call(lambda: getattr(importlib.import_module(module), name))
        else:
            found = getattr(importlib.import_module(module), name) if module else None
    if not callable(found):
        raise InputError(f"task.distance: {reference} is no function. Give MODULE:FUNCTION.")
    return package.function(found) if package else found


def _package_of(module: str, inputs: Mapping[str, bytes]) -> tuple[OwnPackage | None, str]:
    """The two parts of `inputs/PACKAGE.zip:MODULE`."""
    archive, _, name = module.rpartition(":")
    if module in inputs or archive not in inputs:
        return None, module
    with blamed(archive, "failed to load"):
        return own_package(inputs[archive]), name


def _source(file: str, inputs: Mapping[str, bytes]) -> Source:
    """Runs the file, unless it has run."""
    source = Source(file.removeprefix("inputs/"), inputs[file])
    try:
        source.module()
    except InputError as error:
        if _lacks_a_file(error.__cause__):
            raise InputError(f"{error}. {_OWN_FILES}") from error
        raise
    return source


@cache  # a file runs once, and another may since have registered the same id
def _own_spec(source: Source, name: str) -> EnvSpec:
    spec = _spec(name, module_given=True)
    module, _, creator = str(spec.entry_point).partition(":")
    # The file runs under another name than the one by which it knows itself.
    return (
        replace(spec, entry_point=source.take(creator)) if f"{module}.py" == source.file else spec
    )


def _spec(name: str, module_given: bool) -> EnvSpec:
    try:
        return gymnasium.spec(name)
    except gymnasium.error.Error as error:
        if spec := old_api.registered(name):
            return spec
        said = f"{error}" if str(error).endswith((".", "?")) else f"{error}."
        remedy = (
            "After the colon, give the whole id that the code passes to `gymnasium.register`, "
            "such as MyEnv-v0."
            if module_given
            else "Give the id with the module that registers it, as MODULE:ID. For "
            "Gymnasium-Robotics' environments, `pip install gymnasium-robotics`."
        )
        raise InputError(f"task.gym_id: {said} {remedy}") from None


@contextmanager
def blamed(name: str, failure: str) -> Iterator[None]:
    """Turns an error in other people's code into a message that names the code."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        said = traceback.format_exception_only(error)[-1].strip().rstrip(".")
        raise InputError(f"{name} {failure}, with {said}. {_origin(error)}") from error


def _lacks_a_file(error: BaseException | None) -> bool:
    """A single file is run from its bytes, so it has neither its neighbours nor a `__file__`."""
    unplaced = isinstance(error, NameError) and error.name == "__file__"
    return unplaced or isinstance(error, ModuleNotFoundError | FileNotFoundError)


def _origin(error: BaseException) -> str:
    """The first package that Gymnasium called into, at the last line that it ran; and a remedy."""
    remedy = _OWN_FILES if _lacks_a_file(error) else None
    steps = traceback.walk_tb(error.__traceback__)
    packages = [str(frame.f_globals.get("__name__")).partition(".")[0] for frame, _ in steps]
    owner = next((package for package in packages if package not in _CALLERS), None)
    if owner is None:
        return remedy or "Check the name, task.kwargs, and what the code returns."
    lines = zip(packages, traceback.extract_tb(error.__traceback__), strict=True)
    line = [line for package, line in lines if package == owner][-1]
    installed = _distributions().get(owner)
    whose = f"{installed[0]} {metadata.version(installed[0])}" if installed else "your own code"
    remedy = remedy or (
        "Check task.kwargs, and that this code supports Gymnasium "
        f"{metadata.version('gymnasium')} and MuJoCo {metadata.version('mujoco')}."
    )
    return (
        f"The error comes from {whose}, not from farreach: {line.filename}, line {line.lineno}, "
        f"`{line.line}`. {remedy}"
    )
