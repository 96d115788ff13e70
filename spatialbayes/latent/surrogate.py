"""A quadratic stand-in for the likelihood. It shapes the proposals, and never enters an acceptance ratio."""

from typing import NamedTuple

import numpy as np

from spatialbayes.arrays import Floats, Singles, floats
from spatialbayes.compiler import allocating_kernel, kernel
from spatialbayes.latent.families import Likelihood, differentiate
from spatialbayes.latent.problem import Model
from spatialbayes.sparse.matrix import scatter


class Surrogate(NamedTuple):
    """The likelihood's expansion about ``centre``, corrected to match its average slopes over the posterior."""

    centre: Floats
    extra_gradients: Floats
    extra_weights: Floats
    curvature: Floats  # design' diag(weights) design, in the factor's layout, if no hyperparameter changes it


@kernel
def expand(data: Likelihood, surrogate: Surrogate, parameter: float, pulls: Floats, weights: Floats) -> float:
    """Fill in the quadratics ``pull * predictor - weight * predictor² / 2``, and return the sum of their constants."""
    constant = differentiate(data, parameter, surrogate.centre, pulls, weights)
    for row in range(len(weights)):
        centre, gradient = surrogate.centre[row], pulls[row] + surrogate.extra_gradients[row]
        weights[row] = max(weights[row] + surrogate.extra_weights[row], 0.0)
        pulls[row] = gradient + weights[row] * centre
        constant -= 0.5 * centre * (gradient + pulls[row])
    return constant


@kernel
def fill_curvature(model: Model, weights: Floats, out: Floats, work: Floats) -> None:
    """Write design' diag(weights) design in the factor's layout. Overwrites ``work``."""
    design, by_column, pattern = model.design, model.layout.transposed_design, model.layout.pattern
    for column in range(len(work)):
        for entry in range(pattern.starts[column], pattern.starts[column + 1]):
            work[pattern.rows[entry]] = 0.0
        for entry in range(by_column.starts[column], by_column.starts[column + 1]):
            row = by_column.columns[entry]
            multiple = weights[row] * by_column.values[entry]
            # This also adds to earlier columns' rows, which are finished and never read again.
            scatter(design.columns, design.values, design.starts[row], design.starts[row + 1], multiple, work)
        for entry in range(pattern.starts[column], pattern.starts[column + 1]):
            out[entry] = work[pattern.rows[entry]]


@allocating_kernel
def _average_slopes(data: Likelihood, parameter: float, predictors: Floats) -> Floats:
    count, rows = predictors.shape
    averages, gradients, weights = np.zeros((2, rows)), np.empty(rows), np.empty(rows)
    for draw in range(count):
        differentiate(data, parameter, predictors[draw], gradients, weights)
        for row in range(rows):
            averages[0, row] += gradients[row] / count
            averages[1, row] += weights[row] / count
    return averages


def fit_surrogate(model: Model, parameter: float, predictors: Floats | Singles) -> Surrogate:
    """Match the likelihood's average slopes over draws of the predictors. One draw gives its Taylor expansion."""
    predictors = floats(predictors)
    centre = predictors.mean(axis=0)
    averages = _average_slopes(model.likelihood, parameter, predictors)
    extra_gradients, extra_weights = averages - _average_slopes(model.likelihood, parameter, centre[None])
    curvature = np.empty(len(model.layout.pattern.rows))
    fill_curvature(model, np.maximum(averages[1], 0.0), curvature, np.zeros(len(model.prior.pull)))
    return Surrogate(centre, extra_gradients, extra_weights, curvature)
