"""Indirect standardisation: the cases each area would have at the reference rates."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spatialbayes.errors import InputError, listing, notify
from spatialbayes.rates.absences import question_absent_areas, question_absent_strata, question_unknown_counts
from spatialbayes.rates.cells import Cells, Columns, Names, as_names, gather
from spatialbayes.rates.groups import Groups
from spatialbayes.rates.reference import read_reference, supplied_rates
from spatialbayes.rates.results import result_frame, whole_if_possible
from spatialbayes.rates.sheets import CASES, PEOPLE


def expected_counts(
    table: pd.DataFrame,
    *,
    id: str,
    cases: str | None,
    population: str | None = None,
    strata: Names,
    populations: pd.DataFrame | None = None,
    reference: Any = None,
    by: Names = None,
    keep: Names = None,
    areas: Any = None,
    unmatched: str = "raise",
) -> pd.DataFrame:
    """Give each area's `observed` cases, and those `expected`: the sum over strata of population times reference rate.

    There is one row for each area and each value of `by` and `keep`, sorted by them, with any other column that is
    constant within it.

    Parameters
    ----------
    table, id, cases, population, strata
        The cases and the names of their columns. ``cases=None`` means that each row is one case.
    populations
        A separate table of populations, with a row for each stratum or a column for each age. Age bands are added up
        to the narrowest that all the tables share. `table` may then leave out rows with no cases.
    reference
        Rates from elsewhere: a table of the strata with `rate` (cases per person over the study's period) or with the
        `cases` and `population` columns, or a Series or dict of rates. `table` may then hold only area totals. The
        default is the study's own rates, so that the expected cases add up to the observed.
    by, keep
        Columns that split each area. Each `by` group has its own rates. `keep` groups share them, so trends survive.
    areas
        The map, or its ids. Other ids, such as national totals, are left out before any rate is computed. Without it,
        subtotals are recognised by their sums.
    unmatched
        ``"drop"`` leaves out, with a notice, cases whose id seems to match no area.

    Examples
    --------
    >>> table = pd.DataFrame(
    ...     {"code": list("aabb"), "age": ["0-64", "65+"] * 2, "cases": [1, 3, 3, 3], "people": [900, 100, 100, 200]}
    ... )
    >>> expected_counts(table, id="code", cases="cases", population="people", strata="age")
      code  observed  expected
    0    a         4       5.6
    1    b         6       4.4
    """
    columns = Columns(id, cases, population, as_names(strata), [*as_names(by), *as_names(keep)])
    outside = None if reference is None else read_reference(reference, columns)
    cells = gather(table, columns, populations, outside, areas, unmatched)
    question_unknown_counts(cells, columns, allowed=reference is not None)
    if cells.reference is None:
        rates = _own_rates(cells, columns, as_names(by))
    else:
        rates = supplied_rates(cells, cells.reference, columns)
    rows = Groups(cells.rows, columns.keys)
    observed, expected = rows.sum(cells.rows[CASES]), rows.sum(cells.rows[PEOPLE] * rates)
    if reference is not None:
        _question_scale(observed, expected, rates)
    question_absent_strata(cells, columns, rates > 0 if reference is not None else None)
    question_absent_areas(cells, columns, rates, declared=areas is not None)
    return result_frame(cells, columns, rows, {"observed": whole_if_possible(observed), "expected": expected})


def _own_rates(cells: Cells, columns: Columns, by: list[str]) -> NDArray[np.float64]:
    if not cells.stratified:
        absent = [repr(name) for name in columns.strata if name not in cells.counts.rows]
        raise InputError(
            f"The table has no column {listing(absent)}, so it cannot give a rate for each stratum. "
            "Add the column, or supply rates with reference=."
        )
    strata = Groups(cells.rows, [*by, *columns.strata])
    people = strata.sum(cells.rows[PEOPLE])
    return (strata.sum(cells.rows[CASES]) / np.where(people > 0, people, 1))[strata.codes]


def _question_scale(observed: NDArray[np.float64], expected: NDArray[np.float64], rates: NDArray[np.float64]) -> None:
    """Catch rates per 100,000, and yearly rates set against several years of cases."""
    known = ~np.isnan(observed)
    seen, due = observed[known].sum(), expected[known].sum()
    message = (
        f"The reference rates give {due:,.1f} expected cases against {seen:,.0f} observed. Rates must be per person "
        "and cover the same period as the cases: divide a rate per 100,000 by 100,000, and multiply a yearly rate by "
        "the number of years."
    )
    if (due > 50 * max(seen, 1) and (seen > 0 or (rates > 1).any())) or seen > 200 * max(due, 0.1):
        raise InputError(message)
    if max(seen, due) > 1.8 * min(seen, due) and abs(seen - due) > 4 * np.sqrt(max(seen, due)):
        notify(message)
