"""Whole runs on one GPU, as a user starts them: how long they take, and what they learn."""

import logging
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import torch

from farreach.bench.child import Child
from farreach.config.load import load_experiment
from farreach.core import machine
from farreach.core.errors import InputError, RunError
from farreach.rundir.results import Row, row
from farreach.rundir.run import Run

log = logging.getLogger(__name__)

RUNS = {
    "point-maze": ["point-maze"],
    "ant": ["ant"],
    "visual-maze": ["visual-maze"],
    "cmd1": ["grid", "method=cmd1"],  # whose head is fused on a GPU
}
MOVED = "point-maze"  # the run whose checkpoint goes to the CPU and back
_MOVED_UPDATES = 20
_SPARE_CPUS = 4  # for the driver, the learner, the replay shard and the evaluator
_MOST_ACTORS = 8
_SMALL = [
    *("runtime=inline", "budget.updates=10", "budget.warmup_steps=200", "actors.simulations=2"),
    *("evaluation.episodes=1", "evaluation.interim=0", "evaluation.critic_batch=8"),
    "agent.batch_size=16",
]


def hardware(device: str) -> str:
    if device == "cpu":
        return machine.hardware()
    if not torch.cuda.is_available():
        raise InputError("torch finds no GPU here. To try the command small, add --device cpu.")
    return f"{torch.cuda.get_device_name()}, with {machine.hardware()}"


def settings(device: str) -> list[str]:
    """What every run has beside its preset."""
    actors = min(max(1, machine.usable_cpus() - _SPARE_CPUS), _MOST_ACTORS)
    sized = _SMALL if device == "cpu" else [f"actors.count={actors}", "ray.dashboard=false"]
    return [f"learners.device={device}", *sized]


def measure(names: Sequence[str], words: Sequence[str], out: Path, device: str) -> Iterator[Row]:
    for name in names:
        log.info("Training %s", name)
        arguments = [*RUNS[name], *settings(device), *words]
        with _utilisation(device) as busy:
            seconds = _train(arguments, out / name)
        yield row(name, "wall_seconds", [seconds])
        if busy:
            yield row(name, "device_idle_share", [1 - sum(busy) / len(busy)])
        yield from _speeds(name, Run(out / name))
        yield from _success(name, Run(out / name))
        if name == MOVED:
            updates = load_experiment(Run(out / name).config_path).config.budget.updates
            for turn, where in enumerate(("cpu", device), 1):
                further = f"budget.updates={updates + turn * _MOVED_UPDATES}"
                _train([*arguments, further, f"learners.device={where}"], out / name)
            yield from _success(f"{name}-moved", Run(out / name))


def _train(arguments: Sequence[str], out: Path) -> float:
    began = time.monotonic()
    with closing(Child(arguments, out)) as child:
        child.require_success()
    return time.monotonic() - began


def _speeds(name: str, run: Run) -> Iterator[Row]:
    """Between the first and the last logged update, and so without start-up and warm-up."""
    records = [each for each in run.metrics if each["kind"] == "train"]
    if len(records) > 1:
        first, last = records[0], records[-1]
        for count in ("updates", "env_steps"):
            rate = (last[count] - first[count]) / (last["seconds"] - first["seconds"])
            yield row(name, f"{count}_per_second", [rate])


def _success(name: str, run: Run) -> Iterator[Row]:
    if run.evaluation is None:
        raise RunError(f"{run.path} ended without a result.")
    for each in run.evaluation["bins"]:
        if each["episodes"]:
            yield row(name, f"success_{each['split']}", [each["success"]], each["high"])


@contextmanager
def _utilisation(device: str) -> Iterator[list[float]]:
    """Fills a list with the share of time in which a kernel ran, five times a second."""
    shares: list[float] = []
    if device == "cpu":
        yield shares
        return
    command = ["nvidia-smi", f"--id=GPU-{torch.cuda.get_device_properties(0).uuid}"]
    command += ["--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--loop-ms=200"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as monitor:
        found = (int(line) / 100 for line in monitor.stdout or () if line.strip().isdigit())
        reader = threading.Thread(target=lambda: shares.extend(found))
        reader.start()
        try:
            yield shares
        finally:
            monitor.terminate()
            reader.join()
