"""Change over time: the slope of each area's risk, and risks plotted against the periods."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import logit

from spatialbayes.arrays import Floats, Integers
from spatialbayes.errors import InputError, listing
from spatialbayes.io.columns import find_column
from spatialbayes.io.ids import as_ids, match_ids
from spatialbayes.io.periods import step_of, timeline
from spatialbayes.model.families import IDENTITY, LOGIT
from spatialbayes.model.specification import Specification
from spatialbayes.plots.trends import MOST_LINES, Band, trend_panels
from spatialbayes.study import risks
from spatialbayes.study.layout import splitting_columns, time_column, varies_by_area
from spatialbayes.study.posterior import Posterior
from spatialbayes.study.questions import Question
from spatialbayes.study.study import Study
from spatialbayes.study.units import (
    By,
    Units,
    Where,
    column_names,
    group_numbers,
    selected,
    texts_of,
    titles_of,
    units_of,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_TREND_PANELS = 12


@dataclass(frozen=True)
class Periods:
    column: str
    steps: pd.Series  # each period's steps since the first, by label and in order

    def steps_of(self, keys: pd.DataFrame) -> Floats:
        return self.steps.loc[texts_of(keys[self.column])].to_numpy()

    @property
    def step_name(self) -> str:
        """Such as "step of year (2007 to 2008)"."""
        labels, singles = self.steps.index, np.flatnonzero(np.abs(np.diff(self.steps) - 1) < 0.02)
        return f"step of {self.column}" + "".join(f" ({labels[at]} to {labels[at + 1]})" for at in singles[:1])


def periods_in(column: pd.Series, step: object = None) -> Periods:
    distinct = column.drop_duplicates()
    places = timeline(distinct)
    if not np.ptp(places):
        raise InputError(f"A trend needs two or more periods, but {column.name!r} has only {distinct.iloc[0]}.")
    steps = pd.Series((places - places.min()) / step_of(distinct, places, step), texts_of(distinct))
    return Periods(str(column.name), steps[~steps.index.duplicated()].sort_values())


def periods_of(study: Study, model: Specification, time: str | None) -> Periods:
    name = time_column(study, model, time)
    calls = [factor.call for term in model.terms for factor in term.factors]
    given = [call.options.get("step") for call in calls if find_column(study.table, call.column) == name]
    return periods_in(study.table[name], next(filter(None, given), None))


def groups_beside(study: Study, model: Specification, periods: Periods, by: By) -> list[str]:
    """The columns that each have trends of their own."""
    names = splitting_columns(study, model) if by is None else column_names(study, by)
    return [name for name in names if name not in (periods.column, study.region.id)]


def _slopes(cells: Units, steps: Floats, names: list[str], id: str | None) -> Units:
    """Weights that turn the cells' values into a least-squares slope for each series of them."""
    series = group_numbers(cells.keys[names], id)
    counts = np.bincount(series)
    centred = steps - (np.bincount(series, steps) / counts)[series]
    squares = np.bincount(series, centred**2)[series]
    weights = np.divide(centred, squares, np.zeros(len(series)), where=counts[series] > 1)
    keys = cells.keys[names].iloc[np.unique(series, return_index=True)[1]].reset_index(drop=True)
    return Units(keys, series, weights, is_grouped=True)


