"""Risks as rates: each times the rate at which it would be 1."""

import numpy as np
import pandas as pd

from spatialbayes.arrays import Floats
from spatialbayes.errors import InputError, listing
from spatialbayes.io.columns import find_column
from spatialbayes.io.periods import time_order
from spatialbayes.mcmc.summaries import SUMMARIES
from spatialbayes.model.specification import Specification
from spatialbayes.study import risks
from spatialbayes.study.layout import disease_columns, series_columns, splitting_columns
from spatialbayes.study.measures import read_column
from spatialbayes.study.posterior import Posterior
from spatialbayes.study.questions import Question
from spatialbayes.study.study import Study
from spatialbayes.study.units import By, column_names, units_of


def _people(study: Study, model: Specification, population: str) -> Floats:
    """The population of each of the model's rows that has an observation, and 0 for the rest."""
    people = read_column(study.table, population, "population").copy()
    if study.merged is not None:
        people[study.merged.index] = study.merged.get(find_column(study.table, population), np.nan)
    used = model.outcome.is_informative[: len(people)]
    if (is_wrong := used & ~((people >= 0) & np.isfinite(people))).any():
        raise InputError(
            f"The population must be a number from 0 up, but is missing or negative in rows "
            f"{listing(study.table.index[is_wrong])}, or in a row that recode= merged into them. Correct it."
        )
    return np.append(np.where(used, people, 0), np.zeros(len(study.absent)))


def _own_rate_columns(study: Study, model: Specification) -> list[str]:
    """Diseases and the like each have their own overall rate. Periods share one, so that trends stay standardised."""
    diseases, series = disease_columns(study, model), series_columns(study, model)
    return [
        name
        for name in splitting_columns(study, model)
        if name not in series and (name in diseases or time_order(study.table[name].drop_duplicates()) is None)
    ]


def _rate_by_row(study: Study, model: Specification, population: str | None, by: By) -> Floats:
    outcome = model.outcome
    if outcome.basis == "none":
        raise InputError("Rates need a fit with population=, expected=, trials= or an offset.")
    if (outcome.basis == "expected") != (population is not None):
        raise InputError("rates takes population=, the column of people, if and only if the fit used expected=.")
    if population is None:
        return np.full(len(outcome.lower), outcome.base_rate)
    names = _own_rate_columns(study, model)
    if by is not None and not set(names) <= set(column_names(study, by)):
        raise InputError(f"Each value of {listing(names)} has its own overall rate, so include that in by=.")
    groups, expected = units_of(study, model, names), np.where(outcome.is_informative, outcome.exposure, 0)
    people = groups.total(_people(study, model, population))
    rates = np.divide(groups.total(expected), people, np.full(len(groups), np.nan), where=people > 0)
    return rates[groups.groups] if len(groups) > 1 else np.full(len(expected), rates[0])


def table(
    study: Study, posterior: Posterior, per: float, population: str | None, by: By, question: Question
) -> pd.DataFrame:
    if not 0 < per < np.inf:
        raise InputError(f"per must be a positive number of people, such as 100000, not {per!r}.")
    rates, units = _rate_by_row(study, posterior.model, population, by), units_of(study, posterior.model, by)
    result, factors = risks.table(study, posterior, by, question), per * units.total(rates * units.weights)
    return result.assign(**{name: result[name] * factors for name in SUMMARIES})
