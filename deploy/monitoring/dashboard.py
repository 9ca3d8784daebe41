"""The Grafana dashboard, as JSON. Every query names its metric through the table of metrics."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from farreach.deploy.monitoring import metric_table as table
from farreach.deploy.monitoring.metric_table import Metric

UID = "farreach"
_SOURCE = {"type": "prometheus", "uid": "${datasource}"}
_WIDTH, _HEIGHT = 24, 9  # in Grafana's grid
_RUN = "{{run}} {{id}}"  # in a legend


@dataclass(frozen=True)
class _Panel:
    title: str
    description: str
    queries: dict[str, str]  # legend: PromQL
    unit: str = "short"
    overrides: dict[str, Any] = field(default_factory=dict)  # of the panel's JSON


def _of(metric: Metric) -> str:
    return f'{metric.name}{{run=~"$run", run_id=~"$id"}}'


def _each_run(operator: str, metric: Metric, query: str) -> str:
    """It adds the label `id`, which is as much of `run_id` as a legend has room for."""
    query = f"{operator} by ({', '.join(metric.all_labels)}) ({query})"
    return f'label_replace({query}, "id", "$1", "run_id", "(.{{6}}).*")'


def _level(metric: Metric, window: str = "$__rate_interval") -> str:
    # A run's last sample goes stale at the next scrape, so a bare selector can step over it.
    return _each_run("max", metric, f"last_over_time({_of(metric)}[{window}])")


def _rate(metric: Metric) -> str:
    return _each_run("sum", metric, f"rate({_of(metric)}[$__rate_interval])")


def _legend(metric: Metric) -> str:
    return " ".join([_RUN, *(f"{{{{{label}}}}}" for label in metric.labels)])


def _gauge(title: str, metric: Metric, unit: str = "short") -> _Panel:
    return _Panel(title, metric.help, {_legend(metric): _level(metric)}, unit)


def _speed(title: str, metric: Metric, unit: str = "short") -> _Panel:
    return _Panel(title, metric.help, {_legend(metric): _rate(metric)}, unit)


def _success_by_distance() -> _Panel:
    query = _level(table.EVAL_SUCCESS, "$__range")
    query = f'label_join({query}, "distance", " to ", "distance_low", "distance_high")'
    query = f'label_join({query}, "series", " ", "run", "id", "split")'
    as_number = {"targetField": "distance_high", "destinationType": "number"}
    matrix = {"rowField": "distance", "columnField": "series", "valueField": "Value"}
    steps = {
        "convertFieldType": {"conversions": [as_number]},
        "sortBy": {"sort": [{"field": "distance_high"}]},
        "groupingToMatrix": matrix | {"emptyValue": "null"},
    }
    return _Panel(
        "Success by distance: seen (train) against unseen domains",
        "The latest evaluation, by the true distance between start and goal.",
        {},
        "percentunit",
        {
            "type": "barchart",
            "targets": [{"refId": "A", "expr": query, "instant": True, "format": "table"}],
            "transformations": [{"id": name, "options": step} for name, step in steps.items()],
        },
    )


def _sections() -> dict[str, list[list[_Panel]]]:
    """Each section's lines of panels."""
    errors = {
        _legend(table.EVAL_ERROR): _level(table.EVAL_ERROR),
        f"{_RUN} doing nothing": _level(table.EVAL_IDLE_ERROR),
    }
    planning = {
        f"{_RUN} ratio": _level(table.EVAL_INVARIANCE),
        _RUN + " success, {{aim}}": _level(table.EVAL_AIMED_SUCCESS),
    }
    progress = {_RUN: f"{_level(table.TOTALS[table.UPDATES])} / {_level(table.BUDGET)}"}
    return {
        "Success": [
            [_success_by_distance()],
            [
                _Panel(
                    "Success at the farthest goals",
                    "Success in the farthest bin of distance, in each evaluation.",
                    {_legend(table.EVAL_FAR_SUCCESS): _level(table.EVAL_FAR_SUCCESS)},
                    "percentunit",
                ),
                _gauge("Horizon generalisation (eta)", table.EVAL_ETA),
                _Panel("Error by visual domain", table.EVAL_ERROR.help, errors),
            ],
        ],
        "Invariance and consistency": [
            [
                _Panel("Invariance to planning", table.EVAL_INVARIANCE.help, planning),
                _gauge("Reach", table.EVAL_REACH),
                _gauge("Bellman error", table.EVAL_BELLMAN),
                _gauge("Triangle violations", table.EVAL_TRIANGLES, "percentunit"),
            ]
        ],
        "Throughput": [
            [
                _speed("Environment steps a second", table.ENV_STEPS),
                _Panel("Updates a second", "Gradient updates.", {_RUN: _rate(table.UPDATES)}),
                _speed("Share of time spent waiting", table.WAITING, "percentunit"),
            ],
            [
                _gauge("What binds the run, and the key that would help", table.BOTTLENECK),
                _gauge("Actors requested", table.ACTORS),
            ],
        ],
        "Replay": [
            [
                _gauge("Transitions in each shard", table.REPLAY_SIZE),
                _gauge("Fill of each shard", table.REPLAY_FILL, "percentunit"),
                _gauge("Policy lag, in updates", table.POLICY_LAG),
            ]
        ],
        "Losses": [[_gauge("Losses and multipliers", table.LOSS)]],
        "Health": [
            [
                _Panel("Progress", "Updates over the budget.", progress, "percentunit"),
                _gauge("Workers up", table.WORKERS),
                _gauge("Restarts", table.TOTALS[table.RESTARTS]),
                _gauge("Unstable episodes", table.TOTALS[table.UNSTABLE]),
            ]
        ],
    }


