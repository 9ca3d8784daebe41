"""How fast one core draws and steps the arm tasks."""

import time
from collections.abc import Callable

import numpy as np

from farreach.envs.arm.task import ArmConfig, ArmTask, Door, Pickup, Push, Reach
from farreach.rundir.results import Row, row

SIMULATIONS = 64
REPEATS = 5
_CALLS = 20  # a repeat


def measure() -> list[Row]:
    """For each task: frames alone, steps with their pictures, and steps seen by state."""
    rows = []
    for kind in (Reach, Door, Push, Pickup):
        pixels, state = (kind(ArmConfig(observation), {}) for observation in ("pixels", "state"))
        for metric, task, prepare in (
            ("frames_per_cpu_second", pixels, _drawing),
            ("steps_per_cpu_second", pixels, _stepping),
            ("state_steps_per_cpu_second", state, _stepping),
        ):
            rates = [_rate(prepare(task, np.random.default_rng(seed))) for seed in range(REPEATS)]
            rows.append(row(kind.__name__.lower(), metric, rates, at=SIMULATIONS))
    return rows


def _drawing(task: ArmTask, rng: np.random.Generator) -> Callable[[], object]:
    simulation = task.simulate(SIMULATIONS)
    simulation.reset(task.training_pairs(rng, SIMULATIONS), 0)
    return simulation.desired


def _stepping(task: ArmTask, rng: np.random.Generator) -> Callable[[], object]:
    simulation = task.simulate(SIMULATIONS)
    simulation.reset(task.training_pairs(rng, SIMULATIONS), 0)
    return lambda: simulation.step(rng.uniform(-1, 1, (SIMULATIONS, task.spec.action_size)))


def _rate(call: Callable[[], object]) -> float:
    call()  # the first one compiles shaders
    start = time.process_time()
    for _ in range(_CALLS):
        call()
    return _CALLS * SIMULATIONS / (time.process_time() - start)
