"""From a model as users state it to the sampler's arrays, and from its draws back to named parameters."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import coo_array

from spatialbayes.arrays import Floats, Integers, floats, padded, positions
from spatialbayes.errors import InputError
from spatialbayes.latent.mixing import Mixing
from spatialbayes.latent.problem import Piece, Problem
from spatialbayes.latent.sampling import Draws
from spatialbayes.model.coefficients import Coefficients, standardise
from spatialbayes.model.hyperparameters import Sampled, lower_hyperpriors, sampled_hyperparameters, search_starts
from spatialbayes.model.panel import Panel, panel_of
from spatialbayes.model.partners import Root, reported_hyperparameters, root_of
from spatialbayes.model.specification import Specification
from spatialbayes.model.structure import Power, Structure, entries, independent
from spatialbayes.model.terms import Term

Entries = tuple[Integers, Integers, Floats]

MOST_MIXING = 2 * 10**8  # areas x periods², summed over the products


@dataclass(frozen=True)
class Lowered:
    model: Specification
    problem: Problem
    coefficients: Coefficients
    sampled: list[Sampled]
    maps: tuple[coo_array, coo_array]  # from the cells to the coefficients less their origin, and to the stored fields

    def parameters(self, draws: Draws) -> Floats:
        """Shaped (quantity, chain, draw), in the order of the summary."""
        sampled = dict(zip((row.name for row in self.sampled), draws.hyperparameters, strict=True))
        coefficients = draws.coefficients + self.coefficients.origin[:, None, None]
        return np.array([*coefficients, *reported_hyperparameters(self.model, sampled)])


@dataclass(frozen=True)
class Block:
    """One part of a term: a copy of the structure's unknowns for each column of the root, mixed into cells."""

    term: Term
    structure: Structure
    root: Root
    first_unknown: int
    first_cell: int

    @property
    def units(self) -> int:
        return self.structure.basis.shape[1]

    def copies(self, unknowns: Integers) -> Integers:
        """Shaped (copy, unknown)."""
        return self.first_unknown + self.units * np.arange(self.root.matrix.shape[1])[:, None] + unknowns

    def values_at(self, cells: Integers) -> Entries:
        """The part's value in each of these of the term's cells, as a sum over the model's."""
        basis, (levels, steps) = self.structure.basis, np.divmod(cells, len(self.root.matrix))
        order, counts = np.argsort(basis.row, kind="stable"), np.bincount(basis.row, minlength=basis.shape[0])
        rows = np.repeat(np.arange(len(cells)), counts[levels])
        chosen = order[np.arange(len(rows)) + (counts.cumsum()[levels] - counts[levels].cumsum())[rows]]
        return rows, self.first_cell + basis.col[chosen] * len(self.root.matrix) + steps[rows], basis.data[chosen]


def _factors(model: Specification, panel: Panel) -> Iterator[tuple[Term, Structure, Root]]:
    for term in model.terms:
        is_pooled = term.factors[-1].call.column == panel.period
        if is_pooled and term.partner is None and term.main.call.kind in ("rw1", "iid"):
            # In the product's own basis each of its unknowns meets one field of the product, instead of all.
            scale = Power(term.named("sigma"), -2)
            yield term, independent(1).times(scale), root_of(replace(term, partner=term.main), model, in_waves=True)
        else:
            root = root_of(term, model, in_waves=is_pooled and term.partner is not None)
            yield from ((term, structure, root) for structure in term.structures(model.lattice))


def _blocks(model: Specification, panel: Panel, first: int) -> tuple[list[Block], int, int]:
    """The blocks that follow ``first`` coefficients, and the numbers of unknowns and of cells."""
    blocks, unknowns, cells = [], first, first
    for term, structure, root in _factors(model, panel):
        blocks.append(block := Block(term, structure, root, unknowns, cells))
        unknowns, cells = unknowns + block.units * root.matrix.shape[1], cells + block.units * len(root.matrix)
    if sum(block.units * block.root.matrix.size for block in blocks if not block.root.is_identity) > MOST_MIXING:
        raise InputError(
            f"A product's areas times its periods squared can be at most {MOST_MIXING:,}. Use fewer periods."
        )
    return blocks, unknowns, cells


def _power_table(names: list[str], powers: list[Power]) -> Floats:
    table = np.zeros((len(names), 2))
    for name, *exponents in powers:
        table[names.index(name)] += exponents
    return table


