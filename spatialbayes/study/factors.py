"""The formula's random terms, with their levels read from the table."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from spatialbayes.arrays import Floats
from spatialbayes.errors import InputError, listing
from spatialbayes.formula.design import Design
from spatialbayes.formula.parse import Call, Product
from spatialbayes.io.columns import find_column, name_key
from spatialbayes.io.ids import as_ids
from spatialbayes.io.periods import step_of, timeline, whole_steps
from spatialbayes.model.terms import KINDS, Factor, Term
from spatialbayes.study.study import Study

MOST_PARTNER_LEVELS, MOST_DISEASES, MOST_COPIES = 400, 8, 12

# In a product, the factor that comes first here stays sparse.
_SPARSE_FIRST = ["space", "groups", "time", "diseases"]


def as_labels(column: pd.Series) -> pd.Index:
    return as_ids(column.astype("str") if column.dtype.kind == "M" else column, what=f"column {column.name!r}")


def series_steps(call: Call, fitted: pd.Series, column: pd.Series) -> np.ndarray:
    """Whole steps since the first fitted period, for a column whose first rows are the ``fitted`` ones."""
    places = timeline(column)
    known, least = places[: len(fitted)], 3 if call.kind == "rw2" else 2
    if len(np.unique(known)) < least:
        raise InputError(f"{call.name} needs at least {least} periods, but the table has {listing(fitted.unique())}.")
    step = step_of(column, known, call.options.get("step"))
    return whole_steps(column, (places - known.min()) / step)


def _factor(call: Call, study: Study) -> Factor:
    column, steps = study.table[find_column(study.table, call.column)], None
    if column.name == study.region.id and study.region.ids is not None and KINDS[call.kind].over != "time":
        return Factor(call, study.region.ids, study.region.ids.get_indexer(study.row_ids).astype(np.int64))
    texts = as_labels(column)
    if KINDS[call.kind].over == "time":
        steps, firsts, index = np.unique(series_steps(call, column, column), return_index=True, return_inverse=True)
        levels = texts[firsts]
    else:
        index, levels = pd.factorize(texts, sort=True)
    return Factor(call, levels, np.append(index, np.full(len(study.absent), -1)).astype(np.int64), steps)


def standardised(fitted: Floats, values: Floats) -> Floats:
    """Centred and scaled as the fitted rows are. Sorting makes the result the same in any row order."""
    fitted = np.sort(fitted)
    return (values - fitted.mean()) / (fitted.std(ddof=1) if np.ptp(fitted) else 1.0)


def _check_pair(name: str, main: Factor, partner: Factor) -> None:
    over, count = partner.kind.over, len(partner.levels)
    column, most = partner.call.column, MOST_DISEASES if over == "diseases" else MOST_PARTNER_LEVELS
    faults = {
        "has two spatial factors. Add them with '+'": over == "space",
        "uses one column twice. Add the factors with '+'": name_key(main.call.column) == name_key(column),
        "has bym, with its two sigmas, as a factor: use bym2": main.call.kind == "bym"
        and partner.call.kind != "shared",
        "would keep rw2's linear trend, which has no prior: use rw1": main.call.kind == "rw2",
        f"needs at least two levels of {column}. Leave out that factor": count < 2,
        f"has {count:,} levels of {column}, and the limit is {most}. Combine some, or fit them apart": count > most,
    }
    for fault in (fault for fault, is_true in faults.items() if is_true):
        raise InputError(f"The product {name} {fault}.")


def _term(product: Product, study: Study, design: Design, is_fitted: np.ndarray) -> Term:
    main, *partners = sorted(
        (_factor(call, study) for call in product.calls),
        key=lambda factor: (
            _SPARSE_FIRST.index(factor.kind.over),
            factor.call.kind == "rw2",
            -len(factor.levels) * (factor.steps is None),
        ),
    )
    if main.kind.build is None:
        raise InputError(f"{product.name} links diseases through another term, as in icar(id):{main.call.name}.")
    if partners:
        _check_pair(product.name, main, partners[0])
        return Term(product.name, main, partners[0])
    if product.slope is None:
        return Term(product.name, main)
    if product.slope not in design.names:
        raise InputError(
            f"The slope in {product.name} needs a column of numbers. For a copy for each category, use by=."
        )
    values = design.matrix[:, design.names.index(product.slope)]
    return Term(product.name, main, weights=standardised(values[is_fitted], values), slope=product.slope)


def _copies(term: Term, by: str, study: Study) -> Iterator[Term]:
    groups = _factor(Call("iid", by, {}), study)
    if len(groups.levels) > MOST_COPIES:
        raise InputError(
            f"{term.name} would make {len(groups.levels):,} copies, each with its own parameters, and the limit is "
            f"{MOST_COPIES}. Multiply by iid({by}) to share the parameters."
        )
    for place, level in enumerate(groups.levels):
        weights = np.where(groups.index < 0, np.nan, groups.index == place)
        yield replace(term, weights=weights if term.weights is None else weights * term.weights, by=by, copy=level)


def build_terms(products: list[Product], study: Study, design: Design, is_fitted: np.ndarray) -> list[Term]:
    terms: list[Term] = []
    for product in products:
        term, groupings = _term(product, study, design, is_fitted), [call.by for call in product.calls if call.by]
        if any(term.family == other.family for other in terms):
            raise InputError(f"The formula has {product.name} twice, with different options. Keep one.")
        keys = set(map(name_key, groupings))
        if len(keys) > 1 or keys & {name_key(call.column) for call in product.calls}:
            raise InputError(f"{product.name} can have one by=, which must be a column that it does not otherwise use.")
        terms += _copies(term, groupings[0], study) if groupings else [term]
    return terms
