"""The rows of a store that a request may draw, and how likely each is."""

from typing import Protocol

import numpy as np

from farreach.core.batches import Source
from farreach.core.task import Array
from farreach.replay.latents import Latents
from farreach.replay.store import EpisodeStore


class Population(Protocol):
    @property
    def weight(self) -> float:
        """Comparable between shards, which are drawn from in proportion to it."""

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        """Row numbers, of shape (count,), or (count, domains) for aligned tuples."""


def population(
    store: EpisodeStore, source: Source, domain: int | None, latents: Latents | None
) -> Population:
    least_left = 1 if source in ("transitions", "aligned") else 0
    if domain is None and latents is None and source != "aligned":  # whatever the store's size
        whole = [(store.head, store.tail - store.head, store.steps if least_left else store.states)]
        return _Uniform(store, whole, least_left)
    extents = [
        extent
        for ticket, extent in store.extents.items()
        if latents is None or ticket in latents.tickets
    ]
    if source == "aligned":
        tuples = [extent for extent in extents if len(extent.domains) > 1]
        views = len(tuples[0].domains) if tuples else 0
        return _Aligned(store, [(each.start, each.rows, each.steps) for each in tuples], views)
    blocks = [
        (each.start + view * each.rows, each.rows, each.steps + (1 - least_left) * each.episodes)
        for each in extents
        for view, seen_in in enumerate(each.domains)
        if domain in (None, seen_in)
    ]
    if source == "skewed" and latents is not None:
        return _Skewed(store, blocks, latents)
    return _Uniform(store, blocks, least_left)


class _Uniform:
    """Blocks are (first row, rows, rows that qualify). A row that does not is drawn again."""

    def __init__(
        self, store: EpisodeStore, blocks: list[tuple[int, int, int]], least_left: int
    ) -> None:
        self._left, self._least_left = store.columns["left"], least_left
        self._starts, self._sizes, qualified = np.array(blocks, np.int64).reshape(-1, 3).T
        self._ends = np.cumsum(self._sizes)
        self._shifts = self._starts - (self._ends - self._sizes)
        self.weight = float(qualified.sum())

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        share = self.weight / self._ends[-1]  # a third at least
        found = np.empty(0, np.int64)
        while len(found) < count:
            rows = rng.integers(self._ends[-1], size=int((count - len(found)) / share * 1.02) + 8)
            block = np.searchsorted(self._ends, rows, "right") if len(self._ends) > 1 else 0
            rows += self._shifts[block]
            qualifies = self._left.take(rows % len(self._left)) >= self._least_left
            found = np.concatenate([found, rows[qualifies]])
        return found[:count]


class _Aligned(_Uniform):
    """Draws from each rollout's first view; the others lie whole blocks further on."""

    def __init__(self, store: EpisodeStore, blocks: list[tuple[int, int, int]], views: int) -> None:
        super().__init__(store, blocks, least_left=1)
        self._views, self._store = views, store

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        first = super().draw(rng, count)
        sizes = self._sizes[np.searchsorted(self._starts, first, "right") - 1]
        rows = first[:, None] + sizes[:, None] * np.arange(self._views)
        domains = self._store.columns["domain"][rows % self._store.capacity]
        return np.take_along_axis(rows, domains.argsort(axis=1), axis=1)


class _Skewed:
    def __init__(
        self, store: EpisodeStore, blocks: list[tuple[int, int, int]], latents: Latents
    ) -> None:
        ranges = [np.arange(start, start + size) for start, size, _ in blocks]
        rows = np.concatenate([np.empty(0, np.int64), *ranges])
        self._rows = rows[store.columns["left"][rows % store.capacity] >= 0]
        log_weights = latents.log_weights[self._rows % store.capacity].astype(np.float64)
        self._totals = np.cumsum(np.exp(log_weights.clip(-300, 300)))
        self.weight = float(self._totals[-1]) if blocks else 0.0

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        rows: Array = self._rows[np.searchsorted(self._totals, rng.random(count) * self.weight)]
        return rows
