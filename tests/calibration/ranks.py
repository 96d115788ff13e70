"""Simulation-based calibration (Talts and others, 2018).

Draw parameters from the dense prior and data from them, then fit. If the posterior is right, each true value's rank
among the draws is uniform, and so its normal score is standard normal.
"""

import numpy as np
import pandas as pd
from scipy import stats

CHAINS, DRAWS, THINNING = 2, 500, 10


def hide(model, response):
    """Blank the first row, and hide small counts in two rows of three. Hiding by value alone does not bias a fit."""
    cells = pd.Series(response).mask(np.arange(len(response)) == 0)
    if model.family == "gaussian":
        return cells
    turn = cells.index % 3
    text = cells.map("{:.0f}".format, na_action="ignore")
    return text.mask((turn == 1) & cells.between(1, 4), "1-4").mask((turn == 2) & cells.between(0, 2), "0-2")


def _quantities(model, values, predictors):
    """For a batch. The log likelihood would expose a fit that ignored the data, which parameters' ranks cannot."""
    field = predictors - np.column_stack([values[name] for name in model.coefficients]) @ model.design.T
    loneliest = np.argmin(model.neighbours.sum(axis=1)[model.table.area])
    return {name: values[name] for name in model.coefficients + model.hyperparameters} | {
        "risk of a blank row": predictors[:, 0],
        "risk of a row that may be hidden": predictors[:, 1],
        "risk of the area with fewest neighbours": predictors[:, loneliest],
        "spread of the field": field.std(axis=1),
        "log likelihood": model.log_likelihoods(predictors, values).sum(axis=1),
    }


def _replicate(model, generator, fitted_priors):
    values, predictors, response = model.simulate(generator)
    model = model.with_response(hide(model, response))
    fit = model.with_priors(fitted_priors).fit(int(generator.integers(2**31)), chains=CHAINS, draws=DRAWS)
    draws, _, drawn_predictors = model.unpack(fit)
    kept = {name: draws[name][:, ::THINNING].ravel() for name in values}
    drawn = _quantities(model, kept, np.concatenate(drawn_predictors[:, ::THINNING]))
    return {
        name: stats.norm.ppf(((drawn[name] < truth).sum() + generator.random()) / (len(drawn[name]) + 1))
        for name, truth in _quantities(model, values, predictors[None]).items()
    }


def normal_scores(case, replicates, seed, fitted_priors=None):
    """A row for each simulated data set and a column for each quantity. ``fitted_priors`` plants a mismatch."""
    model, generator = case.model(), np.random.default_rng(seed)
    return pd.DataFrame([_replicate(model, generator, fitted_priors or {}) for _ in range(replicates)])


def p_values(scores):
    """For each quantity, of a shifted posterior and of one that is too narrow or too wide. Blanks are passed over."""
    count, squares = scores.count(), (scores**2).sum()
    shift = 2 * stats.norm.sf(scores.sum().abs() / np.sqrt(count))
    width = 2 * np.minimum(stats.chi2.sf(squares, count), stats.chi2.cdf(squares, count))
    return pd.DataFrame({"shift": shift, "width": width}, scores.columns).stack()


def worst(scores):
    """The least p-value, multiplied by the number of tests, and what it tested."""
    tests = p_values(scores)
    quantity, aspect = tests.idxmin()
    return min(1.0, tests.min() * len(tests)), f"{aspect} of {quantity}"
