"""What a run's files say that it is, checked against its record. None of its code is run."""

import hashlib
import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from farreach.config import inputs, keys, yaml_text
from farreach.config.experiment import Experiment
from farreach.config.load import load_experiment
from farreach.config.upgrade import upgraded
from farreach.core.errors import InputError
from farreach.core.interface.reading import Interface
from farreach.registry import TASKS
from farreach.rundir import manifest, trust
from farreach.rundir.checkpoints import stored_spec
from farreach.rundir.finished import SHELF
from farreach.rundir.manifest import Code, Stretch
from farreach.rundir.run import Run

# Resuming may not change these.
FIXED = (
    *("method", "task", "seed", "agent", "init_from"),
    *("budget.steps_per_update", "budget.warmup_steps"),
)
# It may change these, and the run is then no longer one that had them from the start.
SHAPING = (
    *("budget.updates", "budget.minutes", "budget.until_success"),
    *("actors.simulations", "replay.capacity", "learners.block"),
)
BEHIND_RESULT = (*SHAPING, "evaluation")
# A run without one of these may have no such key.
OPTIONAL = ("task.kwargs", "task.dataset", "task.online", "init_from", "agent.controller_from")


def chosen(values: Mapping[str, Any], sections: Collection[str]) -> dict[str, Any]:
    """The dotted keys within these sections, in their order, as JSON keeps them."""
    found = {key: values[key] for one in sections for key in values if keys.within(key, [one])}
    return dict(json.loads(json.dumps(found)))


