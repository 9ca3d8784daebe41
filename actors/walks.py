"""Random walks on which a learned distance is examined. No learner sees them."""

from dataclasses import dataclass

import numpy as np

from farreach.actors.evaluation import at_random, in_batches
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
    unstable: int  # walks that are left out, since they diverged


def walk(task: Task, count: int, rng: np.random.Generator) -> Walks:
    steps = min(task.spec.episode_steps, _LONGEST)
    batches = []
    for _, pairs, simulation in in_batches(task, 0, task.training_pairs(rng, count)):
        views = [simulation.reset(pairs, draw_seed(rng))]
        behaviour = at_random(task.spec, rng)(simulation.desired())
        for _ in range(steps):
            views.append(simulation.step(behaviour(views[-1].observation)))
        batches.append(views)
    seen, achieved, states, unstable = (  # as (time, walk, ...)
        np.concatenate([[getattr(view, name) for view in views] for views in batches], axis=1)
        for name in ("observation", "achieved", "state", "unstable")
    )
    weights = DISCOUNT ** np.arange(steps)
    later = 1 + rng.choice(steps, count, p=weights / weights.sum()), np.arange(count)
    sound = ~unstable[later]
    later = later[0][sound], later[1][sound]
    apart = states[1, sound][:, None] - states[later]
    return Walks(
        first=seen[0, sound],
        second=seen[1, sound],
        later=seen[later],
        goals=achieved[later],
        arrived=np.linalg.norm(apart, axis=-1) <= task.scoring.threshold,
        unstable=count - int(sound.sum()),
    )
