"""A fit's results as maps: what to colour, on which scale, and with which caveats."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from spatialbayes.errors import InputError
from spatialbayes.model.families import IDENTITY, LOGIT
from spatialbayes.model.specification import Specification
from spatialbayes.plots.maps import choropleth
from spatialbayes.plots.scales import Scale, difference_scale, exceedance_scale, ratio_scale
from spatialbayes.study.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAPS = ("risk", "exceedance", "smr")


def risk_name(model: Specification) -> str:
    """What this model's risks are called."""
    if model.outcome.is_relative:
        return "relative risk"
    if model.family.link is LOGIT:
        return "probability"
    return "rate" if model.outcome.basis == "offset" else "mean"


def scale_for(model: Specification, what: str, threshold: float, breaks: Sequence[float] | None) -> Scale:
    name, link = risk_name(model), model.family.link
    if what == "exceedance":
        if breaks is not None:
            raise InputError("The exceedance map has fixed bands, so it takes no breaks=.")
        return exceedance_scale(label=f"Probability that\n{name} > {threshold:.3g}")
    if what == "smr":
        if link is IDENTITY:
            raise InputError("A Gaussian fit has no ratio of observed to expected. Map its 'risk', the fitted mean.")
        return ratio_scale(label="Observed / expected", breaks=breaks)
    if link is IDENTITY:
        if breaks is not None:
            raise InputError("breaks= applies to ratios, rates and probabilities, not to a Gaussian mean.")
        return difference_scale(threshold, model.unit, label=name.capitalize())
    return ratio_scale(threshold, label=name.capitalize(), breaks=breaks, upper=1 if link is LOGIT else None)


def draw_map(
    study: Study,
    values: pd.Series,
    seen: pd.Index | None,
    scale: Scale,
    notes: list[str],
    title: str | None,
    ax: Axes | None,
) -> Axes:
    """``values`` are indexed by area id, and ``seen`` lists the areas that have an observation."""
    assert study.region.areas is not None
    geometry = study.region.areas.geometry.sort_index()
    coloured = values.reindex(geometry.index).to_numpy(dtype=float)
    predicted = None if seen is None else ~geometry.index.isin(seen) & ~np.isnan(coloured)
    return choropleth(geometry, coloured, scale, title=title, note=" ".join(notes) or None, predicted=predicted, ax=ax)
