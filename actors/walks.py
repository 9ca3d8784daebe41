"""Random walks on which a learned distance is examined. No learner sees them."""

from contextlib import closing
from dataclasses import dataclass

import numpy as np

from farreach.actors.evaluation import at_random
from farreach.core.streams import draw_seed
from farreach.core.task import Array, Task

DISCOUNT = 0.9  # the paper's, on its grids
_LONGEST = 30  # steps; the discount leaves 4% of its weight beyond


@dataclass(frozen=True)
class Walks:
    """Of each walk: its first state, the next, and a later one drawn by the discount."""

    first: Array
    second: Array
    later: Array
    goals: Array  # that the later states fulfil
    arrived: Array  # (walk, walk): whether a second state is at a later one


def walk(task: Task, count: int, rng: np.random.Generator) -> Walks:
    steps = min(task.spec.episode_steps, _LONGEST)
    with closing(task.simulate(count)) as simulation:
        views = [simulation.reset(task.training_pairs(rng, count), draw_seed(rng))]
        behaviour = at_random(task.spec, rng)(simulation.desired())
        for _ in range(steps):
            views.append(simulation.step(behaviour(views[-1].observation)))
    weights = DISCOUNT ** np.arange(steps)
    later = 1 + rng.choice(steps, count, p=weights / weights.sum()), np.arange(count)
    apart = views[1].state[:, None] - np.stack([view.state for view in views])[later]
    return Walks(
        first=views[0].observation,
        second=views[1].observation,
        later=np.stack([view.observation for view in views])[later],
        goals=np.stack([view.achieved for view in views])[later],
        arrived=np.linalg.norm(apart, axis=-1) <= task.scoring.threshold,
    )
