"""A batched task in NumPy: a boat on a lake, which must sail round a wall to far goals.

farreach train point-maze task.name=examples/own_task.py:Lake task.current=0.02
"""

from dataclasses import dataclass

import numpy as np

from farreach.tasks import Pairs, Scoring, Simulation, Task, TaskSpec, View, option

SHORE, TIP, SPEED = 5.0, 2.0, 0.2  # the lake is ±5 m, and the wall runs along x = 0 up to y = 2


@dataclass(frozen=True)
class LakeConfig:
    current: float = option(0.0, "The drift along y, in m a step.", ge=-0.1, le=0.1)


def blocked(here, there):
    """Whether the straight line between two places meets the wall."""
    (x, y), (far_x, far_y) = here.T, there.T
    crosses = (x < 0) != (far_x < 0)
    return crosses & (y + (far_y - y) * x / np.where(crosses, x - far_x, 1) < TIP)


def path_length(here, there):
    by_the_tip = sum(np.linalg.norm(end - (0, TIP), axis=1) for end in (here, there))
    return np.where(blocked(here, there), by_the_tip, np.linalg.norm(there - here, axis=1))


class Boats(Simulation):
    def __init__(self, current):
        self.current = current

    def reset(self, pairs, seed):
        self.places, self.goals = pairs.start, pairs.goal
        return self.view()

    def desired(self):
        return self.goals.astype(np.float32)

    def step(self, actions):
        ahead = (self.places + SPEED * actions + (0, self.current)).clip(-SHORE, SHORE)
        stopped = blocked(self.places, ahead)
        ahead[stopped, 0] = self.places[stopped, 0]  # it slides along the wall
        self.places = ahead
        return self.view()

    def view(self):
        seen, never = self.places.astype(np.float32), np.zeros(len(self.places), bool)
        error = path_length(self.places, self.goals)
        return View(seen, seen, self.places, error, terminated=never, unstable=never)


class Lake(Task):
    Config = LakeConfig
    spec = TaskSpec((2,), goal_shape=None, pixels=False, action_size=2, episode_steps=40)
    scoring = Scoring("m", threshold=0.4, edges=(0.4, 3, 6, 12), train_radius=3, ends_at_goal=True)

    def simulate(self, count, domain=0):
        return Boats(self.config.current)

    def evaluation_pairs(self, rng, count, low, high):
        found = np.empty((0, 2, 2))  # pair, start or goal, axis
        while len(found) < count:
            ends = rng.uniform(-SHORE, SHORE, (8 * count, 2, 2))
            distance = path_length(ends[:, 0], ends[:, 1])
            found = np.concatenate([found, ends[(low < distance) & (distance <= high)]])
        start, goal = found[:count, 0], found[:count, 1]
        distance = path_length(start, goal)
        return Pairs(start, goal, distance, time_limit=np.ceil(10 * distance + 20).astype(int))
