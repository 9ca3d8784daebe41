"""Sorts runs into those that are seeds of one experiment, and names what sets the rest apart."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from farreach.analysis.measures.intervals import bootstrap
from farreach.analysis.results.tables import Record

ABSENT = "(absent)"
NAMED_KEYS = 2


@dataclass(frozen=True)
class Result:
    name: str
    seed: int
    settings: Mapping[str, str]  # by dotted key: all that makes it this experiment and no other
    evaluation: Record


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

    @property
    def settings(self) -> Mapping[str, str]:
        return self.results[0].settings

    @property
    def seeds(self) -> list[int]:
        return sorted({result.seed for result in self.results})

    @property
    def name(self) -> str:
        """With a number if the method alone does not say which pool it is."""
        return f"{self.place + 1}. {self.method}" if self.differences else self.method

    @property
    def label(self) -> str:
        """The name, and as many of the differences as a legend can take."""
        keys = [f"{key}={value}" for key, value in self.differences.items()]
        if len(keys) > NAMED_KEYS + 1:
            keys[NAMED_KEYS:] = [f"and {len(keys) - NAMED_KEYS} more"]
        return ", ".join([self.name, *keys])

    @property
    def example(self) -> Record:
        """One evaluation, for what all share: the unit, the bins' edges and the baselines."""
        return self.results[0].evaluation

    def estimate(
        self, measure: Callable[[Record], float | None]
    ) -> tuple[float | None, list[float] | None]:
        """The mean over seeds and its interval. Runs that repeat a seed count once, together."""
        by_seed: dict[int, list[float]] = {}
        for result in self.results:
            if (value := measure(result.evaluation)) is not None:
                by_seed.setdefault(result.seed, []).append(value)
        values = [fmean(by_seed[seed]) for seed in sorted(by_seed)]
        return fmean(values) if values else None, bootstrap(values)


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


def pools_by_task(results: Sequence[Result]) -> list[Pool]:
    """Another task's keys are not named as differences."""
    tasks: dict[str, list[Result]] = {}
    for result in results:
        tasks.setdefault(result.settings["task.name"], []).append(result)
    return [pool for alike in tasks.values() for pool in pools(alike)]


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
