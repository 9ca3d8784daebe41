"""Takes episodes from a real run's log, and measures what the run makes of that."""

import logging
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from farreach.bench.child import Child
from farreach.bench.redis_server import RedisServer, redis_program
from farreach.config.load import load_experiment, parse_overrides
from farreach.core.errors import InputError, RunError
from farreach.deploy.training.plan import make_plan
from farreach.deploy.training.run_writer import run_id
from farreach.replay.log.records import Entry
from farreach.replay.log.redis_log import RedisLog
from farreach.replay.log.redis_server import Server
from farreach.rundir.results import Row, row
from farreach.rundir.run import Run

logger = logging.getLogger(__name__)

# Nothing is trimmed, so the log's size at the end shows whether a loss was made up.
SETTINGS = ("ray.dashboard=false", "evaluation.interim=0", "replay.capacity=5000000")
LAG = 3  # rollouts by which the replica is behind, at least
READ_ONLY_SECONDS = 2.0


def measure(words: Sequence[str], out: Path) -> list[Row]:
    """Each fault comes when half of the rollouts are in."""
    arguments = ["point-maze", *SETTINGS, *words]
    experiment = load_experiment(arguments[0], parse_overrides(arguments[1:]))
    if experiment.dataset or experiment.config.replay.redis_url:
        raise InputError(
            "This needs actors and its own Redis. Unset task.dataset, replay.redis_url."
        )
    redis_program()
    budget, block = experiment.config.budget, experiment.config.learners.block
    due = budget.warmup_steps + budget.steps_per_update * ((budget.updates - 1) // block * block)
    half = max(1, int(due / make_plan(experiment).rollout_steps / 2))
    logs = _in_files(arguments, half, out) | _in_redis(arguments, half, out)
    rows = []
    for name, entries in logs.items():
        run = Run(out / name)
        result = run.evaluation or {}
        figures = {
            "steps_lost": sum(each["steps"] for each in run.metrics if each["kind"] == "salvage"),
            "steps_due": due,
            "steps_in_log": sum(entry.steps for entry in entries),
            "steps_collected": result["env_steps"],
            "far_success": [at["success"] for at in result["bins"] if at["episodes"]][-1],
        }
        rows += [row(name, metric, [value]) for metric, value in figures.items()]
    return rows


def require_sound(rows: Sequence[Row]) -> None:
    for name in dict.fromkeys(each["name"] for each in rows):
        own = {each["metric"]: each["value"] for each in rows if each["name"] == name}
        if not own["steps_lost"] or own["steps_in_log"] < own["steps_due"]:
            raise RunError(f"In the case {name}, the loss was not noticed or was not made up.")


def _in_files(arguments: Sequence[str], half: int, out: Path) -> dict[str, Sequence[Entry]]:
    flipped, deleted = out / "flipped-byte", out / "deleted-record"
    _stop_after(half, arguments, flipped)
    shutil.copytree(flipped, deleted)
    record = min(flipped.glob("log/*.npz"))
    content = bytearray(record.read_bytes())
    content[len(content) // 2] ^= 1
    record.write_bytes(content)
    (deleted / "log" / record.name).unlink()
    for run in (flipped, deleted):
        _salvage(run)
    return {
        run.name: [Entry.named(path.stem) for path in run.glob("log/*.npz")]
        for run in (flipped, deleted)
    }


def _in_redis(arguments: Sequence[str], half: int, out: Path) -> dict[str, Sequence[Entry]]:
    flushed, failed_over = out / "flushed-redis", out / "failover"
    with ExitStack() as stack:
        primary, replica = (
            stack.enter_context(closing(RedisServer(out / f"redis-{name}")))
            for name in ("primary", "replica")
        )
        arguments = [*arguments, f"replay.redis_url={primary.url}"]
        server = Server(primary.url, None, 10)
        _stop_after(half, arguments, flushed)
        primary.ask("FLUSHALL")
        _salvage(flushed)

        replica.follow(primary)
        child = stack.enter_context(closing(Child(arguments, failed_over)))
        _await_rollouts(child, half)
        replica.ask("REPLICAOF", "NO", "ONE")
        _await_rollouts(child, len(child.acknowledged) + LAG)
        logger.info("Failing over.")
        replica.take_over(primary, READ_ONLY_SECONDS)
        child.require_success()
        return {
            run.name: RedisLog(server, run_id(run)).contents().entries
            for run in (flushed, failed_over)
        }


def _await_rollouts(child: Child, count: int) -> None:
    while len(child.acknowledged) < count:
        if not child.running():
            child.require_success()
            raise RunError("The run finished before its fault. Raise budget.updates.")
        time.sleep(0.01)


def _stop_after(rollouts: int, arguments: Sequence[str], out: Path) -> None:
    logger.info("Training %s half way.", out.name)
    with closing(Child(arguments, out)) as child:
        _await_rollouts(child, rollouts)
        child.process.terminate()
        child.wait()


def _salvage(run: Path) -> None:
    command = [sys.executable, "-m", "farreach", "resume", str(run)]
    refused = subprocess.run(command, capture_output=True, text=True)
    if refused.returncode != 2 or "--salvage" not in refused.stderr:
        raise RunError(f"{run} was not refused without --salvage:\n{refused.stderr}")
    logger.info("%s", refused.stderr.strip())
    salvaged = subprocess.run([*command, "--salvage"], capture_output=True, text=True)
    if salvaged.returncode:
        raise RunError(f"{run} could not be salvaged:\n{salvaged.stderr}")
