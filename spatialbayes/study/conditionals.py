"""The normal distribution of a row's own effect, given everything else in the model but that row's observation.

A row's own effect is the freedom to move its predictor alone. In an unconstrained field that moves one level. In an
ICAR that sums to zero it raises one area by 1 - 1/m, lowers the others by 1/m, and raises the intercept by 1/m.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from spatialbayes.arrays import Floats, Integers
from spatialbayes.model.coefficients import standardise
from spatialbayes.model.priors import Fixed
from spatialbayes.model.structure import Power, Structure
from spatialbayes.model.terms import Term
from spatialbayes.study.posterior import Posterior

Slopes = tuple[Floats, Floats]  # of minus the log prior along the move, shaped (level, draw): gradient and curvature


@dataclass(frozen=True)
class _Move:
    term: Term
    is_possible: np.ndarray  # by level
    slopes: Callable[[Integers], Slopes]


def _strength(posterior: Posterior, powers: list[Power]) -> Floats:
    strength = np.ones(posterior.shape)
    for name, of_value, of_rest in powers:
        values = posterior.parameter(name)
        strength *= values**of_value * (1 - values) ** of_rest if of_rest else values**of_value
    return strength.ravel()


def _times(rows: csr_array, field: np.ndarray) -> Floats:
    """A sparse product that converts only the stored values that it needs."""
    used, columns = np.unique(rows.indices, return_inverse=True)
    return csr_array((rows.data, columns, rows.indptr), (rows.shape[0], len(used))) @ field[used].astype(float)


def _free_move(posterior: Posterior, term: Term, structure: Structure, field: np.ndarray) -> _Move:
    pieces = [(matrix.tocsr(), matrix.diagonal(), _strength(posterior, powers)) for matrix, powers in structure.pieces]

    def slopes(levels: Integers) -> Slopes:
        gradient = sum(_times(matrix[levels], field) * strength for matrix, _, strength in pieces)
        return gradient, sum(diagonal[levels, None] * strength for _, diagonal, strength in pieces)  # type: ignore[return-value]

    return _Move(term, np.ones(term.size, dtype=bool), slopes)


def _intrinsic_move(
    posterior: Posterior, term: Term, structure: Structure, field: np.ndarray, may_shift: bool
) -> _Move:
    model = posterior.model
    assert model.lattice
    lattice = model.lattice.rescaled() if term.main.call.kind == "bym2" else model.lattice
    laplacian, strength = lattice.laplacian().tocsr(), _strength(posterior, structure.pieces[0][1])
    has_level, sizes = lattice.has_level(term.main.rule), lattice.sizes
    # What raising a component's mean by 1 does to minus the log prior.
    gradients, curvatures = np.zeros((2, len(sizes), len(strength)))
    for component in np.flatnonzero(has_level):
        gradients[component] = strength * field[lattice.components == component].mean(axis=0, dtype=float)
        curvatures[component] = strength
    is_possible = has_level.copy()
    if may_shift and (~has_level).sum() == 1 and sizes[~has_level] > 1:
        coefficients = standardise(model)
        sampled = coefficients.sampled(posterior.parameters[: len(model.design.names)]).reshape(-1, len(strength))
        gradients[~has_level] = coefficients.precision[0] @ sampled - coefficients.pull[0] - gradients.sum(axis=0)
        curvatures[~has_level] = coefficients.precision[0, 0] + curvatures.sum(axis=0)
        is_possible[:] = True

    def slopes(levels: Integers) -> Slopes:
        component = lattice.components[levels]
        size = sizes[component, None]
        gradient = strength * _times(laplacian[levels], field) + gradients[component] / size
        return gradient, strength * lattice.degrees[levels, None] + curvatures[component] / size**2

    return _Move(term, is_possible[lattice.components], slopes)


def _moves(posterior: Posterior) -> Iterator[_Move]:
    model = posterior.model
    may_shift = "Intercept" in model.priors and not isinstance(model.priors["Intercept"], Fixed)
    # Series, products and weighted terms are left to plain importance sampling, whose Pareto k says if it fails.
    for term in (
        term for term in model.terms if term.partner is None and term.weights is None and term.kind.over != "time"
    ):
        for part, structure in zip(term.kind.parts, term.structures(model.lattice), strict=True):
            start = model.part_starts[term.name, part]
            field = posterior.fields[start : start + term.size].reshape(term.size, -1)
            if term.kind.is_intrinsic and part == "spatial":
                yield _intrinsic_move(posterior, term, structure, field, may_shift)
                may_shift = False  # two moves that shared the intercept would not be independent
            else:
                yield _free_move(posterior, term, structure, field)


def own_effects(posterior: Posterior) -> Callable[[Integers, Floats], tuple[Floats, Floats]]:
    """A function from fitted rows and their predictors to those predictors' conditional means and variances."""
    fitted = posterior.model.fitted_rows
    moves = [
        (move, move.is_possible & (np.bincount(move.term.index[fitted], minlength=len(move.is_possible)) == 1))
        for move in _moves(posterior)
    ]

    def conditional(rows: Integers, predictors: Floats) -> tuple[Floats, Floats]:
        means, variances = predictors.reshape(len(rows), -1).copy(), np.zeros((len(rows), predictors[0].size))
        for move, is_own in moves:
            levels = move.term.index[rows]
            if (own := is_own[levels]).any():
                gradient, curvature = move.slopes(levels[own])
                means[own] -= gradient / curvature
                variances[own] += 1 / curvature
        return means.reshape(predictors.shape), variances.reshape(predictors.shape)

    return conditional
