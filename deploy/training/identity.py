"""The keys that make a run what it is, and that resuming therefore may not change."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from farreach.config.experiment import Experiment
from farreach.config.keys import flatten
from farreach.config.upgrade import upgraded
from farreach.core.errors import InputError

_FIXED = ("method", "task.", "seed", "agent.", "budget.steps_per_update", "budget.warmup_steps")


def identity(experiment: Experiment) -> dict[str, Any]:
    """A file counts by its content, wherever it lies and whatever its name."""

    def digested(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: digested(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [digested(inner) for inner in value]
        if isinstance(value, str) and value in experiment.inputs:
            return (
                f"a file with SHA-256 {hashlib.sha256(experiment.inputs[value]).hexdigest()[:16]}"
            )
        file, _, name = value.partition(":") if isinstance(value, str) else ("", "", "")
        return f"{name} in {digested(file)}" if file in experiment.inputs else value

    keys = flatten(json.loads(json.dumps(experiment.document())))
    if digest := keys.pop("task.dataset_sha256", None):
        keys["task.dataset"] = f"a file with SHA-256 {digest[:16]}"
    for file in experiment.choice.files:
        keys["method"] = f"{experiment.choice.short_name} in {digested(file)}"
    return {key: digested(keys[key]) for fixed in _FIXED for key in keys if key.startswith(fixed)}


def require_same(manifest: Mapping[str, Any], experiment: Experiment) -> None:
    """`manifest` is the run's `run.json`, and the experiment is settled."""
    now, recorded, facts = identity(experiment), manifest["identity"], experiment.facts
    assert facts is not None
    # Of another task or method, the keys that tell so come first and need no upgrade.
    alike = all(now.get(key) == at for key, at in recorded.items() if not key.startswith("agent."))
    if alike and manifest.get("config_format", 1) == 1:
        idle = experiment.method.idle_keys(experiment.config.agent, facts)
        recorded = {key: at for key, at in upgraded(recorded, facts.spec).items() if key in now}
        recorded |= {f"agent.{key}": now[f"agent.{key}"] for key in idle}
    elif not alike:
        recorded = {key: at for key, at in recorded.items() if not key.startswith("agent.")}
    added = {key: None for key in now if key.startswith(("task.kwargs.", "task.dataset"))}
    for key, before in (added | dict(recorded)).items():
        if now.get(key) != before:
            raise InputError(
                f"Cannot resume with another {key}: the run has {before!r}, and this is "
                f"{now.get(key)!r}. Restore it, or train anew with another --out."
            )
