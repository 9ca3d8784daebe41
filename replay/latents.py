"""Latents beside a store's pictures: derived, tagged with their encoder, and never logged."""

from collections.abc import Iterable

import numpy as np

from farreach.core.batches import Encoded
from farreach.replay.store import EpisodeStore

VERSIONS_KEPT = 2  # the one being written, and the one that fetches under way still name


def latent_row_bytes(size: int) -> int:
    return VERSIONS_KEPT * 4 * (size + 1) if size else 0


class Latents:
    """One encoder's latents. Only the rollouts in `tickets` can be drawn with it."""

    def __init__(self, capacity: int, size: int) -> None:
        self.values = np.zeros((capacity, size), np.float32)
        self.log_weights = np.zeros(capacity, np.float32)
        self.tickets: set[int] = set()

    def write(self, store: EpisodeStore, rollouts: Iterable[Encoded]) -> None:
        for encoded in rollouts:
            if extent := store.extents.get(encoded.ticket):  # or it was evicted since the scan
                at = store.places(extent)
                self.values[at], self.log_weights[at] = encoded.latents, encoded.log_weights
                self.tickets.add(encoded.ticket)