def _pieces(block: Block, names: list[str]) -> Iterator[Piece]:
    for matrix, powers in block.structure.pieces:
        lower = matrix.row >= matrix.col
        rows, columns = block.copies(matrix.row[lower]), block.copies(matrix.col[lower])
        yield Piece(rows.ravel(), columns.ravel(), np.tile(matrix.data[lower], len(rows)), _power_table(names, powers))


def _mixing(blocks: list[Block], first: int, names: list[str]) -> Mixing:
    spans, values, movers, arguments = (
        [np.column_stack([np.arange(first), np.zeros(first), np.ones(first)])],
        [1.0],
        [],
        [],
    )
    for block in blocks:
        root, (levels, copies) = block.root, block.root.matrix.shape
        copy, unit = np.divmod(np.arange(copies * block.units), max(block.units, 1))
        first_cells = block.first_cell + unit * levels
        if root.is_identity:
            spans.append(np.column_stack(np.broadcast_arrays(first_cells + copy, 0, 1)))
            continue
        spans.append(np.column_stack(np.broadcast_arrays(first_cells, len(values) + copy * levels, levels)))
        if root.mover is not None:
            movers.append([root.mover, len(values), levels, *map(names.index, root.owners)])
            arguments.append(root.arguments.tolist())
        values += root.matrix.T.ravel().tolist()
    is_plain = all(block.root.is_identity and len(block.root.matrix) == 1 for block in blocks)
    table = np.concatenate(spans)[: 0 if is_plain else None]
    return Mixing(positions(table), floats(values), padded(movers).astype(np.int64), padded(arguments))


def _dense_entries(matrix: Floats) -> Entries:
    rows, columns = np.nonzero(matrix)
    return rows, columns, matrix[rows, columns]


def _design_entries(block: Block, panel: Panel) -> Entries:
    rows, cells, values = block.values_at(panel.cells(block.term))
    if block.term.weights is None:
        return rows, cells, values
    values = values * block.term.weights[panel.rows[rows]]
    return rows[values != 0], cells[values != 0], values[values != 0]


def _field_map(model: Specification, blocks: list[Block], cells: int) -> coo_array:
    parts = zip(
        (block.values_at(np.arange(block.term.size)) for block in blocks), model.part_starts.values(), strict=True
    )
    size = sum(block.term.size for block in blocks)
    return entries((size, cells), *((start + rows, columns, values) for (rows, columns, values), start in parts))


def lower_model(model: Specification) -> Lowered:
    outcome, coefficients, sampled = model.outcome, standardise(model), sampled_hyperparameters(model)
    rows, names = np.setdiff1d(model.fitted_rows, model.held_out, assume_unique=True), [row.name for row in sampled]
    panel, first = panel_of(model, rows), len(coefficients.pull)
    blocks, unknowns, cells = _blocks(model, panel, first)
    copies = [(block.structure, block.root.matrix.shape[1]) for block in blocks]

    covariates = model.design.matrix[panel.rows]
    offset = covariates[: len(rows)] @ coefficients.origin + outcome.shift[rows]
    guess = model.family.link.crude(outcome.midpoints[rows], outcome.exposure[rows]) - offset
    design = _dense_entries(covariates @ coefficients.transform), *(_design_entries(block, panel) for block in blocks)
    own = [names.index(parameter.name) for parameter in model.family.parameters(outcome)]
    problem = Problem(
        likelihood=model.family.likelihood(outcome, rows, offset),
        first_guess=np.concatenate([guess, np.zeros(len(panel.rows) - len(rows))]),
        design=entries((len(panel.rows), cells), *design),
        mixing=_mixing(blocks, first, names),
        pooling=panel.pooling,
        pieces=[
            Piece(*_dense_entries(np.tril(coefficients.precision)), _power_table(names, [])),
            *(piece for block in blocks for piece in _pieces(block, names)),
        ],
        pull=np.concatenate([coefficients.pull, np.zeros(unknowns - first)]),
        determinant_powers=_power_table(names, [power for part, count in copies for power in part.determinant * count]),
        curves=[
            (names.index(name), curve._replace(series=count * curve.series))
            for part, count in copies
            for name, curve in part.curves.items()
        ],
        zero_sums=[copy for block in blocks for members in block.structure.zero_sums for copy in block.copies(members)],
        hyperpriors=lower_hyperpriors(model, sampled),
        family_parameter=own[0] if own else -1,
        search_starts=search_starts(model, sampled),
    )
    to_coefficients = entries((len(coefficients.origin), cells), _dense_entries(coefficients.transform))
    return Lowered(model, problem, coefficients, sampled, (to_coefficients, _field_map(model, blocks, cells)))
