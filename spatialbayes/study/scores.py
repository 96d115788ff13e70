"""How well a model predicts: leave-one-out, WAIC and DIC."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from spatialbayes.arrays import Floats, Integers
from spatialbayes.errors import ConvergenceWarning, listing, notify
from spatialbayes.latent.pointwise import log_likelihoods
from spatialbayes.mcmc.importance import smoothed_weights
from spatialbayes.study.conditionals import own_effects
from spatialbayes.study.posterior import Posterior
from spatialbayes.study.run import Effort, draw
from spatialbayes.study.study import Study
from spatialbayes.study.units import units_of

PARETO_LIMIT = 0.7


@dataclass(frozen=True, repr=False, eq=False)
class Score:
    """An estimate of how well a model predicts new data.

    ``pointwise`` has a row for each observation, with its ``elpd`` (expected log predictive density), its share of the
    effective number of parameters ``p``, and for leave-one-out its ``pareto_k``.
    """

    criterion: str
    pointwise: pd.DataFrame

    @property
    def elpd(self) -> float:
        """Higher is better."""
        return float(self.pointwise["elpd"].sum())

    @property
    def se(self) -> float:
        """The standard error of `elpd`."""
        return standard_error(self.pointwise["elpd"].to_numpy())

    @property
    def p(self) -> float:
        """The effective number of parameters."""
        return float(self.pointwise["p"].sum())

    @property
    def value(self) -> float:
        """The criterion on the deviance scale, -2 `elpd`, as BUGS, INLA and CARBayes print it. Lower is better."""
        return -2 * self.elpd

    @property
    def pareto_k(self) -> pd.Series:
        return self.pointwise["pareto_k"]

    @property
    def unreliable(self) -> pd.Index:
        """The rows whose part of the estimate cannot be trusted."""
        if self.criterion == "loo":
            return self.pointwise.index[self.pareto_k > PARETO_LIMIT]
        return self.pointwise.index[(self.pointwise["p"] > 0.4) & (self.criterion == "waic")]

    def __repr__(self) -> str:
        text = f"{self.criterion.upper()} {self.value:,.1f}: elpd {self.elpd:,.1f} (se {self.se:.1f}), p {self.p:.1f}"
        if self.criterion == "loo":
            text += f", largest Pareto k {self.pareto_k.max():.2f}"
        return text + (f"; unreliable in {len(self.unreliable):,} rows" if len(self.unreliable) else "")


def standard_error(terms: Floats) -> float:
    return float(np.sqrt(len(terms) * terms.var()))


def scored_rows(posterior: Posterior) -> Integers:
    return np.flatnonzero(posterior.model.outcome.is_informative)


def _log_likelihoods(posterior: Posterior, rows: Integers, predictors: Floats, spread: Any = None) -> Floats:
    data = posterior.model.family.likelihood(posterior.model.outcome, rows)
    return log_likelihoods(data, posterior.family_parameter, predictors, spread).reshape(len(rows), -1)


def _log_mean(log_values: Floats) -> Floats:
    highest = log_values.max(axis=1)
    return highest + np.log(np.exp(log_values - highest[:, None]).mean(axis=1))


def _score(criterion: str, study: Study, posterior: Posterior, table: Floats) -> Score:
    keys = units_of(study, posterior.model).keys.iloc[scored_rows(posterior)]
    return Score(criterion, keys.assign(**dict(zip(["elpd", "p", "pareto_k"], table.T, strict=False))))


def waic(study: Study, posterior: Posterior) -> Score:
    rows = scored_rows(posterior)

    def of_block(block: Integers) -> Floats:
        values = _log_likelihoods(posterior, rows[block], posterior.predictor(rows[block]))
        penalty = values.var(axis=1, ddof=1)
        return np.column_stack([_log_mean(values) - penalty, penalty])

    return _score("waic", study, posterior, posterior.by_blocks(len(rows), of_block))


def dic(study: Study, posterior: Posterior) -> Score:
    rows, model = scored_rows(posterior), posterior.model

    def of_block(block: Integers) -> Floats:
        predictors, data = posterior.predictor(rows[block]), model.family.likelihood(model.outcome, rows[block])
        average = _log_likelihoods(posterior, rows[block], predictors).mean(axis=1)
        at_mean = log_likelihoods(data, np.array([posterior.family_parameter.mean()]), predictors.mean(axis=(1, 2)))
        return np.column_stack([2 * average - at_mean, 2 * (at_mean - average)])

    return _score("dic", study, posterior, posterior.by_blocks(len(rows), of_block))


class HeldOut:
    """Reweights the draws so that they stand for the posterior without one row, its own effect integrated out."""

    def __init__(self, posterior: Posterior) -> None:
        self.posterior, self.rows, self._conditional = posterior, scored_rows(posterior), own_effects(posterior)

    def _weigh(self, rows: Integers, predictors: Floats) -> tuple[tuple[Floats, Floats], Floats, Floats, Floats]:
        spread = self._conditional(rows, predictors)
        values = _log_likelihoods(self.posterior, rows, predictors, spread)
        weights, pareto_k = smoothed_weights(-values)
        return spread, values, weights, pareto_k

    def scores(self, block: Integers) -> Floats:
        rows = self.rows[block]
        predictors = self.posterior.predictor(rows)
        _, values, weights, pareto_k = self._weigh(rows, predictors)
        elpd = logsumexp(values, b=weights, axis=1)
        return np.column_stack([elpd, _log_mean(_log_likelihoods(self.posterior, rows, predictors)) - elpd, pareto_k])

    def pit(self, block: Integers, generator: np.random.Generator) -> Floats:
        """Where each observation falls in its held-out prediction, ties broken at random, and its Pareto k."""
        rows, outcome = self.rows[block], self.posterior.model.outcome
        (means, variances), _, weights, pareto_k = self._weigh(rows, self.posterior.predictor(rows))
        predictors = means + np.sqrt(variances) * generator.standard_normal(means.shape)
        fresh = self.posterior.simulate(generator, rows, predictors).reshape(weights.shape)
        below = (weights * (fresh < outcome.lower[rows, None])).sum(axis=1)
        within = (weights * (fresh <= outcome.upper[rows, None])).sum(axis=1) - below
        least = 0.5 / weights[0].size  # so that a normal score is finite
        return np.column_stack([np.clip(below + generator.random(len(rows)) * within, least, 1 - least), pareto_k])

    def refit(self, position: int, study: Study, seed: int) -> float:
        """One row's elpd from a fit that never saw it, with the same priors."""
        model, rows = self.posterior.model, self.rows[[position]]
        without = replace(model, held_out=(int(rows[0]),))
        refitted, run = draw(without, study.row_names, Effort(seed=seed))
        if run.unconverged:
            notify(f"The refit without row {study.labels[rows[0]]} has not converged.", ConvergenceWarning)
        full = replace(refitted, model=model)
        predictors = full.predictor(rows)
        return float(_log_mean(_log_likelihoods(full, rows, predictors, own_effects(full)(rows, predictors)))[0])


def loo(study: Study, posterior: Posterior, seed: int, refit: bool | str) -> Score:
    held_out = HeldOut(posterior)
    table = posterior.by_blocks(len(held_out.rows), held_out.scores)
    for position, (rough, penalty, pareto_k) in enumerate(table.tolist() if refit else []):
        if refit == "all" or pareto_k > PARETO_LIMIT:
            elpd = held_out.refit(position, study, seed + 1 + position)
            table[position] = elpd, rough + penalty - elpd, np.nan
    score = _score("loo", study, posterior, table)
    if len(score.unreliable):
        notify(
            f"Leave-one-out is unreliable (Pareto k above {PARETO_LIMIT}) in {len(score.unreliable):,} of "
            f"{len(table):,} rows: {listing(score.unreliable)}. refit=True refits the model without each of them."
        )
    return score
