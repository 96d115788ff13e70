"""Quantities that are worked out draw by draw: ratios, contrasts, ranks, shares of variance, discoveries."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from spatialbayes.arrays import Floats
from spatialbayes.errors import InputError, listing
from spatialbayes.io.ids import id_texts
from spatialbayes.mcmc.summaries import SUMMARIES, summarise
from spatialbayes.model.families import IDENTITY, LOGIT
from spatialbayes.study.posterior import Posterior
from spatialbayes.study.units import DrawsOf, Units


def _table(draws: Floats, names: list[str], null: Floats | float, level: float, interval: str) -> pd.DataFrame:
    table = pd.DataFrame(summarise(draws, level, interval), index=names, columns=SUMMARIES)
    above = (draws > np.reshape(null, (-1, 1, 1))).mean(axis=(1, 2))
    return table.assign(exceedance=np.where(table["mean"].isna(), np.nan, above))


def _as_printed(median: float, lower: float, upper: float) -> str:
    """With at least two decimals, and enough to show the interval's width to two digits."""
    decimals = int(np.clip(1 - np.floor(np.log10(upper - lower)), 2, 8)) if 0 < upper - lower < np.inf else 2
    return f"{median:.{decimals}f} ({lower:.{decimals}f} to {upper:.{decimals}f})"


def covariate_effects(
    posterior: Posterior, per: Mapping[str, float | str], level: float, interval: str
) -> pd.DataFrame:
    if not isinstance(per, Mapping):
        raise InputError(f"per= is a dict of increments by covariate, such as {{'pm10': 10}}, not {per!r}.")
    model = posterior.model
    columns = {name: index for index, name in enumerate(model.design.names) if name != "Intercept"}
    steps = dict.fromkeys(columns, 1.0)
    for name, step in per.items():
        if name not in columns:
            raise InputError(f"per= names {name!r}, but the covariates are {listing(map(repr, columns), 30)}.")
        values = model.design.matrix[model.fitted_rows, columns[name]]
        spreads: dict[Any, float] = {"sd": values.std(ddof=1), "iqr": np.ptp(np.quantile(values, [0.25, 0.75]))}
        if not (step in spreads or (not isinstance(step, str) and np.isfinite(step))):
            raise InputError(f"The increment for {name!r} must be a number, 'sd' or 'iqr', not {step!r}.")
        steps[name] = float(spreads.get(step, step))
    changes = posterior.parameters[list(columns.values())] * np.reshape(list(steps.values()), (-1, 1, 1))
    link = model.family.link
    with np.errstate(over="ignore", invalid="ignore"):
        table = _table(
            changes if link is IDENTITY else np.exp(changes), list(columns), link is not IDENTITY, level, interval
        )
    table.insert(0, "per", list(steps.values()))
    table.insert(0, "measure", {IDENTITY: "difference", LOGIT: "odds ratio"}.get(link, "rate ratio"))
    return table.assign(text=[_as_printed(*row) for row in table[["median", "lower", "upper"]].to_numpy()])


def contrast(posterior: Posterior, units: Units, first: Any, second: Any, level: float, interval: str) -> pd.DataFrame:
    """``units`` has one key column, and each side is one of its values or a list of them."""
    known = id_texts(units.keys.iloc[:, 0])
    exposures = units.total(np.nan_to_num(posterior.model.outcome.exposure))
    risk = units.averaging(posterior, posterior.risk)
    sides = []
    for side in (first, second):
        wanted = id_texts(side if pd.api.types.is_list_like(side) else [side]).unique()
        if len(strangers := wanted.difference(known)) or not len(wanted):
            raise InputError(f"{units.keys.columns[0]!r} has no value {listing(strangers)}. It has {listing(known)}.")
        chosen = known.get_indexer(wanted)
        chosen = chosen[exposures[chosen] > 0] if exposures[chosen].any() else chosen
        weights = exposures[chosen] if exposures[chosen].any() else np.ones(len(chosen))
        shares = zip(chosen, weights / weights.sum(), strict=True)
        sides.append(sum(share * risk(np.array([unit]))[0] for unit, share in shares))
    draws = np.array([sides[0] / sides[1], sides[0] - sides[1]])
    table = _table(draws, ["ratio", "difference"], np.array([1, 0]), level, interval)
    return table.iloc[1:] if posterior.model.family.link is IDENTITY else table


def rank_draws(posterior: Posterior, count: int, draws_of: DrawsOf) -> DrawsOf:
    """Each quantity's rank in each draw, from 1 for the highest. Ties share their mean rank."""
    from scipy.stats import rankdata

    values = posterior.by_blocks(count, lambda block: draws_of(block).astype(np.float32))
    is_known = ~np.isnan(values[:, 0, 0])
    for chain in range(values.shape[1]):
        for draws in np.array_split(np.arange(values.shape[2]), 1 + values[:, 0].size // 2**20):
            cells = np.ix_(np.flatnonzero(is_known), np.array([chain]), draws)
            values[cells] = rankdata(-values[cells], axis=0)
    return lambda block: values[block].astype(float)


def variance_shares(posterior: Posterior, level: float, interval: str) -> pd.DataFrame:
    model, rows = posterior.model, posterior.model.fitted_rows
    variances = {}
    if set(model.design.names) - {"Intercept"}:
        covariance = np.atleast_2d(np.cov(model.design.matrix[rows], rowvar=False, ddof=0))
        coefficients = posterior.parameters[: len(covariance)]
        variances["covariates"] = np.einsum("jcd,jk,kcd->cd", coefficients, covariance, coefficients)
    for term in model.terms:
        # A cell's value enters each of its rows times that row's weight.
        weights = np.ones(len(rows)) if term.weights is None else term.weights[rows]
        shares = np.array([np.bincount(term.index[rows], weights**power, term.size) for power in (1, 2)]) / len(rows)
        for part in term.kind.parts:
            moments = np.zeros((2, *posterior.shape))
            for cells in posterior.blocks(term.size):
                values = posterior.effect(term, cells, [part])
                moments += np.einsum("ml,mlcd->mcd", shares[:, cells], np.array([values, values * values]))
            variances[f"{term.name}.{part}" if len(term.kind.parts) > 1 else term.name] = moments[1] - moments[0] ** 2
    if not variances:
        raise InputError("This model has no covariate or term, so its risks do not vary.")
    draws = np.array(list(variances.values()))
    return pd.DataFrame(summarise(draws / draws.sum(axis=0), level, interval), index=list(variances), columns=SUMMARIES)


def q_values(exceedance: Floats) -> Floats:
    """The expected share of false discoveries among all that are at least as surely raised as each one."""
    doubts = np.sort(1 - exceedance)
    running = doubts.cumsum() / np.arange(1, len(doubts) + 1)
    return running[np.searchsorted(doubts, 1 - exceedance, side="right") - 1]
