"""The distance bins of an evaluation: the task's, or those of the key `evaluation.bins`."""

import math
from itertools import pairwise

from farreach.core.errors import InputError
from farreach.core.streams import stream
from farreach.core.task import Scoring, Task

Bins = tuple[float, ...] | str
_DRAWS, _TRIES = 16, 32  # pairs at a time, and how often, in the search for one in a bin


def drawn_apart(scoring: Scoring) -> bool:
    """Whether each bin gets pairs of its own. Otherwise the task's own goals are sorted."""
    return scoring.train_radius is not None or (scoring.ends_at_goal and not scoring.terms)


def bin_edges(task: Task, bins: Bins) -> tuple[float, ...]:
    """Refuses a bin that could not be filled."""
    scoring, own = task.scoring, task.scoring.edges
    if isinstance(bins, str):
        # Other bins of these would mean other pairs, or would lose their doublings.
        fixed = bins == "task" or drawn_apart(scoring) or scoring.terms
        return own if fixed or all(map(_is_round, own[1:])) else _rounded(own)
    if bins[0] <= own[0]:
        raise InputError(
            f"evaluation.bins are upper edges, and this task's distances begin at {own[0]:g} "
            f"{scoring.unit}. Begin above that."
        )
    edges = (own[0], *bins)
    if not drawn_apart(scoring):  # so that every episode is in some bin
        return edges if edges[-1] >= own[-1] else (*edges, own[-1])
    for low, high in pairwise(edges):
        if not _has_pairs(task, low, high):
            raise InputError(
                f"evaluation.bins: this task has next to no pairs over {low:g} and at most "
                f"{high:g} {scoring.unit} apart. Widen or remove that bin. Its own edges are "
                f"{', '.join(f'{edge:g}' for edge in own)}."
            )
    return edges


def _has_pairs(task: Task, low: float, high: float) -> bool:
    """Looks among the pairs of the task's own bins, since it might search an empty one for ever."""
    rng = stream(0, "bins")
    overlapping = [(a, b) for a, b in pairwise(task.scoring.edges) if a < high and low < b]
    for bounds in overlapping * _TRIES:
        distance = task.evaluation_pairs(rng, _DRAWS, *bounds).distance
        if ((low < distance) & (distance <= high)).any():
            return True
    return False


def _is_round(edge: float) -> bool:
    return math.isclose(edge, float(f"{edge:.2g}"))


def _rounded(edges: tuple[float, ...]) -> tuple[float, ...]:
    """About as many bins, which end at multiples of 1, 2 or 5 times a power of ten."""
    width = (edges[-1] - edges[0]) / (len(edges) - 1)
    steps = (each * 10.0 ** math.floor(math.log10(width)) for each in (1, 2, 5, 10))
    step = min(steps, key=lambda each: abs(math.log(each / width)))
    first, last = math.floor(edges[0] / step + 1.5), math.ceil(edges[-1] / step)
    return (edges[0], *(float(f"{at * step:.12g}") for at in range(min(first, last), last + 1)))
