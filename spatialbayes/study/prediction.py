"""A fitted model, turned to new rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
from formulaic.parser.types import Term as Offset

from spatialbayes.errors import InputError, listing, notify
from spatialbayes.formula.design import design_matrix, evaluate
from spatialbayes.formula.parse import columns_of, parse
from spatialbayes.io.columns import find_column
from spatialbayes.io.ids import as_ids, match_ids
from spatialbayes.io.rows import RowNames
from spatialbayes.model.outcome import Outcome
from spatialbayes.model.terms import KINDS, Term
from spatialbayes.study.study import Study
from spatialbayes.study.joining import as_table, without_geometry
from spatialbayes.study.measures import read_column
from spatialbayes.study.posterior import Posterior
from spatialbayes.study.region import has_column


def _new_outcome(study: Study, fitted: Outcome, table: pd.DataFrame, offsets: list[Offset]) -> Outcome:
    """Nothing is observed. The exposure matters only as a weight, so it may be absent."""
    unknown, zeros = np.full(len(table), np.nan), np.zeros(len(table))
    exposure, shift = unknown if fitted.basis != "none" else zeros + 1, zeros
    if fitted.basis != "offset":
        shift = sum((evaluate(offset, table, study.table) for offset in offsets), zeros)
    elif all(has_column(table, name) for name in columns_of(offsets)):
        exposure = np.exp(sum(evaluate(offset, table, study.table) for offset in offsets))
    if study.exposure is not None and (not isinstance(study.exposure, str) or has_column(table, study.exposure)):
        exposure = read_column(table, study.exposure, fitted.basis) * fitted.base_rate
    return replace(fitted, lower=unknown, upper=unknown, exposure=exposure, errors=zeros, shift=shift)


def require_weights(study: Study, outcome: Outcome) -> None:
    """Without its exposure, a small area would count as much as a large one in a group's risk."""
    if (is_wrong := ~(np.isfinite(outcome.exposure) & (outcome.exposure >= 0))).any():
        source = repr(study.exposure) if isinstance(study.exposure, str) else "the offset's column"
        raise InputError(
            f"by= weights each row by its exposure, but {source} is missing or negative in the new rows "
            f"{listing(study.row_names[is_wrong])}. Add it, or leave out by=."
        )


def _new_levels(
    posterior: Posterior, term: Term, table: pd.DataFrame, generator: np.random.Generator
) -> tuple[Term, np.ndarray]:
    """The term for the new rows, and draws for any levels that the fit never saw."""
    values = as_ids(table[find_column(table, term.call.column)], what=f"column {term.call.column!r}")
    values = match_ids(values, term.levels, what="the new rows", unmatched="keep")
    unseen = values.unique().difference(term.levels)
    if not len(unseen):
        return replace(term, index=term.levels.get_indexer(values)), np.empty((0, *posterior.shape), np.float32)
    notify(f"{term.name} has not seen {listing(unseen)}, so their effects are drawn from its distribution.")
    draws = posterior.parameter(f"{term.name}.sigma") * generator.standard_normal((len(unseen), *posterior.shape))
    levels = term.levels.append(unseen)
    return Term(term.call, levels, levels.get_indexer(values)), draws.astype(np.float32)


def for_new_rows(study: Study, posterior: Posterior, new: pd.DataFrame, seed: int) -> tuple[Study, Posterior]:
    model, parts, table = posterior.model, parse(study.formula, KINDS), without_geometry(as_table(new))
    table = table.rename(columns={find_column(table, key): key for key in study.keys if has_column(table, key)})
    region = study.region
    if region.id not in table:
        region = replace(region, id=None, areas=None, neighbours=None)
    elif region.ids is not None:
        table[region.id] = match_ids(table[region.id], region.ids, what="the new rows").array
    design = design_matrix(parts, table, RowNames.of(table, region.id), like=study.table)
    if design.names != model.design.names:
        raise InputError(
            f"The new rows give the covariates {listing(design.names)}, not {listing(model.design.names)}."
        )

    terms, fields, generator = [], [posterior.fields[:0]], np.random.default_rng(seed)
    for term in model.terms:
        new_term, extra = _new_levels(posterior, term, table, generator)
        terms.append(new_term)
        for part in term.kind.parts:
            start = model.part_starts[term.name, part]
            fields += [posterior.fields[start : start + len(term.levels)], extra]
    is_larger = sum(map(len, fields)) > len(posterior.fields)
    turned = replace(
        model, outcome=_new_outcome(study, model.outcome, table, parts.offsets), design=design, terms=terms
    )
    keys = [key for key in study.keys if key in table]
    return (
        replace(study, table=table, absent=study.absent[:0], keys=keys, region=region),
        Posterior(turned, posterior.parameters, np.concatenate(fields) if is_larger else posterior.fields),
    )
