"""The row of a success rate, for the scripts that measure one with several seeds."""

from collections.abc import Sequence
from statistics import fmean

from farreach.analysis.measures.intervals import student, wilson
from farreach.rundir.results import Row, row


def success_row(name: str, rates: Sequence[float], episodes: int, at: float | None = None) -> Row:
    """The mean of the seeds' rates, each over `episodes`, with a 95% interval.

    For one seed that is Wilson's, over its episodes. For more it is Student's, over the seeds.
    """
    bounds = student(rates, 0, 1) if len(rates) > 1 else wilson(rates[0] * episodes, episodes)
    return row(name, "success", [fmean(rates)], at) | {
        "interval": bounds and [round(float(bound), 4) for bound in bounds],
        "seeds": len(rates),
        "by_seed": list(rates),
    }
