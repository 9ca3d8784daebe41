"""Runs' numbers as tidy rows, one value each, for CSV."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from farreach.analysis.measures.horizon import generalisation
from farreach.analysis.results.pooling import Pool, Result
from farreach.analysis.results.tables import Record, split_means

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


def measures(evaluation: Record) -> dict[Key, float | None]:
    found = {key: bin["success"] for key, bin in _bins(evaluation).items()}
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


def _whose(pool: Pool, result: Result | None = None) -> dict[str, Any]:
    settings = pool.settings
    names = {"experiment": pool.label, "task": settings["task.name"], "method": settings["method"]}
    return names | ({"run": result.name, "seed": result.seed} if result else {})


def summary_rows(pools: Sequence[Pool]) -> Rows:
    """Means over seeds, with their 95% intervals."""
    rows = []
    for pool in pools:
        for key in dict.fromkeys(key for one in pool.results for key in measures(one.evaluation)):
            mean = pool.mean(key.metric, partial(_measure, key))
            value = {"value": mean.value, **_interval(mean.interval)}
            seeds = {"seeds": len(mean.defined), "seeds_without_result": len(pool.left_out)}
            rows.append(_whose(pool) | key._asdict() | value | seeds)
    return rows


def run_rows(pools: Sequence[Pool]) -> Rows:
    """Each run's own. A success rate has its Wilson interval over episodes."""
    rows = []
    for pool in pools:
        for result in pool.results:
            bins = _bins(result.evaluation)
            for key, value in measures(result.evaluation).items():
                bounds = _interval(bins[key]["interval"] if key in bins else None)
                rows.append(_whose(pool, result) | key._asdict() | {"value": value} | bounds)
    return rows


def surviving(metrics: Sequence[Record], kind: str) -> list[Record]:
    """Those of a kind behind the latest weights: after a restart, updates are counted again."""
    kept: list[Record] = []
    for record in reversed(metrics):
        if record["kind"] == kind and (not kept or record["updates"] < kept[-1]["updates"]):
            kept.append(record)
    return kept[::-1]


def training_rows(pool: Pool, result: Result, metrics: Sequence[Record]) -> Rows:
    """The evaluations and the losses behind a run's learning curves."""
    rows = []
    for kind in ("evaluation", "train"):
        for record in surviving(metrics, kind):
            at = _whose(pool, result) | {key: record[key] for key in ("updates", "env_steps")}
            found = (
                measures(record)
                if kind == "evaluation"
                else {Key(f"loss/{name}"): value for name, value in record["losses"].items()}
            )
            rows += [at | key._asdict() | {"value": value} for key, value in found.items()]
    return rows
