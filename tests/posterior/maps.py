"""Small maps, as dense neighbour matrices."""

import numpy as np
from libpysal.graph import Graph
from scipy.linalg import block_diag


def grid(rows, columns):
    def path(size):
        return np.eye(size, k=1) + np.eye(size, k=-1)

    return np.kron(path(rows), np.eye(columns)) + np.kron(np.eye(rows), path(columns))


def cycle(size):
    forward = np.roll(np.eye(size), 1, axis=1)
    return forward + forward.T


def scattered(*components):
    """One map of these components, with their areas interleaved so that nothing can rely on their order."""
    neighbours = block_diag(*components)
    order = np.random.default_rng(0).permutation(len(neighbours))
    return neighbours[np.ix_(order, order)]


def area_ids(neighbours):
    return np.array([f"a{area:03}" for area in range(len(neighbours))])


def as_graph(neighbours):
    ids = area_ids(neighbours)
    return Graph.from_dicts({str(id): ids[row > 0].tolist() for id, row in zip(ids, neighbours, strict=True)})


ISLAND, PAIR = grid(1, 1), grid(1, 2)
SEVEN = scattered(grid(2, 2), PAIR, ISLAND)

# The package treats components of up to 24 areas differently from larger ones.
MAPS = {
    "small": grid(3, 4),
    "large": grid(2, 14),
    "small pieces": scattered(grid(2, 3), grid(1, 3), PAIR, ISLAND),
    "mainland": scattered(grid(2, 13), grid(1, 3), ISLAND),
    "either side of 24": scattered(grid(3, 9), grid(5, 5), grid(4, 6), ISLAND),
    "small tie": scattered(cycle(4), grid(1, 4), PAIR, ISLAND),
    "large tie": scattered(grid(5, 5), cycle(25)),
    "islands": scattered(*[ISLAND] * 6),
    "chain": grid(1, 40),
}
