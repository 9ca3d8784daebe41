"""Runs' numbers as tidy rows, one value each, for CSV."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from farreach.analysis.measures.horizon import generalisation
from farreach.analysis.results.pooling import Pool, Result
from farreach.analysis.results.tables import Record, by_split, overall_success, split_means

Rows = list[dict[str, Any]]

SCALARS = ("eta", "reach", "bellman_error", "triangle_violations", "idle_error", "chance_probe")
OF_DOMAINS = ("error", "ler", "probe")
_BINNED = {
    "success": "bins",
    "last_step_success": "last_step_bins",
    "random_success": "random_bins",
}


class Key(NamedTuple):
    metric: str
    split: str | None = None
    domain: str | None = None
    distance_low: float | None = None
    distance_high: float | None = None


METRIC_COLUMNS = ("updates", "env_steps", "seconds", *Key._fields, "value")


def measures(evaluation: Record) -> dict[Key, float | None]:
    found = {key: bin["success"] for key, bin in _bins(evaluation).items()}
    for split in by_split(evaluation["bins"]):
        found[Key("overall_success", split)] = overall_success(split, evaluation)
    scalars = {**evaluation, **generalisation(evaluation)}
    found |= {Key(metric): scalars[metric] for metric in SCALARS if metric in scalars}
    if invariance := evaluation.get("invariance"):
        for part in ("ratio", "direct", "waypoints"):
            key = Key(f"invariance_{part}", None, None, invariance["low"], invariance["high"])
            found[key] = invariance[part]
    for metric in OF_DOMAINS:
        found |= {Key(metric, at): mean for at, mean in split_means(evaluation, metric).items()}
        for domain in evaluation.get("domains", ()):
            found[Key(metric, domain["split"], domain["name"])] = domain[metric]
    return found


def _bins(evaluation: Record) -> dict[Key, Record]:
    return {
        Key(metric, bin["split"], None, bin["low"], bin["high"]): bin
        for metric, field in _BINNED.items()
        for bin in evaluation.get(field, ())
    }


def _measure(key: Key, evaluation: Record) -> float | None:
    return measures(evaluation).get(key)


def _interval(bounds: Sequence[float] | None) -> dict[str, float | None]:
    low, high = bounds or (None, None)
    return {"interval_low": low, "interval_high": high}


def differing_keys(pools: Sequence[Pool], by_run: bool) -> list[str]:
    """Those that set the experiments apart; `by_run`, also those in which seeds were deployed."""
    keys = {key for pool in pools for key in pool.differences}
    if by_run:
        results = [result for pool in pools for result in pool.results]
        seen: dict[str, set[str]] = {}
        for result in results:
            for key in result.values.keys() - result.settings.keys():
                seen.setdefault(key, set()).add(repr(result.values[key]))
        keys |= {key for key, values in seen.items() if len(values) > 1} - {"seed", "name"}
    return sorted(keys)


def _whose(pool: Pool, result: Result | None = None) -> dict[str, Any]:
    names = {"experiment": pool.label, "task": pool.task, "method": pool.settings["method"]}
    return names | ({"run": result.name, "seed": result.seed} if result else {})


def _keyed(result: Result, keys: Sequence[str]) -> dict[str, Any]:
    """Numbers stay numbers, and a list is text."""
    own = {key: result.values.get(key, result.settings.get(key)) for key in keys}
    return {
        key: result.settings.get(key, value) if isinstance(value, str | list) else value
        for key, value in own.items()
    }


def summary_rows(pools: Sequence[Pool]) -> Rows:
    """Means over seeds, with their 95% intervals."""
    rows, keys = [], differing_keys(pools, by_run=False)
    for pool in pools:
        keyed = _keyed(pool.results[0], keys)
        for key in dict.fromkeys(key for one in pool.results for key in measures(one.evaluation)):
            mean = pool.mean(key.metric, partial(_measure, key))
            value = {"value": mean.value, **_interval(mean.interval)}
            seeds = {"seeds": len(mean.defined), "seeds_without_result": len(pool.left_out)}
            rows.append(_whose(pool) | key._asdict() | value | seeds | keyed)
    return rows


def run_rows(pools: Sequence[Pool]) -> Rows:
    keys = differing_keys(pools, by_run=True)
    return [
        _whose(pool, result) | row | _keyed(result, keys)
        for pool in pools
        for result in pool.results
        for row in measure_rows(result.evaluation)
    ]


def measure_rows(evaluation: Record) -> Rows:
    """A bin's success rate has its Wilson interval over episodes."""
    bins = _bins(evaluation)
    return [
        key._asdict() | {"value": value} | _interval(bins[key]["interval"] if key in bins else None)
        for key, value in measures(evaluation).items()
    ]


def surviving(metrics: Sequence[Record], kind: str) -> list[Record]:
    """Those of a kind behind the latest weights: after a restart, updates are counted again."""
    kept: list[Record] = []
    for record in reversed(metrics):
        if record["kind"] == kind and (not kept or record["updates"] < kept[-1]["updates"]):
            kept.append(record)
    return kept[::-1]


def metric_rows(metrics: Sequence[Record]) -> Rows:
    """The evaluations and the losses behind a run's learning curves."""
    rows = []
    for kind in ("evaluation", "train"):
        for record in surviving(metrics, kind):
            at = {key: record[key] for key in ("updates", "env_steps")}
            found = (
                measures(record)
                if kind == "evaluation"
                else {Key(f"loss/{name}"): value for name, value in record["losses"].items()}
            )
            rows += [
                at | key._asdict() | {"value": value, "seconds": record.get("seconds")}
                for key, value in found.items()
            ]
    return rows


def training_rows(pools: Sequence[Pool], metrics: Callable[[Result], Sequence[Record]]) -> Rows:
    keys, rows = differing_keys(pools, by_run=True), []
    for pool in pools:
        for result in pool.results:
            whose, keyed = _whose(pool, result), _keyed(result, keys)
            rows += [whose | row | keyed for row in metric_rows(metrics(result))]
    return rows
