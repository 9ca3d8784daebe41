"""Random streams, derived from the run's seed and from what they are for.

No stream has state worth saving: a rollout's comes from its ticket and a batch's from its update,
so a retried call repeats itself and a resumed run continues exactly.
"""

import zlib

import numpy as np


def stream(seed: int, purpose: str, *indices: int) -> np.random.Generator:
    key = (zlib.crc32(purpose.encode()), *indices)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def draw_seed(rng: np.random.Generator) -> int:
    """A seed for a generator of another kind, or in another process."""
    return int(rng.integers(2**63))
