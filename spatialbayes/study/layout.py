"""What a long table's rows stand for: which column is time, and which others tell an area's rows apart."""

import pandas as pd

from spatialbayes.errors import InputError, listing
from spatialbayes.io.columns import find_column
from spatialbayes.model.specification import Specification
from spatialbayes.study.study import Study

# A column with more values than this is a measurement or a row's label, unless a term says that it is time.
_MOST_GROUPS = 48


def _columns(study: Study, names: list[str]) -> list[str]:
    return list(dict.fromkeys(find_column(study.table, name) for name in names))


def series_columns(study: Study, model: Specification) -> list[str]:
    factors = [factor for term in model.terms for factor in term.factors]
    return _columns(study, [factor.call.column for factor in factors if factor.kind.over == "time"])


def disease_columns(study: Study, model: Specification) -> list[str]:
    """The columns of ``correlated``, ``shared`` and ``by=``, unless an area's rows cannot differ in them."""
    linked = [term.partner.call.column for term in model.terms if term.partner and term.partner.kind.over == "diseases"]
    names = _columns(study, linked + [term.by for term in model.terms if term.by])
    return [name for name in names if not _is_by_area(study, name)]


def time_column(study: Study, model: Specification, time: str | None) -> str:
    """The column that was named, or the only one with a series, or the only one whose series varies by area."""
    if time is not None:
        return find_column(study.table, time)
    series = series_columns(study, model)
    local = [name for name in series if varies_by_area(study, model, name)]
    for names in (series, local):
        if len(names) == 1:
            return names[0]
    reason = f"has series over {listing(series)}" if series else "has no rw1, rw2 or ar1 term"
    raise InputError(f"The model {reason}, so name the column of periods with time=.")


def varies_by_area(study: Study, model: Specification, name: str) -> bool:
    """Whether some term lets the effect of this column differ from place to place."""
    for term in model.terms:
        used = _columns(study, [factor.call.column for factor in term.factors] + [*filter(None, [term.by])])
        is_used = name in used or name.casefold() in (term.slope or "").casefold()
        if is_used and any(other != name and _is_by_area(study, other) for other in used):
            return True
    return False


def _is_by_area(study: Study, name: str) -> bool:
    """Whether each area has one value of this column."""
    id = study.region.id
    return id is not None and _count(study.table, [id, name]) == _count(study.table, [id])


def _count(table: pd.DataFrame, names: list[str]) -> int:
    return int((~table.duplicated(names)).sum()) if names else 1


def splitting_columns(study: Study, model: Specification) -> list[str]:
    """The fewest of the model's columns that tell each area's rows apart, with those of series last."""
    table, id = study.table, [study.region.id] if study.region.id else []
    if id and table[id[0]].is_unique:
        return []
    diseases, series = disease_columns(study, model), series_columns(study, model)
    sizes = {name: table[name].nunique() for name in study.keys if name not in id + diseases + series}
    others = [
        name
        for name in sorted(sizes, key=lambda name: -sizes[name])
        if sizes[name] <= _MOST_GROUPS and not (table[name].dtype.kind == "f" and (table[name] % 1).any())
    ]
    names = list(dict.fromkeys([*diseases, *others, *series]))
    cells = _count(table, id + names)
    for name in [*others, *series[::-1]]:
        rest = [other for other in names if other != name]
        if name not in diseases and _count(table, id + rest) == cells:
            names = rest
    return names