def rising(
    study: Study,
    posterior: Posterior,
    periods: Periods,
    groups: list[str],
    where: Where = None,
    level: float = 0.95,
    interval: str = "equal",
) -> pd.DataFrame:
    """The slopes, with a note on whatever limits them."""
    model, link = posterior.model, posterior.model.family.link
    names = [*filter(None, [study.region.id]), *groups]
    cells = units_of(study, model, [*names, periods.column], selected(study, where))
    slopes = _slopes(cells, periods.steps_of(cells.keys), names, study.region.id)
    counts, risk = np.bincount(slopes.groups), cells.averaging(posterior, posterior.risk)
    if counts.max() < 2:
        raise InputError(f"A slope needs two periods, but no area has rows for more than one {periods.column!r}.")

    def linked(indices: Integers) -> Floats:
        return risk(indices) if link is IDENTITY else (logit if link is LOGIT else np.log)(risk(indices))

    slope = slopes.averaging(posterior, linked)
    change = slope if link is IDENTITY else lambda indices: np.exp(slope(indices))
    asked = Question(change, float(link is not IDENTITY), level, interval)
    columns: dict[str, Any] = {"periods": counts} | asked.answer(posterior, len(slopes), change)
    columns["rising"] = columns.pop("exceedance")
    if (
        notes := risks.caveats(model)
        + cells.caveats
        + _limits(study, model, periods, counts < cells.keys[periods.column].nunique())
    ):
        columns["note"] = " ".join(notes)
    return risks.framed(study, slopes.keys, columns)


def _limits(study: Study, model: Specification, periods: Periods, is_short: np.ndarray) -> list[str]:
    notes = []
    if is_short.any():
        notes.append("An area that lacks some periods has a slope over only those that it has.")
    if study.region.id and not varies_by_area(study, model, periods.column):
        notes.append("No term gives an area a trend of its own, so slopes differ only through covariates.")
    return notes


def _chosen_areas(study: Study, areas: Any) -> list[str]:
    wanted = [] if areas is None else list(areas) if pd.api.types.is_list_like(areas) else [areas]
    if not wanted:
        return []
    if study.region.id is None:
        raise InputError("This fit has no area ids. Name their column with id= in fit, or leave out areas=.")
    if len(wanted) > MOST_LINES:
        raise InputError(f"A trend plot shows at most {MOST_LINES} areas, not {len(wanted):,}. Map 'rising' for all.")
    ids = match_ids(as_ids(wanted, what="areas="), texts_of(study.row_ids.to_series()).unique(), what="areas=")
    if len(absent := ids.intersection(study.absent)):
        raise InputError(f"{listing(absent)} have no row, and so no trend. Give them rows with blank counts.")
    return list(ids.unique())


def region_caveats(study: Study, model: Specification, periods: Periods, groups: list[str]) -> list[str]:
    """A region's risk also moves when areas come and go."""
    if study.region.id is None:
        return []
    keys = units_of(study, model, [study.region.id, *groups, periods.column], model.outcome.exposure >= 0).keys
    spans = np.bincount(group_numbers(keys[[study.region.id, *groups]], study.region.id))
    is_uneven = spans.min() < len(periods.steps)
    return ["Some areas lack some periods, so the whole region is not the same areas throughout."] * int(is_uneven)


def draw_trend(
    study: Study,
    posterior: Posterior,
    periods: Periods,
    groups: list[str],
    areas: Any,
    question: Question,
    notes: Sequence[str],
    title: str | None,
) -> Axes:
    model, names = posterior.model, [*groups, periods.column]
    lines = [("Whole region", None), *((area, {study.region.id: area}) for area in _chosen_areas(study, areas))]
    panels: dict[str, list[Band]] = {}
    for label, where in lines:
        units = units_of(study, model, names, selected(study, where))
        titles = titles_of(units.keys[groups])
        if titles.nunique() > MOST_TREND_PANELS:
            raise InputError(
                f"A trend plot has at most {MOST_TREND_PANELS} panels, but {listing(groups)} would make "
                f"{titles.nunique():,}. Choose fewer columns with by=, or pool them with by=[]."
            )
        answer, steps = risks.answers(posterior, units, question), periods.steps_of(units.keys)
        for panel in titles.unique():
            values = (each[titles == panel] for each in (steps, answer["mean"], answer["lower"], answer["upper"]))
            panels.setdefault(panel, []).append(Band(label, *values))
    note = [f"Posterior means with {100 * question.level:g}% intervals.", *notes]
    note += region_caveats(study, model, periods, groups)
    axes = periods.column, risks.risk_name(model).capitalize()
    return trend_panels(panels, periods.steps, axes, reference=question.threshold, title=title, note=" ".join(note))
