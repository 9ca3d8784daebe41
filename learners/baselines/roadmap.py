"""A graph over the places in some transitions, with the shortest path between any two nodes."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from torch import Tensor

from farreach.core.task import Array
from farreach.core.theory import path_relaxation

_CHUNK = 4096  # places that are compared with all nodes at once
Places = TypeVar("Places", Array, Tensor)


@dataclass(frozen=True)
class Roadmap:
    """Tables are (from, to). A node's **cell** is the places that are nearer to it than to any."""

    nodes: Array
    lengths: Array  # where there is no path, twice the longest
    onward: Array  # the next node of the path; the first itself, where there is none to take

    @classmethod
    def of(cls, before: Array, after: Array, count: int) -> "Roadmap":
        """An edge joins two nodes only where a step led from the one's cell into the other's.

        So no edge passes through a wall, unless a cell does.
        """
        nodes = _spread_out(before, count)
        starts, ends = _cells_in_chunks(before, nodes), _cells_in_chunks(after, nodes)
        edges = np.full((len(nodes), len(nodes)), np.inf, np.float32)
        edges[starts, ends] = np.linalg.norm(nodes[starts] - nodes[ends], axis=1)
        lengths = path_relaxation(edges).astype(np.float32)
        np.fill_diagonal(edges, np.inf)
        onward = np.arange(len(nodes))[:, None].repeat(len(nodes), axis=1)
        for node, own in enumerate(edges):
            if len(near := np.flatnonzero(np.isfinite(own))):
                best = near[(own[near, None] + lengths[near]).argmin(axis=0)]
                onward[node] = np.where(np.isfinite(lengths[node]), best, node)
                onward[node, node] = node
        known = np.isfinite(lengths)
        return cls(nodes, np.where(known, lengths, 2 * lengths[known].max()), onward)


def _spread_out(places: Array, count: int) -> Array:
    """Each in turn is the farthest from those before it, so that seldom visited places get some."""
    axes, gaps, chosen = places.T.copy(), np.full(len(places), np.inf, places.dtype), [0]
    while len(chosen) < count:
        np.minimum(gaps, np.square(axes - axes[:, chosen[-1], None]).sum(axis=0), out=gaps)
        if not gaps.any():  # as on a grid with fewer cells
            break
        chosen.append(int(gaps.argmax()))
    return places[chosen]


def cells(places: Places, nodes: Places) -> Places:
    """The nearest node of each place."""
    nearest: Places = ((nodes**2).sum(1) / 2 - places @ nodes.T).argmin(1)
    return nearest


def _cells_in_chunks(places: Array, nodes: Array) -> Array:
    parts = (places[at : at + _CHUNK] for at in range(0, len(places), _CHUNK))
    return np.concatenate([cells(part, nodes) for part in parts])
