"""Kills and freezes every part of a real run, then audits its episodes and its result."""

import logging
import math
import shutil
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from itertools import cycle
from pathlib import Path

import numpy as np
import psutil

from farreach.bench.audit import audit
from farreach.bench.child import Child
from farreach.bench.redis_server import RedisServer, redis_program
from farreach.bench.s3_server import BUCKET, S3Server, weed_program
from farreach.config.load import load_experiment, parse_overrides
from farreach.core.errors import InputError, RunError
from farreach.core.streams import stream
from farreach.deploy.runtimes.private_ray import patched_environment
from farreach.deploy.training.durable_log import log_reader
from farreach.deploy.training.plan import make_plan
from farreach.rundir.results import Row, row
from farreach.rundir.run import Run

logger = logging.getLogger(__name__)

FROZEN_SECONDS = 6
_REDIS = {"redis": 1, "two-redis": 2}  # servers
SETTINGS = (
    *("actors.count=2", "ray.dashboard=false", "checkpoints.seconds=2", "evaluation.interim=2"),
    *(f"supervision.frozen_seconds={FROZEN_SECONDS}", "supervision.lease_seconds=3"),
    "supervision.crashes=1000",  # these faults would look like a crash loop
    "replay.capacity=5000000",  # nothing is trimmed, so every episode can be accounted for
)
WORKER_FAULTS = tuple(
    (how, role)
    for role in ("replay-shard", "actor", "learner", "evaluator")
    for how in ("kill", "freeze")
)
Fault = tuple[str, str]
Store = RedisServer | S3Server


def schedule(rng: np.random.Generator, count: int, store: bool) -> list[Fault]:
    """Every kind in turn, as far as `count` goes, in a random order."""
    once = [("kill", "driver"), ("freeze", "driver")][: 1 if count < 10 else 2]
    kinds = [("kill", "store")] * store + list(WORKER_FAULTS)
    faults = once + [kinds[turn % len(kinds)] for turn in range(count - len(once))]
    return [faults[index] for index in rng.permutation(len(faults))]


class _Ordeal:
    """One run, and the faults done to it. Only processes that it started are signalled."""

    def __init__(
        self, arguments: Sequence[str], out: Path | str, stores: Sequence[Store], stack: ExitStack
    ) -> None:
        self._arguments, self._out, self._stack = arguments, out, stack
        self._stores = cycle(stores)
        self.drivers: list[Child] = []
        self._struck: set[int] = set()
        self._start_driver()

    @property
    def acknowledged(self) -> list[tuple[int, ...]]:
        return [each for driver in self.drivers for each in driver.acknowledged]

    def strike(self, fault: Fault, after: int, rng: np.random.Generator) -> bool:
        """Once so many rollouts are stored. False if the run finished first."""
        how, target = fault
        while (driver := self.drivers[-1]).running():
            if len(self.acknowledged) >= after and driver.acknowledged:
                if target == "store":
                    store = next(self._stores)
                    store.close()
                    time.sleep(rng.uniform(0, 2))
                    store.start()
                    return True
                if target == "driver":
                    self._replace_driver(how)
                    return True
                if self._strike_worker(how, target, rng):
                    return True
            time.sleep(0.05)
        return False

    def _start_driver(self) -> None:
        self.drivers.append(self._stack.enter_context(closing(Child(self._arguments, self._out))))

    def _replace_driver(self, how: str) -> None:
        old = self.drivers[-1]
        for process in old.family()[1:]:  # frozen workers would outlive a killed driver
            self._stack.callback(_send, process, "kill")
        _send(old.process, "kill" if how == "kill" else "suspend")
        if how == "kill":
            old.wait()
        self._start_driver()
        if how == "freeze":  # it wakes, with all its workers, once the run is another's
            while self.drivers[-1].running() and not self.drivers[-1].acknowledged:
                time.sleep(0.05)
            _send(old.process, "resume")
            if old.wait() != 1:
                raise RunError("A replaced driver woke up and did not fail.")

    def _strike_worker(self, how: str, role: str, rng: np.random.Generator) -> bool:
        driver = self.drivers[-1]
        pids = {pid for name, (pid, _) in driver.workers.copy().items() if name.startswith(role)}
        victims = [each for each in driver.family() if each.pid in pids - self._struck]
        if not victims:
            return False
        victim = victims[rng.integers(len(victims))]
        self._struck.add(victim.pid)
        _send(victim, "kill" if how == "kill" else "suspend")
        if how == "freeze":
            waking = threading.Timer(
                FROZEN_SECONDS * rng.uniform(1.3, 2), _send, (victim, "resume")
            )
            waking.start()
            self._stack.callback(waking.cancel)
        return True