def _panels() -> Iterator[dict[str, Any]]:
    top = 0
    for title, lines in _sections().items():
        place = {"x": 0, "y": top, "w": _WIDTH, "h": 1}
        yield {"type": "row", "title": title, "gridPos": place, "collapsed": False, "panels": []}
        top += 1
        for line in lines:
            width = _WIDTH // len(line)
            for column, panel in enumerate(line):
                place = {"x": column * width, "y": top, "w": width, "h": _HEIGHT}
                yield _drawn(panel) | {"gridPos": place}
            top += _HEIGHT


def _drawn(panel: _Panel) -> dict[str, Any]:
    limits = {"min": 0, "max": 1} if panel.unit == "percentunit" else {}
    return {
        "type": "timeseries",
        "title": panel.title,
        "description": panel.description,
        "datasource": _SOURCE,
        "fieldConfig": {"defaults": {"unit": panel.unit, **limits}, "overrides": []},
        "targets": [
            {"refId": chr(ord("A") + index), "expr": query, "legendFormat": legend}
            for index, (legend, query) in enumerate(panel.queries.items())
        ],
    } | panel.overrides


def dashboard() -> dict[str, Any]:
    source = {
        "type": "datasource",
        "name": "datasource",
        "label": "Data source",
        "query": "prometheus",
        "current": {"text": UID, "value": UID},
    }
    runs = {
        "type": "query",
        "name": "run",
        "label": "Run",
        "datasource": _SOURCE,
        "query": f"label_values({table.BUDGET.name}, run)",
        "refresh": 2,  # whenever the time range changes
        "sort": 1,
        "multi": True,
        "includeAll": True,
        "current": {"text": "All", "value": "$__all"},
    }
    ids = runs | {
        "name": "id",
        "label": "Run id",
        "query": f'label_values({table.BUDGET.name}{{run=~"$run"}}, run_id)',
        "allValue": ".*",  # which also matches series without the label
    }
    return {
        "uid": UID,
        "title": "farreach runs",
        "tags": ["farreach"],
        "schemaVersion": 39,
        "refresh": "10s",
        "time": {"from": "now-1h", "to": "now"},
        "graphTooltip": 1,  # one crosshair for all panels
        "templating": {"list": [source, runs, ids]},
        "panels": [panel | {"id": number} for number, panel in enumerate(_panels(), 1)],
    }
