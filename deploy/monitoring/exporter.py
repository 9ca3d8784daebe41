"""Serves a run's status to Prometheus."""

import errno
import logging
import math
import threading
import time
from collections.abc import Iterator, Mapping
from typing import Any, get_args

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.metrics_core import Metric as Family

from farreach.config.schema import Metrics
from farreach.core.errors import InputError
from farreach.deploy.monitoring import metric_table as table
from farreach.deploy.monitoring.status import Status
from farreach.deploy.runtimes.runtime import Role

logger = logging.getLogger(__name__)

Sample = tuple[table.Metric, tuple[object, ...], float | None]


def _training(status: Status) -> Iterator[Sample]:
    yield table.BUDGET, (), status.budget
    yield table.POLICY_LAG, (), status.policy_lag
    yield table.FINISHED, (), status.finished
    yield table.ACTORS, (), status.actors
    if bottleneck := status.bottleneck:
        yield table.BOTTLENECK, (bottleneck.role, bottleneck.key), 1
    for role in get_args(Role):
        yield table.WORKERS, (role,), status.workers[role]
    for name, value in status.losses.items():
        yield table.LOSS, (name,), value
    for shard, level in status.levels.copy().items():  # the coordinator's thread adds to it
        yield table.REPLAY_SIZE, (shard,), level.transitions
        yield table.REPLAY_FILL, (shard,), level.fill
    for labels, seconds in status.waiting.items():
        yield table.WAITING, labels, seconds


def _evaluation(evaluation: Mapping[str, Any]) -> Iterator[Sample]:
    farthest = {}
    for each in evaluation["bins"]:
        edges = (f"{each['low']:g}", f"{each['high']:g}")
        yield table.EVAL_SUCCESS, (each["split"], *edges), each["success"]
        if each["success"] is not None:
            farthest[each["split"]] = each["success"]
    for split, success in farthest.items():
        yield table.EVAL_FAR_SUCCESS, (split,), success
    yield table.EVAL_ETA, (), evaluation["eta"]
    unbounded = evaluation.get("reach_unbounded")
    yield table.EVAL_REACH, (), math.inf if unbounded else evaluation.get("reach")
    yield table.EVAL_BELLMAN, (), evaluation.get("bellman_error")
    yield table.EVAL_TRIANGLES, (), evaluation.get("triangle_violations")
    if invariance := evaluation.get("invariance"):
        yield table.EVAL_INVARIANCE, (), invariance["ratio"]
        for aim in ("direct", "waypoints"):
            yield table.EVAL_AIMED_SUCCESS, (aim,), invariance[aim]
    yield table.EVAL_IDLE_ERROR, (), evaluation.get("idle_error")
    yield table.EVAL_ERROR, ("train", "state"), evaluation.get("error")
    for domain in evaluation.get("domains", ()):
        labels = (domain["split"], domain["name"])
        yield table.EVAL_ERROR, labels, domain["error"]
        yield table.EVAL_LER, labels, domain["ler"]
        yield table.EVAL_PROBE, labels, domain["probe"]


class _Counters:
    """Turns a run's totals into what they have gained in this process."""

    def __init__(self, status: Status) -> None:
        self._status = status
        self._totals = self._read()
        self._gained = dict.fromkeys(self._totals, 0.0)
        self._lock = threading.Lock()  # each scrape has a thread

    def samples(self) -> list[Sample]:
        with self._lock:
            before, self._totals = self._totals, self._read()
            found: list[Sample] = []
            for (metric, labels), total in self._totals.items():
                self._gained[metric, labels] += max(0, total - before[metric, labels])
                found += [(metric, labels, self._gained[metric, labels])]
                found += [(table.TOTALS[metric], labels, total)]
            return found

    def _read(self) -> dict[tuple[table.Metric, tuple[object, ...]], float]:
        tally = self._status.tally
        return {
            (table.UPDATES, ()): self._status.updates,
            (table.ENV_STEPS, ()): tally.env_steps,
            (table.ALIGNED_STEPS, ()): tally.aligned_steps,
            (table.UNSTABLE, ()): tally.unstable_episodes,
            (table.EVAL_EPISODES, ()): tally.eval_episodes,
            **{(table.RESTARTS, (role,)): tally.restarts.get(role, 0) for role in get_args(Role)},
        }


class Exporter:
    """It binds its port at once, and has samples once it is given a `status`."""

    def __init__(self, config: Metrics) -> None:
        self._status: Status | None = None
        self._config = config
        self._scrapes = 0
        self._seen_finished = threading.Event()
        registry = CollectorRegistry()
        registry.register(self)
        try:
            self._server, _ = start_http_server(config.port, config.host, registry)
        except (OSError, ValueError) as error:  # the latter for text that is no host name
            reason = getattr(error, "strerror", error)
            remedy = "Set metrics.host to an address of this machine, such as 127.0.0.1"
            if getattr(error, "errno", None) in (errno.EADDRINUSE, errno.EACCES):
                remedy = "Choose another metrics.port, or 0 for a free one"
            raise InputError(
                f"Cannot serve metrics on {config.host}:{config.port}: {reason}. {remedy}."
            ) from None
        self.url = f"http://{config.host}:{self._server.server_port}/metrics"

    @property
    def status(self) -> Status | None:
        return self._status

    @status.setter
    def status(self, status: Status) -> None:
        self._counters = _Counters(status)
        self._status = status

    def collect(self) -> Iterator[Family]:
        if (status := self.status) is None:
            return
        finished = status.finished  # first: the final evaluation is set before it
        kinds = {"counter": CounterMetricFamily, "gauge": GaugeMetricFamily}
        families: dict[table.Metric, Any] = {
            metric: kinds[metric.kind](metric.name, metric.help, labels=metric.all_labels)
            for metric in table.METRICS
        }
        evaluated = _evaluation(status.evaluation) if status.evaluation else ()
        for metric, labels, value in (*self._counters.samples(), *_training(status), *evaluated):
            if value is not None:
                texts = [status.name, status.run_id, *map(str, labels)]
                families[metric].add_metric(texts, float(value))
        yield from families.values()
        self._scrapes += 1
        if finished:
            self._seen_finished.set()

    def linger(self) -> None:
        """Give whoever has been scraping time to fetch the final evaluation."""
        if self._scrapes and not self._seen_finished.is_set():
            seconds = self._config.linger_seconds
            logger.info("Waiting up to %g s for Prometheus to scrape the result.", seconds)
            if self._seen_finished.wait(seconds):
                time.sleep(0.2)  # the answer is still on its way out

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
