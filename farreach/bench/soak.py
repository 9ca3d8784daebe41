"""Whether memory and disk stay flat once replay is full, over a long run."""

import time
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import psutil

from farreach.bench.child import Child
from farreach.config.load import load_experiment, parse_overrides
from farreach.core.errors import InputError, RunError
from farreach.rundir.results import Row, row

LENGTH = 10  # times the preset's budget
WINDOWS = 8


def _memory(child: Child) -> int:
    """Of the driver and all of Ray. Shared pages count once, where the system can tell."""
    total = 0
    for process in child.family():
        with suppress(psutil.Error):
            used = process.memory_full_info()
            total += getattr(used, "pss", used.uss)
    return total


def _disk(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):  # trimmed meanwhile
            total += path.stat().st_size
    return total


def measure(source: str, words: Sequence[str], out: Path) -> list[Row]:
    overrides = parse_overrides(words)
    experiment = load_experiment(source, overrides)
    config = experiment.config
    if experiment.dataset:
        raise InputError(
            "This needs replay to turn over, and task.dataset fills it once. Unset it."
        )
    if config.replay.redis_url or config.ray.address:
        raise InputError("This measures one machine. Unset replay.redis_url and ray.address.")
    usual = config.budget.updates
    longer = [] if "budget.updates" in overrides else [f"budget.updates={LENGTH * usual}"]
    run, samples = out / "run", []
    with closing(Child([source, *longer, *words], run)) as child:
        while child.running():
            if any(run.glob("log/trimmed-*")):  # the ring has wrapped
                samples.append((len(child.acknowledged), _memory(child), _disk(run)))
            time.sleep(2)
        child.require_success()
    # The final evaluation and the report come after the last rollout.
    training = np.array([each for each in samples if each[0] < len(child.acknowledged)])
    if len(training) < WINDOWS:
        raise RunError("Replay was not full for long enough. Lower replay.capacity.")
    rows = []
    for column, metric in ((1, "memory_mib"), (2, "disk_mib")):
        windows = [
            row("soak", metric, (part[:, column] / 2**20).tolist(), int(part[-1, 0]))
            for part in np.array_split(training, WINDOWS)
        ]
        growth = windows[-1]["value"] / windows[0]["value"]
        rows += [*windows, row("soak", metric.replace("mib", "last_over_first"), [growth])]
    return rows
