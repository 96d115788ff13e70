"""Where a Cholesky factor has entries: found once, and used for every matrix of that shape."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array
from scipy.sparse.linalg import spilu

from spatialbayes.arrays import Integers, Positions, positions
from spatialbayes.compiler import allocating_kernel
from spatialbayes.sparse.matrix import groups_of, starts_of


class Pattern(NamedTuple):
    """The lower factor by columns, each with its diagonal first, and the updates that each column receives.

    An update comes from a run of neighbouring columns whose last ``length`` entries lie in the same rows.
    """

    starts: Positions
    rows: Positions
    update_starts: Positions
    updates: Positions  # one row each: first column, end column, length


def elimination_ranks(rows: Integers, columns: Integers, size: int) -> Integers:
    """For each unknown of a symmetric matrix with these entries, its place in an order that keeps the factor sparse."""
    off_diagonal = rows != columns
    links = np.concatenate(
        [[rows[off_diagonal], columns[off_diagonal]], [columns[off_diagonal], rows[off_diagonal]]], 1
    )
    degree = np.bincount(links[0], minlength=size)
    # Minimum degree takes quadratic time over nearly full rows, such as an intercept's. They belong last anyway.
    is_dense = degree > max(32, 8 * np.sqrt(size))
    links = links[:, ~is_dense[links].any(axis=0)]
    diagonal = np.arange(size)
    entries = np.concatenate([np.full(links.shape[1], -1.0), degree + 1.0])
    dominant = csc_array((entries, np.concatenate([links, [diagonal, diagonal]], 1).astype(np.int32)), (size, size))
    options = {"permc_spec": "MMD_AT_PLUS_A", "diag_pivot_thresh": 0, "options": {"SymmetricMode": True}}
    ranks = spilu(dominant, drop_tol=1, fill_factor=1, **options).perm_c
    return np.argsort(np.argsort(ranks + size * is_dense))


def analyse(rows: Integers, columns: Integers, size: int) -> Pattern:
    """The pattern of the factor of a symmetric matrix with these entries, which may be in either triangle."""
    later, earlier = np.maximum(rows, columns), np.minimum(rows, columns)
    starts, factor_rows = _fill(starts_of(later, size), positions(earlier[np.argsort(later)]))
    return Pattern(starts, factor_rows, *_updates(starts.astype(np.int64), factor_rows))


def locate(pattern: Pattern, rows: Integers, columns: Integers) -> Positions:
    """Where these entries, of either triangle, are stored."""
    size = len(pattern.starts) - 1
    keys = groups_of(pattern.starts) * size + pattern.rows
    return positions(np.searchsorted(keys, np.minimum(rows, columns) * size + np.maximum(rows, columns)))


def reach(pattern: Pattern, sources: Integers) -> Positions:
    """The entries that a forward solve can fill when only ``sources`` start non-zero."""
    reached = np.zeros(len(pattern.starts) - 1, dtype=np.bool_)
    reached[sources] = True
    _mark_ancestors(pattern.starts, pattern.rows, reached)
    return positions(np.flatnonzero(reached))


@allocating_kernel
def _mark_ancestors(starts: Positions, rows: Positions, reached: np.ndarray) -> None:
    for column in range(len(reached)):
        if reached[column] and starts[column] + 1 < starts[column + 1]:
            reached[rows[starts[column] + 1]] = True


@allocating_kernel
def _fill(row_starts: Positions, columns: Positions) -> tuple[Positions, Positions]:
    """Each row of the factor is a subtree of the elimination tree: walk them once to count, and once to record."""
    size = len(row_starts) - 1
    parent, seen = np.empty(size, np.int64), np.empty(size, np.int64)
    starts, filled, rows = np.empty(size + 1, np.uint32), np.empty(size, np.uint32), np.empty(0, np.uint32)
    for recording in range(2):
        for row in range(size):
            parent[row], seen[row], filled[row] = -1, row, 1
            if recording:
                rows[starts[row]] = row
            for entry in range(row_starts[row], row_starts[row + 1]):
                column = np.int64(columns[entry])
                while seen[column] != row:
                    if recording:
                        rows[starts[column] + filled[column]] = row
                    if parent[column] < 0:
                        parent[column] = row
                    seen[column] = row
                    filled[column] += 1
                    column = parent[column]
        if not recording:
            starts[0] = 0
            for column in range(size):
                starts[column + 1] = starts[column] + filled[column]
            rows = np.empty(starts[size], np.uint32)
    return starts, rows


def _updates(starts: Integers, rows: Positions) -> tuple[Positions, Positions]:
    size, counts = len(starts) - 1, np.diff(starts)
    continues = (counts[:-1] == counts[1:] + 1) & (rows[starts[:-2] + 1] == np.arange(1, size))
    leads = np.concatenate([[True], ~continues])
    run_end = np.append(np.flatnonzero(leads)[1:], size)[leads.cumsum() - 1]
    column = groups_of(starts)
    entries = np.flatnonzero(leads[column] & (rows != column))
    entries = entries[np.argsort(rows[entries], kind="stable")]
    first, target = column[entries], rows[entries]
    updates = np.column_stack([first, np.minimum(run_end[first], target), starts[first + 1] - entries])
    return starts_of(target, size), positions(updates)
