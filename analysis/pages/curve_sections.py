"""The learning curves of a comparison: success by steps and by seconds, as means over seeds."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import product

import numpy as np

from farreach.analysis.figures import plots
from farreach.analysis.figures.canvas import look, svg
from farreach.analysis.pages.page import Panel, Section
from farreach.analysis.results.pooling import Pool
from farreach.analysis.results.seeds import SeedMean
from farreach.analysis.results.tables import Record, by_split, overall_success, span
from farreach.core.task import Array

POINTS = 100  # of a mean curve, at most
CAPTION = (
    "Means over seeds, in Student's 95% bands. Seeds that agree exactly have no band. "
    "Points before the last come from fewer episodes. A "
    "seed's curve is straight between its evaluations, and keeps its last value once it has "
    "finished. Seconds are training time without start-up, so they compare only runs that had the "
    "same hardware."
)
_AXES = {"env_steps": "Environment steps", "updates": "Updates", "seconds": "Seconds of training"}
Measure = Callable[[Record], float | None]


def curve_sections(alike: Sequence[Pool], labels: Mapping[int, str]) -> list[Section]:
    """`labels` are by each pool's place."""
    runs = [result.progress for pool in alike for result in pool.results]
    # A run on a data set has all of its steps from the start.
    steps = "env_steps" if any(len({at["env_steps"] for at in run}) > 1 for run in runs) else None
    panels = []
    for (title, measure), axis in product(_measures(runs).items(), (steps or "updates", "seconds")):
        curves = [
            (curve[0], plots.mean_series(labels[pool.place], look(pool.place), curve[1]))
            for pool in alike
            if (curve := mean_curve(pool, axis, measure))
        ]
        if any(len(places) > 1 for places, _ in curves):
            figure = plots.learning(curves, _AXES[axis], title)
            panels.append(Panel(svg(figure), f"{title} by {_AXES[axis].lower()}"))
    return [Section("Learning curves", CAPTION, panels)] if panels else []


def _measures(runs: Sequence[Sequence[Record]]) -> dict[str, Measure]:
    """Overall success in each split, and that of the farthest bin if training was held nearer."""
    lasts = [run[-1] for run in runs if run]
    splits = dict.fromkeys(split for last in lasts for split in by_split(last["bins"]))
    found: dict[str, Measure] = {}
    for split in splits:
        where = f", {split} domains" if len(splits) > 1 else ""
        found[f"Overall success{where}"] = partial(overall_success, split)
        farthest = {span(last["bins"][-1]) for last in lasts}
        if len(farthest) == 1 and any(last["train_radius"] for last in lasts):
            far = farthest.pop()
            found[f"Success at {far} {lasts[0]['unit']}{where}"] = partial(_in_bin, split, far)
    return found


def _in_bin(split: str, far: str, evaluation: Record) -> float | None:
    bins = by_split(evaluation["bins"]).get(split, ())
    return next((bin["success"] for bin in bins if span(bin) == far), None)


def mean_curve(pool: Pool, axis: str, measure: Measure) -> tuple[Array, list[SeedMean]] | None:
    """From where every run has been evaluated; None if one never was."""
    curves = []
    for result in pool.results:
        points = [(record.get(axis), measure(record)) for record in result.progress]
        if not (known := [point for point in points if None not in point]):
            return None
        curves.append(np.array(known, float).T)
    places = np.unique(np.concatenate([x for x, _ in curves]))
    places = places[places >= max(x[0] for x, _ in curves)]
    if len(places) > POINTS:
        places = np.linspace(places[0], places[-1], POINTS)
    values = np.array([np.interp(places, x, y) for x, y in curves])
    seeds = np.array([result.seed for result in pool.results])
    by_seed = {seed: values[seeds == seed].mean(axis=0) for seed in pool.seeds}
    return places, [
        SeedMean("success", {seed: float(own[at]) for seed, own in by_seed.items()})
        for at in range(len(places))
    ]
