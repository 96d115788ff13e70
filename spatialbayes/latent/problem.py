"""A latent Gaussian model as plain arrays, and its lowering to the order and layout that the kernels use."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, csr_array

from spatialbayes.arrays import Floats, Integers, Positions, floats, positions
from spatialbayes.latent.families import Likelihood
from spatialbayes.latent.field import FieldPrior
from spatialbayes.latent.hyperpriors import Hyperpriors
from spatialbayes.sparse.determinant import BlendCurve
from spatialbayes.sparse.matrix import Rows, starts_of
from spatialbayes.sparse.pattern import Pattern, analyse, elimination_ranks, locate, reach

# Added to one diagonal entry for each constraint, as a share of that entry, so that an intrinsic precision can be
# factorised. It shapes proposals only, so its size does not affect the posterior.
_PIN = 1e-4


class Piece(NamedTuple):
    """One triangle of a fixed symmetric matrix, and the powers of the hyperparameters that weight it."""

    rows: Integers
    columns: Integers
    entries: Floats
    powers: Floats  # (hyperparameter, 2), as in `FieldPrior`


@dataclass(frozen=True)
class Problem:
    """Observations whose linear predictors are ``design @ latent``, where ``latent`` has a Gaussian prior."""

    likelihood: Likelihood
    first_guess: Floats  # linear predictors near the data, without the offset
    design: coo_array
    pieces: Sequence[Piece]
    pull: Floats
    determinant_powers: Floats
    curves: Sequence[tuple[int, BlendCurve]]
    zero_sums: Sequence[Integers]  # sets of latent unknowns that each sum to zero
    hyperpriors: Hyperpriors
    family_parameter: int  # which hyperparameter that is, or -1
    search_starts: Floats  # (start, sampled hyperparameter): a likely position first, then dispersed ones


class Layout(NamedTuple):
    """What the whitening map needs to know about a model's structure."""

    pattern: Pattern
    transposed_design: Rows
    piece_places: Positions  # where each of the prior's entries lies in the factor
    piece_entries: Floats  # those entries with the diagonal whole, and pinned
    constraints: Rows  # with explicit zeros wherever a forward solve fills in


class Model(NamedTuple):
    """A `Problem` with its unknowns in elimination order."""

    likelihood: Likelihood
    family_parameter: int
    design: Rows
    prior: FieldPrior
    hyperpriors: Hyperpriors
    layout: Layout


def reorder(matrix: coo_array, ranks: Integers) -> csr_array:
    """A matrix that acts on the latent unknowns, made to act on them in elimination order."""
    return csr_array((matrix.data, (matrix.row, ranks[matrix.col])), matrix.shape)


def lower(problem: Problem) -> tuple[Model, Integers]:
    """The model for the kernels, and the place of each latent unknown in its order."""
    size = problem.design.shape[1]
    rows, columns, entries = (np.concatenate([piece[part] for piece in problem.pieces]) for part in range(3))
    touched = csr_array((np.ones(problem.design.nnz), problem.design.coords), problem.design.shape)
    linked_rows, linked_columns = (touched.T @ touched).tocoo().coords
    all_rows, all_columns = np.concatenate([rows, linked_rows]), np.concatenate([columns, linked_columns])
    ranks = elimination_ranks(all_rows, all_columns, size)
    pattern = analyse(ranks[all_rows], ranks[all_columns], size)

    is_diagonal = rows == columns
    is_pinned = is_diagonal & np.isin(rows, [members[0] for members in problem.zero_sums])
    design = reorder(problem.design, ranks)
    layout = Layout(
        pattern,
        Rows.of(design.T.tocsr()),
        locate(pattern, ranks[rows], ranks[columns]),
        floats(entries * (1 + _PIN * is_pinned)),
        _constraints(pattern, [ranks[members] for members in problem.zero_sums]),
    )
    prior = FieldPrior(
        positions(np.cumsum([0, *(len(piece.entries) for piece in problem.pieces)])),
        positions(ranks[rows]),
        positions(ranks[columns]),
        floats(entries / (1 + is_diagonal)),
        floats([piece.powers for piece in problem.pieces]),
        floats(problem.pull[np.argsort(ranks)]),
        floats(problem.determinant_powers),
        np.array([owner for owner, _ in problem.curves], dtype=np.int64),
        padded([[curve.smallest, curve.largest, *curve.series] for _, curve in problem.curves]),
    )
    return Model(
        problem.likelihood, problem.family_parameter, Rows.of(design), prior, problem.hyperpriors, layout
    ), ranks


def padded(rows: Sequence[Sequence[float]]) -> Floats:
    """Rows of unequal length as one array, at least two wide, filled out with zeros."""
    table = np.zeros((len(rows), max([2, *map(len, rows)])))
    for target, row in zip(table, rows, strict=True):
        target[: len(row)] = row
    return table


def _constraints(pattern: Pattern, zero_sums: Sequence[Integers]) -> Rows:
    supports = [reach(pattern, members) for members in zero_sums]
    ones = [np.isin(support, members) for support, members in zip(supports, zero_sums, strict=True)]
    owners = np.repeat(np.arange(len(supports)), [len(support) for support in supports])
    return Rows(
        starts_of(owners, len(supports)),
        positions(np.concatenate([[], *supports])),
        floats(np.concatenate([[], *ones])),
    )
