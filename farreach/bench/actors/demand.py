"""How soon each `actors.count` reaches far goals, behind a slow simulator or a fast one."""

import logging
import statistics
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from farreach.bench.child import Child
from farreach.config.load import load_experiment, parse_overrides
from farreach.rundir.results import Row, row
from farreach.rundir.run import Run

logger = logging.getLogger(__name__)

SLOW_MAZE = f"{Path(__file__).with_name('slow_maze.py')}:SlowMaze"
_SHORT = (  # with the preset's own rate and tolerance, so few updates are not always enough
    *("budget.updates=1500", "agent.learning_rate=0.01", "agent.step_tolerance=0.25"),
    *("evaluation.interim=0", "evaluation.episodes=50"),
)


def settings(wait: float) -> list[str]:
    """With a wait, each actor has one simulation, as it would have one robot."""
    slow = [f"task.name={SLOW_MAZE}", f"task.wait={wait}", "actors.simulations=1"]
    return [*_SHORT, "ray.dashboard=false", *(slow if wait else ())]


def check(words: Sequence[str], counts: Sequence[str]) -> None:
    for count in counts:
        load_experiment("point-maze", parse_overrides([*words, f"actors.count={count}"]))


def measure(
    words: Sequence[str], counts: Sequence[str], repeats: int, out: Path
) -> Iterator[list[Row]]:
    """All rows so far, after each run. The counts take turns, with a seed for each round."""
    figures: dict[str, dict[str, list[float]]] = {}
    for seed in range(repeats):
        for count in counts:
            logger.info("Training seed %d with actors.count=%s", seed, count)
            arguments = ["point-maze", *words, f"seed={seed}", f"actors.count={count}"]
            for metric, value in _train(arguments, out / f"{count}-seed{seed}").items():
                figures.setdefault(count, {}).setdefault(metric, []).append(value)
            yield _rows(figures)


def _rows(figures: dict[str, dict[str, list[float]]]) -> list[Row]:
    rows = [row(f"actors={at}", *each) for at, found in figures.items() for each in found.items()]
    times = {at: statistics.median(found["training_seconds"]) for at, found in figures.items()}
    if "1" in times:
        faster = {at: times["1"] / seconds for at, seconds in times.items() if at != "1"}
        rows += [row(f"actors={at}", "times_sooner_than_one", [by]) for at, by in faster.items()]
    if (auto := times.pop("auto", None)) and times:
        rows.append(row("actors=auto", "time_over_best_fixed", [auto / min(times.values())]))
    return rows


def _train(arguments: Sequence[str], out: Path) -> dict[str, float]:
    """The time is from the first step to the final weights."""
    with closing(Child(arguments, out)) as child:
        child.require_success()
    run = Run(out)
    last = [record for record in run.metrics if record["kind"] == "train"][-1]
    return {
        "training_seconds": last["seconds"],
        "far_success": (run.evaluation or {})["bins"][-1]["success"],
        "env_steps": last["env_steps"],
        "most_actors": sum(name.startswith("actor") for name in child.workers),
    }
