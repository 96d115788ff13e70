"""From a model as users state it to the sampler's arrays, and from its draws back to named parameters."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array, csr_array

from spatialbayes.arrays import Floats
from spatialbayes.latent.problem import Piece, Problem
from spatialbayes.model.coefficients import Coefficients, standardise
from spatialbayes.model.hyperparameters import lower_hyperpriors, sampling_order, search_starts
from spatialbayes.model.specification import Specification
from spatialbayes.model.structure import Power, entries


@dataclass(frozen=True)
class Lowered:
    """The latent unknowns are the sampled coefficients, and then those of each part of each term."""

    problem: Problem
    coefficients: Coefficients
    coefficient_map: coo_array  # to the reported coefficients, less their origin
    field_map: coo_array  # to each part's value at each level
    summary_order: list[int]  # of the hyperparameters

    def parameters(self, coefficients: Floats, hyperparameters: Floats) -> Floats:
        """Draws shaped (quantity, chain, draw), in the order of the summary."""
        return np.concatenate(
            [coefficients + self.coefficients.origin[:, None, None], hyperparameters[self.summary_order]]
        )


def _power_table(names: list[str], powers: list[Power]) -> Floats:
    table = np.zeros((len(names), 2))
    for name, *exponents in powers:
        table[names.index(name)] += exponents
    return table


def _piece(matrix: coo_array, first: int, powers: Floats) -> Piece:
    lower = matrix.row >= matrix.col
    rows, columns = (first + index[lower].astype(np.int64) for index in matrix.coords)
    return Piece(rows, columns, matrix.data[lower], powers)


def _dense_entries(matrix: Floats) -> tuple[np.ndarray, np.ndarray, Floats]:
    rows, columns = np.nonzero(matrix)
    return rows, columns, matrix[rows, columns]


def lower_model(model: Specification) -> Lowered:
    outcome, coefficients = model.outcome, standardise(model)
    rows = model.fitted_rows[~np.isin(model.fitted_rows, model.held_out)]
    names = [parameter.name for parameter in sampling_order(model)]
    parts = [(term, structure) for term in model.terms for structure in term.structures(model.lattice)]
    firsts = np.cumsum([len(coefficients.pull), *(structure.basis.shape[1] for _, structure in parts)])
    size, covariates = int(firsts[-1]), model.design.matrix[rows]

    pieces = [_piece(coo_array(coefficients.precision), 0, _power_table(names, []))]
    design, fields, zero_sums = [_dense_entries(covariates @ coefficients.transform)], [], []
    for (term, structure), first, start in zip(parts, firsts, model.part_starts.values(), strict=False):
        basis = structure.basis
        by_row = csr_array(basis)[term.index[rows]].tocoo()
        design.append((by_row.row, first + by_row.col, by_row.data))
        fields.append((start + basis.row, first + basis.col, basis.data))
        pieces += [_piece(matrix, first, _power_table(names, powers)) for matrix, powers in structure.pieces]
        zero_sums += [first + members for members in structure.zero_sums]

    offset = covariates @ coefficients.origin + outcome.shift[rows]
    own = [names.index(parameter.name) for parameter in model.family.parameters(outcome)]
    problem = Problem(
        likelihood=model.family.likelihood(outcome, rows, offset),
        first_guess=model.family.link.crude(outcome.midpoints[rows], outcome.exposure[rows]) - offset,
        design=entries((len(rows), size), *design),
        pieces=pieces,
        pull=np.pad(coefficients.pull, (0, size - len(coefficients.pull))),
        determinant_powers=_power_table(names, [power for _, structure in parts for power in structure.determinant]),
        curves=[(names.index(name), curve) for _, structure in parts for name, curve in structure.curves.items()],
        zero_sums=zero_sums,
        hyperpriors=lower_hyperpriors(model),
        family_parameter=own[0] if own else -1,
        search_starts=search_starts(model),
    )
    return Lowered(
        problem,
        coefficients,
        entries((len(coefficients.origin), size), _dense_entries(coefficients.transform)),
        entries((sum(len(term.levels) for term, _ in parts), size), *fields),
        [names.index(parameter.name) for parameter in model.hyperparameters],
    )
