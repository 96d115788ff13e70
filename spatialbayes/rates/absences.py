"""Counts that are not there: which absences mean zero, and which mean unknown."""

import numpy as np
from numpy.typing import NDArray

from spatialbayes.errors import InputError, listing, notify
from spatialbayes.io.wording import counted
from spatialbayes.rates.cells import Cells, Columns
from spatialbayes.rates.groups import Groups, among, labels_in, name_rows
from spatialbayes.rates.sheets import CASES, PEOPLE

# A Poisson count with this mean is zero twice in a billion times.
_TOO_MANY_FOR_NONE = 20


def question_unknown_counts(cells: Cells, columns: Columns, *, allowed: bool) -> None:
    """Refuse blank counts, unless the area's total can simply stay blank. Mention fractional ones."""
    rows = cells.counts.rows
    unknown = rows[CASES].isna()
    if unknown.any():
        found = f"{columns.cases!r} is missing for {name_rows(rows[unknown], [c for c in columns.labels if c in rows])}"
        if not allowed:
            raise InputError(
                f"Rates need every count, and a suppressed one is not zero, but {found}. Fill in 0 where there were no "
                "cases. Otherwise use wider strata, or get expected counts from published rates with reference=."
            )
        notify(f"{found}, so those areas' observed counts are blank too.")
    if (fractional := np.abs(rows[CASES] - np.rint(rows[CASES])) > 1e-9).any():
        notify(
            f"{columns.cases!r} is fractional for {name_rows(rows[fractional], [columns.id])}. "
            "That suits cases shared out between areas, but if it is a rate the results are wrong."
        )


def question_absent_strata(cells: Cells, columns: Columns, entering: NDArray[np.bool_] | None) -> None:
    """Mention strata that have people but not one row of cases. `entering` marks the rows used in the result."""
    if cells.counts is cells.people or not cells.stratified:
        return
    for column in columns.strata:
        labels = cells.rows[column] if entering is None else cells.rows[column][entering]
        absent = labels_in(labels).difference(labels_in(cells.counts.rows[column]), sort=False)
        if len(absent):
            notify(
                f"No row of cases has {column} {listing(absent)}, so those people were taken to have none. "
                "If the cases do not cover them, remove them from the populations."
            )


def question_absent_areas(cells: Cells, columns: Columns, rates: NDArray[np.float64], *, declared: bool) -> None:
    """An area with no row of cases had none, unless that is too unlikely and the user has not `declared` the areas."""
    if cells.counts is cells.people:
        return
    areas = Groups(cells.rows, [columns.id])
    ids = cells.rows[columns.id].iloc[areas.first]
    absent = ~among(ids, labels_in(cells.counts.rows[columns.id]))
    if not absent.any():
        return
    expected = areas.sum(cells.rows[PEOPLE] * rates)
    unlikely = absent & (expected > _TOO_MANY_FOR_NONE)
    found = f"{listing(ids[unlikely])} would each expect over {_TOO_MANY_FOR_NONE} cases"
    if not declared and (unlikely.sum() >= 3 or expected[unlikely].sum() > expected.sum() / 4):
        raise InputError(
            f"Some areas have a population but no row of cases, though {found}. They may be subtotals, or lie outside "
            "the registry, and would lower every rate. Name the study's areas with areas= (the map, or a list of ids)."
        )
    has, was = ("has", "was") if absent.sum() == 1 else ("have", "were")
    doubt = f"Check that the cases cover them: {found}." if unlikely.any() else ""
    notify(
        f"{counted(absent.sum(), 'area')} {has} no row of cases, and {was} taken to have none: {listing(ids[absent])}. "
        + (doubt or f"Chance alone would leave about {np.exp(-expected).sum():,.0f} with none.")
    )
