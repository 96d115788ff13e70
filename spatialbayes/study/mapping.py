"""A fit's results as maps: what to colour, in which panels, on which scale, and with which caveats."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from spatialbayes.errors import InputError, listing, require_choice
from spatialbayes.model.families import IDENTITY, LOGIT
from spatialbayes.model.specification import Specification
from spatialbayes.plots.maps import choropleth
from spatialbayes.plots.panels import MOST_PANELS, Panel, small_multiples
from spatialbayes.plots.scales import Scale, difference_scale, exceedance_scale, ratio_scale
from spatialbayes.study import risks, trends
from spatialbayes.study.layout import splitting_columns
from spatialbayes.study.posterior import Posterior
from spatialbayes.study.questions import Question
from spatialbayes.study.study import Study
from spatialbayes.study.units import (
    By,
    Where,
    column_names,
    group_numbers,
    selected,
    selection_name,
    titles_of,
    units_of,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAPS = ("risk", "exceedance", "smr", "rising")


@dataclass(frozen=True)
class Request:
    """The options of `Fit.map`."""

    what: str
    by: By
    where: Where
    time: str | None
    threshold: float
    breaks: Sequence[float] | None
    title: str | None
    ax: Axes | None


def scale_for(model: Specification, what: str, threshold: float, breaks: Sequence[float] | None) -> Scale:
    name, link = risks.risk_name(model), model.family.link
    if what in ("exceedance", "rising"):
        if breaks is not None:
            raise InputError(f"The {what} map has fixed bands, so it takes no breaks=.")
        claim = "is rising" if what == "rising" else f"> {threshold:.3g}"
        return exceedance_scale(label=f"Probability that\n{name} {claim}")
    if what == "smr":
        if link is IDENTITY:
            raise InputError("A Gaussian fit has no ratio of observed to expected. Map its 'risk', the fitted mean.")
        return ratio_scale(label="Observed / expected", breaks=breaks)
    if link is IDENTITY:
        if breaks is not None:
            raise InputError("breaks= applies to ratios, rates and probabilities, not to a Gaussian mean.")
        return difference_scale(threshold, model.unit, label=name.capitalize())
    return ratio_scale(threshold, label=name.capitalize(), breaks=breaks, upper=1 if link is LOGIT else None)


def _require_room(keys: pd.DataFrame, ax: Axes | None) -> None:
    count = group_numbers(keys).max() + 1
    if count > (MOST_PANELS if ax is None else 1):
        rule = f"A page holds at most {MOST_PANELS} maps" if ax is None else "ax= holds one map"
        raise InputError(
            f"{rule}, but {listing(keys.columns)} would make {count:,}. Choose some with "
            f"where={{{keys.columns[-1]!r}: [...]}}, or pool them with by=[]."
        )


def _cells(study: Study, posterior: Posterior, request: Request) -> tuple[pd.DataFrame, np.ndarray, list[str]]:
    """The keys of each area in each panel, with its value and whether it was observed, and the map's caveats."""
    model, id = posterior.model, str(study.region.id)
    question = Question(posterior.risk, request.threshold, 0.95, "equal")
    periods = trends.periods_of(study, model, request.time) if request.what == "rising" else None
    if periods:
        groups = trends.groups_beside(study, model, periods, request.by)
    else:
        groups = splitting_columns(study, model) if request.by is None else column_names(study, request.by)
    units = units_of(study, model, [id, *groups], selected(study, request.where))
    _require_room(units.keys.drop(columns=id), request.ax)
    if periods:
        table = trends.rising(study, posterior, periods, groups, request.where)
        values, notes = table["rising"].to_numpy(), list(table["note"][:1]) if "note" in table else []
    else:
        columns = (
            risks.crude_columns(model, units) if request.what == "smr" else risks.answers(posterior, units, question)
        )
        values = columns["mean" if request.what == "risk" else request.what]
        notes = risks.caveats(model) + units.caveats
    return units.keys, np.array([values, units.total(model.outcome.is_informative)]), notes


def draw_map(study: Study, posterior: Posterior, request: Request, is_converged: bool) -> Axes:
    require_choice("The map", request.what, MAPS)
    if study.region.areas is None:
        raise InputError("This fit has no polygons to draw. Pass them to fit as areas=.")
    if request.time is not None and request.what != "rising":
        raise InputError("time= is for the 'rising' map. Choose the panels with by=, or a period with where=.")
    scale = scale_for(posterior.model, request.what, request.threshold, request.breaks)
    keys, cells, notes = _cells(study, posterior, request)
    notes += [risks.NOT_CONVERGED] * (not is_converged and request.what != "smr")

    geometry, groups = study.region.areas.geometry.sort_index(), keys.drop(columns=study.region.id)
    numbers, titles, places = (
        group_numbers(groups),
        titles_of(groups),
        geometry.index.get_indexer(keys[study.region.id]),
    )
    panels = []
    for number in range(numbers.max() + 1):
        values, seen = laid_out = np.full((2, len(geometry)), np.nan)
        laid_out[:, places[numbers == number]] = cells[:, numbers == number]
        panels.append(Panel(titles[(numbers == number).argmax()], values, (seen == 0) & ~np.isnan(values)))
    notes = [*selection_name(study, request.where, groups.columns), *notes]
    if len(panels) > 1:
        across = groups.iloc[:, -1].nunique() if groups.shape[1] > 1 else None
        return small_multiples(geometry, panels, scale, across=across, title=request.title, note=" ".join(notes))
    name, values, predicted = panels[0]
    note = " ".join([f"{name}."] * bool(request.title and name) + notes)
    return choropleth(
        geometry, values, scale, title=request.title or name, note=note, predicted=predicted, ax=request.ax
    )
