"""Lays a preset, a file and overrides over one another, and validates the result."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from farreach.config import inputs, keys, yaml_text
from farreach.config.choices import MethodChoice, TaskChoice
from farreach.config.dataset import DatasetKeys, named_dataset
from farreach.config.experiment import FORMAT, Experiment
from farreach.config.origin import GAIT_KEY, pack_weights
from farreach.config.schema import Config
from farreach.config.upgrade import upgraded
from farreach.core.errors import InputError, has_url_with_secret
from farreach.core.redis_url import without_passwords
from farreach.core.storage.bucket import is_url
from farreach.core.user_code import split
from farreach.registry import METHODS, PRESETS
from farreach.rundir.checkpoints import stored_spec
from farreach.rundir.run import Run


@dataclass(frozen=True)
class _Layer:
    values: dict[str, Any]  # by dotted key
    folder: Path  # that its relative file names start from
    by_method: Mapping[str, Mapping[str, Any]]  # values that hold for one method alone
    format: int | None = None  # of a stored config, which sets every key
    preset: bool = False

    def __post_init__(self) -> None:
        for key, value in self.values.items():
            # It would be written down. Keyword arguments are for the user's code to judge.
            elsewhere = not keys.within(key, ["replay.redis_url", "task.kwargs"])
            if elsewhere and isinstance(value, str) and has_url_with_secret(value):
                raise InputError(f"{key} is a URL with a secret. Only replay.redis_url takes one.")

    @cached_property
    def method(self) -> MethodChoice | None:
        named = "method" in self.values
        return MethodChoice.read(str(self.values["method"]), self.folder) if named else None


def parse_overrides(arguments: Iterable[str]) -> dict[str, Any]:
    """`KEY=VALUE` words from a command line. A list or mapping is YAML; the rest is as typed."""
    overrides = {}
    for argument in arguments:
        key, equals, text = argument.partition("=")
        if not equals or not key or "://" in key:
            shown = "a URL" if "://" in argument else repr(argument)
            raise InputError(f"Expected KEY=VALUE, such as seed=1, but got {shown}.")
        # No declared type says what a keyword argument's text stands for.
        if text.startswith(("[", "{")) or text in ("", "null", "~") or ".kwargs." in key:
            overrides[key] = yaml_text.parse(text, f"The value of {key}")
        else:
            overrides[key] = text
    return overrides


def load_experiment(
    source: str | PathLike[str], overrides: Mapping[str, Any] | None = None
) -> Experiment:
    """The experiment that a preset's name or a YAML file describes. Raises `InputError`."""
    layers = [*_layers(source), _Layer(keys.flatten(overrides or {}), Path(), {})]
    method = next((at.method for at in reversed(layers) if at.method), MethodChoice(Config.method))
    task = _task(layers)
    values, folders, typed = _merged(layers, method)
    given = _agent_keys(values)
    del values["task.name"]
    data = {key: values.pop(f"task.{key}", at.default) for key, at in keys.declared(DatasetKeys)}
    found: dict[str, bytes] = {}
    config = _validate(values | {"method": method.kept(found)}, task, method)
    config = replace(config, task_name=task.kept(found))
    yaml_text.require_storable(config)
    without_passwords(config.replay.redis_url)  # refuses a malformed one

    def folder_of(key: str) -> Path:
        return next((at for given, at in folders.items() if keys.within(key, [given])), Path())

    config = replace(config, task=inputs.gather(config.task, "task", folder_of, found))
    config = replace(config, agent=inputs.gather_classes(config.agent, folder_of, found))
    if config.metrics.logger:
        logger = inputs.gather_logger(config.metrics.logger, folder_of("metrics.logger"), found)
        config = replace(config, metrics=replace(config.metrics, logger=logger))
    if config.init_from:
        origin = _run_at(config.init_from, folder_of("init_from"))
        config = replace(config, init_from=inputs.keep(*pack_weights(origin, "init_from"), found))
    if run := getattr(config.agent, "controller_from", None):
        packed = pack_weights(_run_at(run, folder_of(GAIT_KEY)), GAIT_KEY)
        agent = replace(config.agent, controller_from=inputs.keep(*packed, found))
        config = replace(config, agent=agent)
    dataset = named_dataset(keys.validate(DatasetKeys, data, "task."), folder_of("task.dataset"))
    return Experiment(config, found, dataset, given, typed)


def _run_at(place: str, folder: Path) -> Path:
    return Run(Path(place)).path if is_url(place) else folder / Path(place).expanduser()


