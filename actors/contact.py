"""Tells a goal that the body moves only by contact, as an object is, from a place of the body."""

from contextlib import closing

import numpy as np

from farreach.core.streams import stream
from farreach.core.task import Task

_EPISODES, _STEPS = 8, 12
_STILL = 0.01  # of the most that actions change the achieved goal in one step
_ROUNDING = 1e-5  # of the distance to the goal
_SELDOM = 0.6  # of steps


def moves_by_contact(task: Task) -> bool:
    """Plays each start twice with other random actions, so that settling counts for nothing."""
    spec = task.spec
    if spec.goal_shape is None:
        return False
    rng = stream(0, "contact")
    pairs, plays, going = task.training_pairs(rng, _EPISODES), [], []
    with closing(task.simulate(_EPISODES)) as simulation:
        for _ in range(2):
            views, goals = [simulation.reset(pairs, 0)], simulation.desired()
            for _ in range(min(_STEPS, spec.episode_steps)):
                views.append(simulation.step(spec.random_actions(rng, _EPISODES)))
            plays.append(np.stack([view.achieved.reshape(_EPISODES, -1) for view in views]))
            going.append([~(view.ended | view.unstable) for view in views[:-1]])
    first, second = (np.diff(play.astype(float), axis=0) for play in plays)
    changes = np.linalg.norm(first - second, axis=2)[np.all(going, axis=0)]
    apart = np.linalg.norm(goals.reshape(_EPISODES, -1) - plays[1][0], axis=1).mean()
    moved = changes > max(_STILL * changes.max(initial=0), _ROUNDING * apart)
    return bool(moved.sum() < _SELDOM * len(moved))
