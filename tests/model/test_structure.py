"""BYM2's scaling, and the distance behind the penalised-complexity prior."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

from spatialbayes.model.complexity import distance
from spatialbayes.model.structure import Lattice


def lattice(size, links):
    first, second = np.transpose(links)
    return Lattice(csr_array((np.ones(2 * len(first)), (np.r_[first, second], np.r_[second, first])), (size, size)))


PIECES = lattice(10, [(0, 1), (2, 3), (3, 4), (5, 6), (6, 7), (7, 8), (8, 5)])


def test_a_pair_a_path_a_cycle_and_an_island_are_each_scaled_alone():
    np.testing.assert_allclose(PIECES.scaling, [0.25] * 2 + [0.409337] * 3 + [0.3125] * 4 + [1], atol=1e-6)


@pytest.mark.parametrize(
    ("place", "name", "factor"),
    [("scotland", "edges.csv", 0.5578), ("scotland", "edges_connected.csv", 0.4853), ("nyc", "edges.csv", 0.7137)],
)
def test_published_scaling_factors(shared, place, name, factor):
    ends, ids = pd.factorize(pd.read_csv(shared / place / name, dtype=str).to_numpy().ravel())
    np.testing.assert_allclose(lattice(len(ids), ends.reshape(-1, 2)).scaling, factor, atol=6e-5)


@pytest.mark.parametrize("rule", ["levels", "inla", "geobugs"])
def test_the_distance_is_that_of_the_dense_divergence(rule):
    together = PIECES.components[:, None] == PIECES.components
    covariance = (
        np.linalg.pinv(PIECES.laplacian().toarray()) / PIECES.scaling
        + together * PIECES.has_level(rule)[PIECES.components]
    )
    phi = np.array([0.01, 0.5, 0.9999])
    blends = [(1 - share) * np.eye(10) + share * covariance for share in phi]
    expected = [np.sqrt(np.trace(blend) - 10 - np.linalg.slogdet(blend)[1]) for blend in blends]
    np.testing.assert_allclose(distance(PIECES, rule, phi), expected, rtol=1e-7)
