"""Sorts runs into those that are seeds of one experiment, and names what sets the rest apart."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

from farreach.analysis.results.seeds import SeedMean
from farreach.analysis.results.tables import Record

ABSENT = "(absent)"
NAMED_KEYS = 2


@dataclass(frozen=True)
class Result:
    name: str
    seed: int
    settings: Mapping[str, str]  # by dotted key: all that makes it this experiment and no other
    evaluation: Record
    values: Mapping[str, Any] = field(default_factory=dict)  # of every key, in its own type
    progress: Sequence[Record] = ()  # the evaluations through training


@dataclass(frozen=True)
class Failure:
    """A run without a result. One that never began has no config, so no seed and no settings."""

    name: str
    why: str
    seed: int | None = None
    settings: Mapping[str, str] | None = None


@dataclass(frozen=True)
class Pool:
    """Results with the same settings."""

    results: Sequence[Result]
    method: str  # for a user's own, its class, unless another file has one of that name
    differences: Mapping[str, str]  # the settings that tell it from the other pools
    place: int  # among them, which fixes its colour
    failures: Sequence[Failure] = ()  # runs with these settings and no result
    title: str | None = None  # that the user gave it

    @property
    def settings(self) -> Mapping[str, str]:
        return self.results[0].settings

    @property
    def task(self) -> str:
        return self.settings["task.name"]

    @property
    def seeds(self) -> list[int]:
        return sorted({result.seed for result in self.results})

    @property
    def name(self) -> str:
        """With a number if the method alone does not say which pool it is."""
        numbered = f"{self.place + 1}. {self.method}" if self.differences else self.method
        return self.title or numbered

    @property
    def label(self) -> str:
        """The name, and as many of the differences as a legend can take."""
        keys = [f"{key}={value}" for key, value in self.differences.items()]
        if len(keys) > NAMED_KEYS + 1:
            keys[NAMED_KEYS:] = [f"and {len(keys) - NAMED_KEYS} more"]
        return self.title or ", ".join([self.name, *keys])

    @property
    def example(self) -> Record:
        """One evaluation, for what all share: the unit, the bins' edges and the baselines."""
        return self.results[0].evaluation

    @property
    def left_out(self) -> list[int]:
        """The seeds that have no result."""
        return sorted({one.seed for one in self.failures if one.seed is not None} - {*self.seeds})

    def mean(self, metric: str, measure: Callable[[Record], float | None]) -> SeedMean:
        """Runs that repeat a seed count once, together."""

        def of(seed: int) -> float | None:
            values = [measure(one.evaluation) for one in self.results if one.seed == seed]
            defined = [value for value in values if value is not None]
            return fmean(defined) if defined == values else None

        return SeedMean(metric, {seed: of(seed) for seed in self.seeds})


def pools(results: Sequence[Result]) -> list[Pool]:
    """In the order in which each first appears."""
    groups: dict[frozenset[tuple[str, str]], list[Result]] = {}
    for result in results:
        groups.setdefault(frozenset(result.settings.items()), []).append(result)
    everyone = [group[0].settings for group in groups.values()]
    short = {own["method"]: own["method"].rpartition(":")[2] for own in everyone}
    uses = Counter(short.values())
    names = {method: name if uses[name] == 1 else method for method, name in short.items()}
    return [
        Pool(group, names[own["method"]], _differences(own, everyone), place)
        for place, (group, own) in enumerate(zip(groups.values(), everyone, strict=True))
    ]


def pools_by_task(results: Sequence[Result], failures: Sequence[Failure] = ()) -> list[Pool]:
    """Another task's keys are not named as differences."""
    tasks: dict[str, list[Result]] = {}
    for result in results:
        tasks.setdefault(result.settings["task.name"], []).append(result)
    return [
        replace(pool, failures=[one for one in failures if one.settings == pool.settings])
        for alike in tasks.values()
        for pool in pools(alike)
    ]


def _differences(own: Mapping[str, str], everyone: Sequence[Mapping[str, str]]) -> dict[str, str]:
    code = {other["method"].rpartition(":")[0] for other in everyone}

    def sets_apart(key: str, other: Mapping[str, str]) -> bool:
        # Each method has its own keys and, if it is a user's, its own file.
        if (key.startswith("agent.") or key in code) and own["method"] != other["method"]:
            return key in own and key in other and own[key] != other[key]
        return own.get(key) != other.get(key)

    def rank(key: str) -> tuple[bool, bool, str]:
        """First what tells it from the same method's other pools, then the task and the budget."""
        kin = (other for other in everyone if other["method"] == own["method"])
        minor = not key.startswith(("task.", "inputs/", "budget.updates"))
        return not any(sets_apart(key, other) for other in kin), minor, key

    keys = sorted({key for other in everyone for key in other}, key=rank)
    return {
        key: own.get(key, ABSENT)
        for key in keys
        if key != "method" and any(sets_apart(key, other) for other in everyone)
    }
