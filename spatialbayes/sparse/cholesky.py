"""The numeric factor P = LL', and what it gives: solves, the determinant and the inverse's diagonal.

A factor is an array laid out by a `Pattern`. It holds the reciprocals of L's diagonal, so that solves never divide.
"""

import math

import numpy as np

from spatialbayes.arrays import Floats, Positions
from spatialbayes.compiler import allocating_kernel, inlined, kernel
from spatialbayes.sparse.matrix import ONE, gather, scatter
from spatialbayes.sparse.pattern import Pattern

# A pivot this far below its diagonal entry is rounding error. Flooring it keeps the factor invertible.
_SMALLEST_PIVOT = 1e-15


@inlined
def _apply_update(pattern: Pattern, factor: Floats, first: int, end: int, length: int, work: Floats) -> None:
    """Subtract a run of columns, four at a time so that they share the cost of scattering."""
    starts, rows = pattern.starts, pattern.rows
    while first + 4 <= end:
        one, two = np.uint64(starts[first + 1] - length), np.uint64(starts[first + 2] - length)
        three, four = np.uint64(starts[first + 3] - length), np.uint64(starts[first + 4] - length)
        heads = factor[one], factor[two], factor[three], factor[four]
        for step in range(np.uint64(length)):
            work[rows[four + step]] -= (
                heads[0] * factor[one + step]
                + heads[1] * factor[two + step]
                + heads[2] * factor[three + step]
                + heads[3] * factor[four + step]
            )
        first += 4
    for column in range(first, end):
        head = np.uint64(starts[column + 1] - length)
        scatter(rows, factor, head, starts[column + 1], -factor[head], work)


@kernel
def factorise(pattern: Pattern, factor: Floats, work: Floats) -> float:
    """Overwrite a matrix's lower triangle with its factor, and return log det L. Overwrites ``work``."""
    starts, rows, updates = pattern.starts, pattern.rows, pattern.updates
    log_determinant, product = 0.0, 1.0
    for column in range(len(starts) - 1):
        diagonal, end = starts[column], starts[column + 1]
        for entry in range(diagonal, end):
            work[rows[entry]] = factor[entry]
        for update in range(pattern.update_starts[column], pattern.update_starts[column + 1]):
            first, last, length = updates[update, 0], updates[update, 1], updates[update, 2]
            _apply_update(pattern, factor, np.int64(first), np.int64(last), np.int64(length), work)
        root = math.sqrt(max(work[column], _SMALLEST_PIVOT * factor[diagonal]))
        factor[diagonal] = reciprocal = 1.0 / root
        for entry in range(diagonal + ONE, end):
            factor[entry] = work[rows[entry]] * reciprocal
        product *= root
        if not 1e-100 < product < 1e100:  # one logarithm for many columns
            log_determinant, product = log_determinant + math.log(product), 1.0
    return log_determinant + math.log(product)


@inlined
def _eliminate(pattern: Pattern, factor: Floats, column: int, vector: Floats) -> None:
    diagonal = pattern.starts[column]
    vector[column] = solved = vector[column] * factor[diagonal]
    scatter(pattern.rows, factor, diagonal + ONE, pattern.starts[column + 1], -solved, vector)


@kernel
def solve_lower(pattern: Pattern, factor: Floats, vector: Floats) -> None:
    """Overwrite ``vector`` with L⁻¹ times it."""
    for column in range(len(vector)):
        _eliminate(pattern, factor, column, vector)


@kernel
def solve_lower_within(pattern: Pattern, factor: Floats, columns: Positions, vector: Floats) -> None:
    """`solve_lower` for a vector whose solution is zero outside ``columns``, as `reach` finds them."""
    for column in columns:
        _eliminate(pattern, factor, column, vector)


@kernel
def solve_upper(pattern: Pattern, factor: Floats, vector: Floats) -> None:
    """Overwrite ``vector`` with L⁻ᵀ times it."""
    for column in range(len(vector) - 1, -1, -1):
        diagonal = pattern.starts[column]
        known = gather(pattern.rows, factor, diagonal + ONE, pattern.starts[column + 1], vector)
        vector[column] = (vector[column] - known) * factor[diagonal]


@kernel
def multiply_upper(pattern: Pattern, factor: Floats, vector: Floats) -> None:
    """Overwrite ``vector`` with L' times it."""
    for column in range(len(vector)):
        diagonal = pattern.starts[column]
        below = gather(pattern.rows, factor, diagonal + ONE, pattern.starts[column + 1], vector)
        vector[column] = vector[column] / factor[diagonal] + below


@allocating_kernel
def selected_inverse(pattern: Pattern, factor: Floats) -> Floats:
    """The entries of P⁻¹ that lie in the factor's pattern, by Takahashi's recursion from the last column."""
    starts, rows = pattern.starts, pattern.rows
    size = len(starts) - 1
    inverse, ratios, sums = np.empty(len(factor)), np.zeros(size), np.zeros(size)
    for column in range(size - 1, -1, -1):
        diagonal, end = starts[column], starts[column + 1]
        for entry in range(diagonal + ONE, end):
            ratios[rows[entry]], sums[rows[entry]] = factor[entry] * factor[diagonal], 0.0
        for entry in range(diagonal + ONE, end):
            row = rows[entry]
            sums[row] += gather(rows, inverse, starts[row], starts[row + 1], ratios)
            scatter(rows, inverse, starts[row] + ONE, starts[row + 1], ratios[row], sums)
        inverse[diagonal] = factor[diagonal] ** 2
        for entry in range(diagonal + ONE, end):
            row = rows[entry]
            inverse[entry] = -sums[row]
            inverse[diagonal] += ratios[row] * sums[row]
            ratios[row] = 0.0
    return inverse
