"""Fields over time. Their unknowns lie on every step from the first period to the last, gaps included."""

import numpy as np
from scipy.sparse import coo_array, diags_array

from spatialbayes.arrays import Floats, Integers
from spatialbayes.model.structure import Power, Structure, entries


def _observed(steps: Integers) -> coo_array:
    return entries((len(steps), steps[-1] + 1), (np.arange(len(steps)), steps, np.ones(len(steps))))


def walk_precision(length: int, order: int) -> coo_array:
    """Of a series whose differences of this order are standard normal."""
    stencil = [-1.0, 1.0] if order == 1 else [1.0, -2.0, 1.0]
    differences = diags_array(stencil, offsets=range(order + 1), shape=(length - order, length))
    return (differences.T @ differences).tocoo()


def random_walk(steps: Integers, order: int) -> Structure:
    """Sums to zero over the periods in the data. A second-order walk's linear trend has a flat prior."""
    return Structure(_observed(steps), [(walk_precision(steps[-1] + 1, order), [])], zero_sums=[steps], flat=order - 1)


def walk_root(steps: Integers, order: int) -> Floats:
    """Orthogonal columns V with V V' the covariance of a walk that has no mean and, for order 2, no linear trend."""
    paths = np.maximum(steps[:, None] - np.arange(order - 1, steps[-1]), 0).astype(float)  # each innovation's effect
    paths = np.minimum(paths, 1.0) if order == 1 else paths
    polynomials = np.linalg.qr(np.vander(steps - steps.mean(), order))[0]
    vectors, sizes, _ = np.linalg.svd(paths - polynomials @ (polynomials.T @ paths), full_matrices=False)
    return (vectors * sizes)[:, : len(steps) - order]


def cosines(size: int) -> Floats:
    """An orthonormal basis, the constant first, whose other columns are those of a first-order walk without gaps."""
    waves = np.cos(np.pi * np.outer(np.arange(size) + 0.5, np.arange(size)) / size)
    return waves / np.linalg.norm(waves, axis=0)


def autoregression(steps: Integers, share: str, is_stationary: bool) -> Structure:
    """With rho = 2 share - 1. Writing it as share - rest makes the precision a sum of three fixed matrices."""
    length = steps[-1] + 1
    ends = np.zeros(length)
    ends[[0, -1] if is_stationary else -1] = 1.0
    scale, power = (0.25, -1) if is_stationary else (1.0, 0)  # the stationary one is divided by 1 - rho² = 4 share rest

    def band(sign: float) -> coo_array:
        return scale * diags_array([sign, 2 - ends, sign], offsets=[-1, 0, 1], shape=(length, length)).tocoo()

    pieces = [
        (band(-1.0), [Power(share, 2 + power, power)]),
        (band(1.0), [Power(share, power, 2 + power)]),
        (diags_array(2 * scale * ends).tocoo(), [Power(share, 1 + power, 1 + power)]),
    ]
    return Structure(_observed(steps), pieces, [Power(share, power * (length - 1), power * (length - 1))])
