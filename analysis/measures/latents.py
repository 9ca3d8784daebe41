"""How alike an encoder sees the same states in two domains, and how much of them it keeps.

Latents have shape (states, size), and row i is the same state in every argument.
"""

import numpy as np
from scipy.spatial.distance import cdist, pdist

from farreach.core.task import Array

SMALLEST_NORM = 0.01


def latent_error_rate(latents: Array, reference: Array) -> float | None:
    """LER: the mean of ‖latent − reference‖ / ‖latent‖. A collapsed encoder scores a perfect 0."""
    if not _finite(latents, reference):
        return None
    size = np.maximum(np.linalg.norm(latents, axis=1), SMALLEST_NORM)
    return float(np.mean(np.linalg.norm(latents - reference, axis=1) / size))


def probe_error(latents: Array, reference: Array, states: Array) -> float | None:
    """The mean error of reading each state off the nearest `reference` latent of another state."""
    if not _finite(latents, reference):
        return None
    gaps = cdist(latents, reference)
    np.fill_diagonal(gaps, np.inf)
    return float(np.linalg.norm(states[gaps.argmin(axis=1)] - states, axis=1).mean())


def chance_error(states: Array) -> float:
    """What `probe_error` gives on average for latents that say nothing of the state."""
    return float(pdist(states).mean())


def _finite(*arrays: Array) -> bool:
    return all(np.isfinite(array).all() for array in arrays)