def _layers(source: str | PathLike[str]) -> list[_Layer]:
    if isinstance(source, str) and source in PRESETS:
        path = PRESETS[source]
    elif not isinstance(source, str) or Path(source).suffix or Path(source).exists():
        path = Path(source).expanduser()
    else:
        raise keys.unknown("preset", source, PRESETS)
    document = yaml_text.parse(inputs.read_file(path, "the config"), str(path))
    if not isinstance(document, dict):
        raise InputError(f"{path} must hold keys and values, such as `preset: point-maze`.")
    if (version := document.pop("format", None)) not in (None, *range(1, FORMAT + 1)):
        raise InputError(f"{path} has format {version!r}, not {FORMAT}. Upgrade farreach.")
    preset, by_method = document.pop("preset", None), document.pop("by_method", None) or {}
    if preset is not None and str(preset) not in PRESETS:
        raise keys.unknown("preset", preset, PRESETS)
    if not isinstance(by_method, dict) or not all(isinstance(v, dict) for v in by_method.values()):
        raise InputError(f"{path}: by_method must map each method's name to its keys and values.")
    for name in by_method.keys() - METHODS.keys():
        if not split(str(name)):
            raise keys.unknown("method", name, METHODS)
        MethodChoice.read(name, path.parent).load()
    below = [] if preset is None else _layers(preset)
    values, version = keys.flatten(document), None if preset else version
    if version == 1:
        values = upgraded(values, stored_spec(path.parent))
    return [*below, _Layer(values, path.parent, by_method, version, path in PRESETS.values())]


def _merged(
    layers: list[_Layer], method: MethodChoice
) -> tuple[dict[str, Any], dict[str, Path], frozenset[str]]:
    """Each key's last value, the folder of the layer that gave it, and the user's `agent.` keys."""
    values: dict[str, Any] = {}
    typed: frozenset[str] = frozenset()
    folders: dict[str, Path] = {}
    kin, meant = method.kin(), method
    for layer in layers:
        # What a layer says of its own method means nothing to a method with other keys.
        meant = layer.method or meant
        alike = method.takes_keys_of(meant)
        given = {k: v for k, v in layer.values.items() if alike or not k.startswith("agent.")}
        given |= keys.flatten(layer.by_method.get(kin or "", {}))
        for name in layer.by_method.keys() - METHODS.keys():
            if method.same_as(MethodChoice.read(name, layer.folder)):
                given |= keys.flatten(layer.by_method[name])
        # A preset serves many methods, and format 1 kept whatever idle values its preset had.
        inherited = (
            layer.preset or layer.format == 1 or (layer.format and not method.same_as(meant))
        )
        named = {f"agent.{key}" for key in _agent_keys(given)}
        typed = typed - named if inherited else typed | named
        named = {key for key in given if key.startswith("task.")}  # a run keeps them all
        typed = typed - named if layer.preset or layer.format else typed | named
        if "task.dataset" in given:  # an earlier digest was of another file
            values.pop("task.dataset_sha256", None)
        values |= given
        folders |= dict.fromkeys(given, layer.folder)
    return values, folders, typed


def _agent_keys(values: Mapping[str, Any]) -> frozenset[str]:
    return frozenset(key.split(".")[1] for key in values if key.startswith("agent."))


def _task(layers: list[_Layer]) -> TaskChoice:
    layer = next((at for at in reversed(layers) if "task.name" in at.values), None)
    if layer is None or layer.values["task.name"] is None:
        raise InputError(
            "The config has no task.name. Set it, or start from a preset with `preset: point-maze`."
        )
    return TaskChoice.read(str(layer.values["task.name"]), layer.folder)


def _validate(values: dict[str, Any], task: TaskChoice, method: MethodChoice) -> Config:
    if "preset" in values:
        raise InputError("preset is no override. Give it first, as in `farreach train grid`.")
    if values.get("actors.count", "auto") is None:
        del values["actors.count"]
    task_config, agent_config = task.load().Config, method.load().Config
    known = {
        key: field
        for section, prefix in ((Config, ""), (task_config, "task."), (agent_config, "agent."))
        for key, field in keys.declared(section, prefix)
    }
    for key in values.keys() & known.keys():
        if outer := next((other for other in known if key.startswith(f"{other}.")), None):
            raise InputError(f"{key} belongs in an item of the list {outer}. Give the whole list.")
        values[key] = keys.as_declared(key, values[key], known[key])
    free = tuple(f"{key}." for key, field in known.items() if "open" in field.metadata)
    for key in sorted(key for key in values.keys() - known.keys() if not key.startswith(free)):
        inside = sorted(other for other in known if other.startswith(f"{key}."))
        if not inside:
            others = ("task.name", "task.dataset", "task.online", "preset")
            raise keys.unknown("key", key, [*known, *others])
        if values.pop(key) is not None:  # a heading with nothing under it is harmless
            raise InputError(f"{key} is a section. Set one of its keys, such as {inside[0]}.")
    # Such as `task.kwargs:` with nothing under it.
    document = keys.nest({k: v for k, v in values.items() if v is not None or f"{k}." not in free})
    sections = {
        "task_name": task.short_name,
        "task": keys.validate(task_config, document.get("task", {}), "task."),
        "agent": keys.validate(agent_config, document.get("agent", {}), "agent."),
    }
    config: Config = keys.validate(Config, document | sections)
    return config