def _send(process: psutil.Process, what: str) -> None:
    with suppress(psutil.NoSuchProcess):
        getattr(process, what)()


def _successes(out: Path) -> list[float]:
    bins = (Run(out).evaluation or {})["bins"]
    return [each["success"] for each in bins if each["success"] is not None]


def _ordeal(
    arguments: list[str], out: Path, faults: list[Fault], rollouts: int, seed: int
) -> list[Row]:
    rng = stream(seed, f"victims {out.name}")
    with ExitStack() as stack:
        folders = (out.with_name(f"{out.name}-data-{at}") for at in range(_REDIS.get(out.name, 0)))
        servers = [stack.enter_context(closing(RedisServer(folder))) for folder in folders]
        if servers:
            arguments = [*arguments, f"replay.redis_url=[{','.join(at.url for at in servers)}]"]
        stores, place = list[Store](servers), str(out)
        if out.name == "s3":
            s3 = stack.enter_context(closing(S3Server(out.with_name("s3-data"))))
            stack.enter_context(patched_environment(s3.environment))
            stores, place = [s3], f"s3://{BUCKET}/chaos"
        ordeal, done = _Ordeal(arguments, place, stores, stack), 0
        # Spread over most of the run by its progress, which does not depend on the machine.
        for fault, share in zip(faults, np.linspace(0.1, 0.8, len(faults)), strict=True):
            if ordeal.strike(fault, math.ceil(share * rollouts), rng):
                done += 1
                logger.info("%s: fault %d of %d, %s %s", out.name, done, len(faults), *fault)
        last = ordeal.drivers[-1]
        last.wait()
        lines = [line for driver in ordeal.drivers for line in driver.lines]
        out.with_suffix(".log").write_text("\n".join(lines))
        last.require_success()
        run = Run(Path(place))
        if run.url:
            shutil.copytree(run.path, out)
        log = log_reader(load_experiment(run.config_path).config, run.path)
        found = audit(ordeal.acknowledged, log, sum(last.held.values()))
    figures = {
        "faults": done,
        "workers_replaced": sum(each["kind"] == "restart" for each in Run(out).metrics),
        "episodes_acknowledged": found.acknowledged,
        "episodes_lost": found.lost,
        "episodes_doubled": found.doubled,
        "transitions_in_memory_beyond_log": found.surplus,
    }
    return [row(out.name, metric, [value]) for metric, value in figures.items()]


def measure(
    words: Sequence[str], out: Path, faults: int, seed: int, backends: Sequence[str], calm: bool
) -> list[Row]:
    """`faults` in all, shared between the back ends; with `calm`, an undisturbed run too."""
    arguments = ["point-maze", *SETTINGS, f"seed={seed}", *words]
    experiment = load_experiment(arguments[0], parse_overrides(arguments[1:]))
    if experiment.dataset:
        raise InputError("This audits actors' episodes, and task.dataset needs none. Unset it.")
    if experiment.config.replay.redis_url:
        raise InputError("This starts a Redis of its own. Unset replay.redis_url.")
    plan = make_plan(experiment)
    if _REDIS.keys() & backends:
        redis_program()
    if "s3" in backends:
        weed_program()
    budget = experiment.config.budget
    rollouts = (budget.warmup_steps + budget.steps_per_update * budget.updates) / plan.rollout_steps
    rows = []
    for backend in backends:
        count = math.ceil(faults / len(backends))
        planned = schedule(stream(seed, f"faults {backend}"), count, backend != "files")
        rows += _ordeal(arguments, out / backend, planned, int(rollouts), seed)
        rows.append(row(backend, "success", [float(np.mean(_successes(out / backend)))]))
    if calm:
        with closing(Child(arguments, out / "undisturbed")) as child:
            child.require_success()
        usual = np.array(_successes(out / "undisturbed"))
        rows.append(row("undisturbed", "success", [float(usual.mean())]))
        for backend in backends:
            gap = np.abs(usual - _successes(out / backend)).max()
            rows.append(row(backend, "largest_success_gap_in_a_bin", [float(gap)]))
    return rows


def require_sound(rows: Sequence[Row]) -> None:
    audited = ("episodes_lost", "episodes_doubled", "transitions_in_memory_beyond_log")
    for each in rows:
        if each["metric"] in audited and each["value"]:
            raise RunError(
                f"The audit failed: {each['name']} has {each['metric']} {each['value']}."
            )
