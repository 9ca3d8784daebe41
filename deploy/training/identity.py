"""The keys that make a run what it is, and that resuming therefore may not change."""

from collections.abc import Mapping
from typing import Any

from farreach.config import stored
from farreach.config.experiment import Experiment
from farreach.config.keys import flatten, within
from farreach.config.upgrade import upgraded
from farreach.core.errors import InputError


def identity(experiment: Experiment) -> dict[str, Any]:
    return stored.identity(flatten(experiment.document()), experiment.inputs)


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
    added = {key: None for key in now if within(key, stored.OPTIONAL)}
    for key, before in (added | dict(recorded)).items():
        if now.get(key) != before:
            raise InputError(
                f"Cannot resume with another {key}: the run has {before!r}, and this is "
                f"{now.get(key)!r}. Restore it, or train anew with another --out."
            )


def ended_by(result: Mapping[str, Any]) -> str:
    """The key that a finished run came up against."""
    return str(result["stopped"]["key"]) if "stopped" in result else "budget.updates"


def require_same_result(run: stored.Stored, experiment: Experiment) -> None:
    """A finished run that gets no more updates keeps its result, so no key can change that."""
    had, now = run.result_keys, stored.chosen(flatten(experiment.document()), stored.BEHIND_RESULT)
    for key in (key for key in now if had.get(key, now[key]) != now[key]):
        remedy = f"Restore it, or raise {ended_by(run.run.evaluation or {})} to train further."
        if within(key, ["evaluation"]):
            remedy = f"To score its weights that way, run `farreach eval DIR {key}={now[key]}`."
        raise InputError(
            f"{run.run.path} is finished, with {key}={had[key]}, so {now[key]} would have no "
            f"effect. {remedy}"
        )
