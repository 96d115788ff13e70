"""The log determinant of a blend of two matrices, as a smooth function of the share of each."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebinterpolate

from spatialbayes.arrays import Floats, floats
from spatialbayes.compiler import kernel


class BlendCurve(NamedTuple):
    """The sum of log(1 - share + share * e) over positive eigenvalues e, as a Chebyshev series.

    The series is in the position log((share + rest / largest) / (rest + share * smallest)), where rest = 1 - share.
    That maps all shares in [0, 1] to a finite stretch and puts every singularity a distance pi from it, so the series
    converges geometrically however small the least eigenvalue is.
    """

    smallest: float
    largest: float
    series: Floats


def tabulate(function: Callable[[float, float], float], smallest: float, largest: float) -> BlendCurve:
    """Fit ``function(share, rest)``, given bounds on its eigenvalues."""
    smallest, largest = min(smallest, 0.5), max(largest, 2.0)
    low, high = -math.log(largest), -math.log(smallest)

    def at_nodes(nodes: Floats) -> list[float]:
        stretched = np.exp(low + (high - low) * (nodes + 1) / 2)
        shares, rests = stretched - 1 / largest, 1 - stretched * smallest
        return [
            function(share, rest)
            for share, rest in zip(shares / (shares + rests), rests / (shares + rests), strict=True)
        ]

    digits_per_term = math.asinh(2 * math.pi / (high - low)) / math.log(10)
    return BlendCurve(smallest, largest, floats(chebinterpolate(at_nodes, math.ceil(12 / digits_per_term))))


@kernel
def blend_value(smallest: float, largest: float, series: Floats, share: float, rest: float) -> float:
    """Evaluate a `BlendCurve` by Clenshaw's recurrence."""
    stretch = math.log((share * largest + rest) / (rest + share * smallest)) / math.log(largest / smallest)
    node = 2 * stretch - 1
    current = previous = 0.0
    for degree in range(len(series) - 1, 0, -1):
        current, previous = series[degree] + 2 * node * current - previous, current
    return series[0] + node * current - previous
