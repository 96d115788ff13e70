"""Tables of risks and what follows from them, by row or by group, with their polygons."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from spatialbayes.arrays import Floats
from spatialbayes.model.families import IDENTITY, LOGIT
from spatialbayes.model.specification import Specification
from spatialbayes.study.posterior import Posterior
from spatialbayes.study.questions import Question
from spatialbayes.study.study import Study
from spatialbayes.study.units import By, Units, units_of

NOT_AGE_ADJUSTED = "Not age-adjusted: expected counts are from the total population."
NOT_CONVERGED = "The sampler has not converged."
_BEFORE_ZEROS = "Risks are before the extra zeros: mean counts are lower by the share zero_probability."


def risk_name(model: Specification) -> str:
    """What this model's risks are called."""
    if model.outcome.is_relative:
        return "relative risk"
    if model.family.link is LOGIT:
        return "probability"
    return "rate" if model.outcome.basis == "offset" else "mean"


def caveats(model: Specification) -> list[str]:
    is_inflated = model.family.name == "zero_inflated_poisson"
    return [NOT_AGE_ADJUSTED] * (model.outcome.basis == "population") + [_BEFORE_ZEROS] * is_inflated


def crude_columns(model: Specification, units: Units) -> dict[str, Floats]:
    """What was observed. A hidden count is never shown as a number, only as its range."""
    outcome = model.outcome
    observed, exposure = units.total(outcome.observed), units.total(outcome.exposure)
    blank = np.full(len(units), np.nan)
    if model.family.link is IDENTITY:
        return {"observed": units.total(outcome.observed * units.weights), "expected": blank, "smr": blank}
    expected = exposure * outcome.reference
    columns = {
        "observed": observed,
        "expected": expected,
        "smr": np.divide(observed, expected, blank, where=expected > 0),
    }
    if outcome.is_hidden.any():
        columns |= {"observed_min": units.total(outcome.lower), "observed_max": units.total(outcome.upper)}
    return columns


def framed(study: Study, keys: pd.DataFrame, columns: Mapping[str, object]) -> pd.DataFrame:
    """Keys and results side by side, with the areas' polygons when the keys include their ids."""
    id, areas = study.region.id, study.region.areas
    frame = keys.rename(columns={name: f"{name}_key" for name in columns if name in keys}).assign(**columns)
    if areas is None or id not in keys:
        return frame
    return type(areas)(frame, geometry=areas.geometry.loc[keys[id]].array)


def _with_outlines(study: Study, units: Units, frame: pd.DataFrame) -> pd.DataFrame:
    """Give groups of areas the union of their polygons."""
    areas = study.region.areas
    if areas is None or study.region.id in units.keys:
        return frame
    members = pd.DataFrame({"unit": units.groups, "id": study.row_ids}).query("unit >= 0").drop_duplicates()
    # Each period of a long table has the same areas, whose union is slow to find.
    sets = members.sort_values("id").groupby("unit")["id"].agg(tuple)
    codes = pd.factorize(sets)[0]
    members = members[members["unit"].isin(sets.index[np.unique(codes, return_index=True)[1]])]
    unions = type(areas)(members, geometry=areas.geometry.loc[members["id"]].array).dissolve("unit")
    shapes = unions.iloc[codes].set_axis(sets.index)
    return type(areas)(frame, geometry=shapes.geometry.reindex(range(len(frame))).array)


def _from_every_draw(
    posterior: Posterior, units: Units, threshold: float, stored: dict[str, Floats]
) -> dict[str, Floats]:
    """Replace what the running sums of a thinned run know better: any mean, and a single row's sd and exceedance."""
    if posterior.moments is None:
        return stored
    is_used, moments = units.weights > 0, posterior.moments[len(posterior.parameters) :]
    mean, sd, above = (units.total(np.where(is_used, column * units.weights, 0)) for column in moments.T)
    is_single = units.total(is_used) == 1
    return stored | {
        "mean": mean,
        "sd": np.where(is_single, sd, stored["sd"]),
        "exceedance": np.where(is_single & (threshold == posterior.model.threshold), above, stored["exceedance"]),
    }


def answers(posterior: Posterior, units: Units, question: Question) -> dict[str, Floats]:
    draws_of = means = units.averaging(posterior, question.draws_of)
    if question.is_count:
        exposures = units.total(posterior.model.outcome.exposure)[:, None, None]
        draws_of = lambda indices: exposures[indices] * means(indices)  # noqa: E731
    if question.across:
        draws_of = question.across(posterior, len(units), draws_of)
    columns = question.answer(posterior, len(units), draws_of)
    is_risk = question.draws_of == posterior.risk and not question.across
    return _from_every_draw(posterior, units, question.threshold, columns) if is_risk else columns


def table(study: Study, posterior: Posterior, by: By, question: Question, *, crude: bool = True) -> pd.DataFrame:
    model = posterior.model
    units = units_of(study, model, by)
    columns = (crude_columns(model, units) if crude else {}) | answers(posterior, units, question)
    notes = dict.fromkeys(["note"] * len(caveats(model)), " ".join(caveats(model)))
    frame = framed(study, units.keys, columns | notes)
    return _with_outlines(study, units, frame) if units.is_grouped else frame