def identity(values: Mapping[str, Any], files: Mapping[str, bytes]) -> dict[str, Any]:
    """A file counts by its content, wherever it lies and whatever its name."""

    def digested(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: digested(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [digested(inner) for inner in value]
        if not isinstance(value, str) or (file := file_of(value, files)) is None:
            return value
        words = f"a file with SHA-256 {hashlib.sha256(files[file]).hexdigest()[:16]}"
        return words if file == value else f"{value.removeprefix(f'{file}:')} in {words}"

    fixed = chosen(values, FIXED)
    if digest := fixed.pop("task.dataset_sha256", None):
        fixed["task.dataset"] = f"a file with SHA-256 {digest[:16]}"
    return {key: digested(value) for key, value in fixed.items()}


def file_of(text: str, files: Collection[str]) -> str | None:
    """The input that `FILE` or `FILE:NAME` names."""
    return next((file for file in files if f"{text}:".startswith(f"{file}:")), None)


def code_references(values: Mapping[str, Any]) -> list[str]:
    """The values that name code, as `FILE.py:NAME`, `FILE.zip:MODULE:NAME` or `MODULE:NAME`."""
    task = TASKS.get(str(values.get("task.name")))
    fields = keys.declared(task.load().Config, "task.") if task else ()
    naming = [
        "method",
        "metrics.logger",
        *(key for key, field in fields if "code" in field.metadata),
    ]
    # The keys of a user's task or method cannot be known without running it.
    files = (key for key, at in values.items() if re.search(r"\.(py|zip):.", str(at)))
    naming += [key for key in files if keys.within(key, ["agent"] if task else ["agent", "task"])]
    return [text for key in naming if ":" in (text := str(values.get(key)))]


def as_trained(experiment: Experiment, run: Path) -> Experiment:
    """With what the run's weights and its log take for granted, whatever is measured today."""
    if spec := stored_spec(run):
        return replace(experiment, interface=spec.interface, fails=spec.fails)
    planned = Interface.from_json(manifest.read(run).get("interface", {}))
    return replace(experiment, interface=planned)


@dataclass(frozen=True)
class Stored:
    run: Run

    @cached_property
    def manifest(self) -> dict[str, Any]:
        return manifest.read(self.run.path)

    @cached_property
    def values(self) -> dict[str, Any]:
        """By dotted key, in today's format."""
        values = dict(self._written)
        old = values.pop("format", None) == 1
        return upgraded(values, stored_spec(self.run.path)) if old else values

    @cached_property
    def files(self) -> dict[str, bytes]:
        """The inputs that the config names."""
        there = {f"inputs/{path.name}": path for path in self.run.path.glob("inputs/*")}
        named = {file_of(text, there) for text in _texts(self._written)}
        return {at: inputs.read_file(there[at], "the input") for at in sorted(there) if at in named}

    @cached_property
    def history(self) -> list[Stretch]:
        if "history" in self.manifest:
            return [Stretch(**each) for each in self.manifest["history"]]
        # All that 0.1.0 kept of an earlier budget is the name of the result that it ended in.
        shelf = (path.name for path in self.run.path.glob(f"{SHELF}/*-evaluation.json"))
        ends = {int(found[1]) for name in shelf if (found := re.match(r"(\d+)-", name))}
        now = chosen(self.values, SHAPING)
        budgets = sorted(ends | {now.get("budget.updates", 0)})
        return [
            Stretch(start, now | {"budget.updates": budget}, None)
            for start, budget in zip([0, *budgets], budgets, strict=False)
        ]

    @property
    def earlier(self) -> dict[str, str]:
        """Each key that had other values for a part of training, with those in words."""
        spans: dict[str, dict[Any, int]] = {}
        for stretch, following in zip(self.history, self.history[1:], strict=False):
            for key, value in stretch.keys.items():
                if following.start and value != self.history[-1].keys.get(key):
                    spans.setdefault(key, {})[value] = following.start
        return {
            key: ", ".join(f"{value} until update {end}" for value, end in ends.items())
            for key, ends in spans.items()
        }

    @property
    def codes(self) -> list[Code]:
        """The versions that are known to have trained it, in their order."""
        known = [stretch.code for stretch in self.history if stretch.code]
        return [code for place, code in enumerate(known) if code not in known[:place]]

    @property
    def undigested(self) -> bool:
        """Whether any of its training was by code that is not known."""
        return any(stretch.code is None for stretch in self.history)

    @property
    def result_keys(self) -> dict[str, Any]:
        """With which a finished run was trained last and evaluated."""
        recorded: dict[str, Any] = self.manifest.get("result", {}).get("keys", {})
        return chosen(self.values, BEHIND_RESULT) | recorded

    def verified(self, with_result: bool = True) -> "Stored":
        """Refuses a config or an input that is not the one that the run recorded."""
        recorded, now = dict(self.manifest.get("identity", {})), identity(self._written, self.files)
        if self.manifest.get("config_format", 1) != self._written.get("format"):
            recorded = {key: at for key, at in recorded.items() if not key.startswith("agent.")}
        if recorded:
            recorded = {key: None for key in now if keys.within(key, OPTIONAL)} | recorded
        if with_result and (result := self.run.evaluation):
            recorded |= self.result_keys | {"seed": result["seed"]}
            now |= chosen(self.values, BEHIND_RESULT)
        for key, before in recorded.items():
            if now.get(key) != before:
                raise InputError(
                    f"{self.run.path} now has another {key}: it was trained with {before!r}, and "
                    f"this is {now.get(key)!r}. Restore its config.yaml and its inputs/. To try "
                    "other keys or files, give them to `farreach eval` or `farreach train`."
                )
        return self

    def experiment(
        self, overrides: Mapping[str, Any] | None = None, trust_code: bool = False
    ) -> Experiment:
        """This does run its code, if that is trusted."""
        given = keys.flatten(overrides or {})
        named = str(given.get("task.name", ""))  # a file that is named here is the caller's own
        task = {"task.name": named if named in TASKS else None} if named else {}
        run = self.run.path
        for reference in code_references(self._written | task):
            if parts := inputs.code_file(reference):
                file = run / Path(parts[0]).expanduser()
                trust.require(run, file, inputs.read_file(file, "the run's code"), trust_code)
                continue
            module = reference.rpartition(":")[0]
            for beside in (run / module.partition(".")[0], run / f"{module}.py"):
                if module and beside.exists():  # and so is taken before an installed one
                    trust.require(run, beside, None, trust_code)
        experiment = load_experiment(self.run.config_path, overrides)
        return as_trained(experiment, run)

    @cached_property
    def _written(self) -> dict[str, Any]:
        path = self.run.config_path
        document = yaml_text.parse(inputs.read_file(path, "the config"), str(path))
        values = keys.flatten(document) if isinstance(document, dict) else {}
        if not {"method", "task.name"} <= values.keys():
            raise InputError(f"{path} is damaged: it names no method or no task.")
        if layered := document.keys() & {"preset", "by_method"}:
            raise InputError(f"{path} has the key {min(layered)}, which no run writes. Remove it.")
        return values


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
