"""Training episodes that begin where the last ones ended, so that new places must be walked to."""

from collections import Counter

import numpy as np

from farreach.actors.evaluation import select
from farreach.core.task import Array, Continuing, Pairs, Roaming, Simulation, View

_OFFERS = 8  # near goals, of which an episode takes the one in the least visited place
_SQUARES = 4  # in which visits are counted, along a training radius


class Roamer:
    """One actor's simulations. Each begins at the origin, and goes back only if it fails."""

    def __init__(self, task: Roaming, origin: Array, radius: float, count: int) -> None:
        self._task, self._origin, self._square = task, origin, radius / _SQUARES
        self._places, self._going = np.tile(origin, (count, 1)), np.zeros(count, bool)
        self._visits: Counter[tuple[int, ...]] = Counter()

    def pairs(self, rng: np.random.Generator) -> Pairs:
        offers = self._task.pairs_from(rng, self._places.repeat(_OFFERS, axis=0))
        visits = np.reshape([self._visits[at] for at in self._squares(offers.goal)], (-1, _OFFERS))
        return select(offers, _OFFERS * np.arange(len(visits)) + visits.argmin(axis=1))

    def begin(self, simulation: Simulation, pairs: Pairs, seed: int) -> View:
        if isinstance(simulation, Continuing):
            return simulation.go_on(pairs, seed, self._going)
        return simulation.reset(pairs, seed)

    def note(self, paths: Array, failed: Array) -> None:
        """Takes the achieved goals of a rollout, as (episode, time, axis)."""
        self._going = ~failed
        self._places = np.where(failed[:, None], self._origin, paths[:, -1])
        self._visits.update(self._squares(paths[self._going].reshape(-1, paths.shape[2])))

    def _squares(self, places: Array) -> list[tuple[int, ...]]:
        return list(map(tuple, np.rint(places / self._square).astype(int).tolist()))
