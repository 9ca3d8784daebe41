import itertools
from math import hypot, sqrt

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from farreach.envs.maze.distance import ShortestPaths
from farreach.envs.maze.text import BUILT_IN, arrows, parse_maze

RING = ".>.\n.#.\n..."


@pytest.mark.parametrize(
    ("text", "start", "goal", "length"),
    [
        ("....\n....", (0.1, 0.2), (3.1, 1.0), hypot(3, 0.8)),
        ("...\n##.\n...", (0, 0), (0, 2), 1 + 2 * hypot(1.5, 0.5)),
        ("...\n.#.\n...", (0, 0), (2, 2), 2 * hypot(1.5, 0.5)),
        # The walls touch at a corner, and the straight line passes exactly through it.
        ("....\n.#..\n..#.\n....", (2, 1), (1, 2), 2 + sqrt(2)),
        (RING, (0, 0), (2, 0), 2),
        (RING, (2, 0), (0, 0), 1 + 2 * hypot(1.5, 0.5)),
        (RING, (1.2, 0), (0.9, 0), hypot(0.3, 0.5) + 3 + hypot(0.4, 0.5)),
        (RING, (1, 1), (0, 0), np.inf),
        (RING, (0, 0), (40, -3), np.inf),
    ],
)
def test_lengths_agree_with_geometry(text, start, goal, length):
    paths = ShortestPaths(parse_maze(text.encode(), "m"))
    assert paths.lengths(start, goal) == pytest.approx(length, abs=2e-3)


@pytest.mark.parametrize("name", BUILT_IN)
def test_lengths_agree_with_a_search_on_a_fine_lattice(name):
    plan, fine = parse_maze(BUILT_IN[name].read_bytes(), name), 9
    free = (plan != "#").repeat(fine, 0).repeat(fine, 1)
    doors = arrows(plan).repeat(fine, 0).repeat(fine, 1)
    index = np.arange(free.size).reshape(free.shape)
    y, x = np.nonzero(free)
    edges = []
    for dx, dy in itertools.product(range(-3, 4), repeat=2):
        if np.gcd(dx, dy) == 1:
            ok = free[y + dy, x + dx] & free[y + dy // 2, x + dx // 2]
            ok &= doors[y, x] @ (dx, dy) >= 0
            ends = index[y, x][ok], index[y + dy, x + dx][ok]
            edges.append((np.full(ok.sum(), hypot(dx, dy) / fine), *ends))
    weights, sources, targets = map(np.concatenate, zip(*edges, strict=True))
    graph = coo_array((weights, (sources, targets)), shape=(free.size, free.size))
    cells = np.argwhere(plan == ".")
    centres = index[tuple((cells * fine + fine // 2).T)]
    expected = dijkstra(graph, indices=centres[::9])[:, centres]

    found = ShortestPaths(plan).lengths(cells[::9, None, ::-1], cells[None, :, ::-1])
    # The lattice keeps a twentieth of a metre off each corner, and has only 32 directions.
    np.testing.assert_allclose(found, expected, rtol=0.06)
