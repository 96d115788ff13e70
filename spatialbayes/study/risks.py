"""Tables of risks and what follows from them, by row or by group, with their polygons."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from spatialbayes.arrays import Floats, Integers
from spatialbayes.errors import InputError, listing, require_choice
from spatialbayes.formula.parse import parse
from spatialbayes.io.columns import find_column
from spatialbayes.mcmc.summaries import SUMMARIES, summarise
from spatialbayes.model.families import IDENTITY
from spatialbayes.model.specification import Specification
from spatialbayes.model.terms import KINDS
from spatialbayes.study.measures import read_column
from spatialbayes.study.posterior import Posterior
from spatialbayes.study.study import Study
from spatialbayes.study.units import By, DrawsOf, Units, units_of

NOT_AGE_ADJUSTED = "Not age-adjusted: expected counts are from the total population."
NOT_CONVERGED = "The sampler has not converged."
_BEFORE_ZEROS = "Risks are before the extra zeros: mean counts are lower by the share zero_probability."


def require_threshold(threshold: object) -> None:
    if not (isinstance(threshold, int | float | np.number) and np.isfinite(threshold)):
        raise InputError(f"threshold= must be a finite number, not {threshold!r}.")


@dataclass(frozen=True)
class Question:
    """A quantity that each row has, and how to summarise it."""

    draws_of: DrawsOf
    threshold: float
    level: float
    interval: str
    is_count: bool = False  # given per unit of exposure, to be reported as a total
    across: Callable[[Posterior, int, DrawsOf], DrawsOf] | None = None  # a last step that needs all units at once

    def __post_init__(self) -> None:
        require_threshold(self.threshold)

    def answer(self, posterior: Posterior, count: int, draws_of: DrawsOf) -> dict[str, Floats]:
        def of_block(indices: Integers) -> Floats:
            draws = draws_of(indices)
            table, above = summarise(draws, self.level, self.interval), (draws > self.threshold).mean(axis=(1, 2))
            return np.column_stack([table, np.where(np.isnan(table[:, 0]), np.nan, above)])

        return dict(zip([*SUMMARIES, "exceedance"], posterior.by_blocks(count, of_block).T, strict=True))


def residual(posterior: Posterior, level: float, interval: str) -> Question:
    is_additive, terms = posterior.model.family.link is IDENTITY, posterior.model.terms
    if not terms:
        raise InputError("Residual risk is the effect of a model's terms, and this one has none. Add bym2() or iid().")

    def draws_of(rows: Integers) -> Floats:
        total = np.sum([posterior.contribution(term, rows) for term in terms], axis=0)
        return total if is_additive else np.exp(total)

    return Question(draws_of, 0.0 if is_additive else 1.0, level, interval)


def excess(posterior: Posterior, threshold: float, level: float, interval: str) -> Question:
    family = posterior.model.family
    if family.link is IDENTITY:
        raise InputError("Excess cases need a model of counts, not a Gaussian one.")

    def draws_of(rows: Integers) -> Floats:
        return family.mean(posterior.risk(rows), posterior.family_parameter, np.ones(1)) - threshold

    return Question(draws_of, 0.0, level, interval, is_count=True)


def rate_at_unit_risk(study: Study, model: Specification, population: str | None) -> float:
    outcome = model.outcome
    if outcome.basis == "none":
        raise InputError("Rates need a fit with population=, expected=, trials= or an offset.")
    if (outcome.basis == "expected") != (population is not None):
        raise InputError("rates takes population=, the column of people, if and only if the fit used expected=.")
    if population is None:
        return outcome.base_rate
    used = outcome.is_informative[: len(study.table)]
    people = read_column(study.table, population, "population")[used]
    if not (people >= 0).all():
        raise InputError(
            f"The population must be a number from 0 up, but is missing or negative in rows "
            f"{listing(study.table.index[used][~(people >= 0)])}. Correct it; if recode= merged those rows, add up "
            "their populations in the table first."
        )
    return outcome.totals[1] / people.sum()


def caveats(model: Specification) -> list[str]:
    is_inflated = model.family.name == "zero_inflated_poisson"
    return [NOT_AGE_ADJUSTED] * (model.outcome.basis == "population") + [_BEFORE_ZEROS] * is_inflated


def _crude_columns(model: Specification, units: Units) -> dict[str, Floats]:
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


def _framed(study: Study, keys: pd.DataFrame, columns: Mapping[str, object]) -> pd.DataFrame:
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
    shapes = type(areas)(members, geometry=areas.geometry.loc[members["id"]].array).dissolve("unit")
    return type(areas)(frame, geometry=shapes.geometry.reindex(range(len(frame))).array)


def table(study: Study, posterior: Posterior, by: By, question: Question, *, crude: bool = True) -> pd.DataFrame:
    model = posterior.model
    units = units_of(study, model, by)
    draws_of = means = units.averaging(posterior, question.draws_of)
    if question.is_count:
        exposures = units.total(model.outcome.exposure)[:, None, None]
        draws_of = lambda indices: exposures[indices] * means(indices)  # noqa: E731
    if question.across:
        draws_of = question.across(posterior, len(units), draws_of)
    columns = (_crude_columns(model, units) if crude else {}) | question.answer(posterior, len(units), draws_of)
    if (
        posterior.moments is not None
        and question.draws_of == posterior.risk
        and not (units.is_grouped or question.across)
    ):
        mean, spreads, above = posterior.moments[len(posterior.parameters) :].T
        columns |= {"mean": mean, "sd": spreads} | (
            {"exceedance": above} if question.threshold == model.threshold else {}
        )
    notes = dict.fromkeys(["note"] * len(caveats(model)), " ".join(caveats(model)))
    frame = _framed(study, units.keys, columns | notes)
    return _with_outlines(study, units, frame) if units.is_grouped else frame


def effect_table(
    study: Study, posterior: Posterior, name: str, part: str | None, level: float, interval: str
) -> pd.DataFrame:
    # The term may be given as the formula has it, with its options.
    families = {term.family: term for term in posterior.model.terms}
    if name not in families and isinstance(name, str) and "(" in name:
        name = next((product.name for product in parse(f"y ~ {name}", KINDS).products), name)
    require_choice("The term", name, families)
    require_choice("part", part, [None, *families[name].kind.parts])
    tables = []
    for term in (term for term in posterior.model.terms if term.family == name):
        draws_of = partial(posterior.effect, term, parts=[part] if part else None)
        levels = {factor.call.column: factor.levels for factor in term.factors} | (
            {term.by: [term.copy]} if term.by else {}
        )
        keys = pd.MultiIndex.from_product(
            list(levels.values()), names=[find_column(study.table, key) for key in levels]
        ).to_frame(index=False)
        tables.append(
            _framed(study, keys, Question(draws_of, 0.0, level, interval).answer(posterior, term.size, draws_of))
        )
    return pd.concat(tables, ignore_index=True)
