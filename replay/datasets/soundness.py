"""Refuses a data set that can be read, but would be misread or belongs to another task."""

import numpy as np

from farreach.core.task import Charted, Task, Walled
from farreach.replay.datasets.columns import Unusable
from farreach.replay.datasets.survey import Survey

_MOST_LONE = 0.3  # of all rows; reversed marks leave a third alone even in episodes of three rows
_MOST_IN_WALLS = 0.01  # allows for positions that were measured


def require_episodes(survey: Survey) -> None:
    """The marks must part the rows into the episodes that were recorded."""
    own = survey.sizes - survey.closed  # the rows of each episode
    ends, blank, alone = np.cumsum(own), survey.blank, np.repeat(survey.sizes == 1, own)
    lone, rows = int((alone & ~blank).sum()), int((~blank).sum())
    if lone > _MOST_LONE * rows:
        raise Unusable(
            f"would lose {lone:,} of its {len(blank):,} rows, each as an episode with no step. "
            "`terminals` and `timeouts` are 1 in an episode's last row alone. If yours are the "
            "other way round, as OGBench's `masks` are, save 1 minus them"
        )
    seen, begins = survey.arrays["observations"], np.zeros(len(blank), bool)
    begins[ends[:-1]] = True
    padded = np.flatnonzero(blank[:-1] & blank[1:] & ~begins[1:])
    if seen.whole and len(seen.shape) < 2:  # an agent may well come to the cell 0, and stay
        padded = padded[begins[padded] | (padded == 0)]
    if len(padded) and not (seen.zero & ~blank).any():  # acting there shows zero to be a state
        raise Unusable(
            f"has rows of zeros from row {padded[0]:,} on, which would be learned as steps. "
            "Remove such padding, or mark each of its rows, and the one before, in `terminals`"
        )


def require_floor(survey: Survey, task: Task) -> None:
    """The data must have been recorded between this task's walls."""
    places = survey.arrays["achieved_goals" if task.spec.goal_shape else "observations"].sample
    if not places.size:  # pictures
        return
    if isinstance(task, Charted):
        walled = np.isinf(task.true_distance(places, places))
    elif isinstance(task, Walled):
        walled = task.in_walls(places)
    else:
        return
    if walled.mean() > _MOST_IN_WALLS:
        key = "task.gym_id" if task.scoring.terms else "task.maze"
        raise Unusable(
            f"has about {walled.mean():.0%} of its rows inside this task's walls, or beyond them. "
            f"Give the maze that it was recorded in as {key}, or use the preset `dataset`"
        )
