"""An observation's full log likelihood at each draw: as it stands, or with its own effect integrated out."""

import math

import numpy as np

from spatialbayes.arrays import Floats, floats
from spatialbayes.compiler import inlined, kernel
from spatialbayes.latent.families import (
    NEGATIVE_BINOMIAL,
    Likelihood,
    Slopes,
    adjust,
    data_term,
    parameter_term,
    plain_slopes,
)

_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(9)
_LOG_NODE_WEIGHTS = np.log(_NODE_WEIGHTS / math.sqrt(2 * math.pi)) + _NODES**2 / 2


@inlined
def _slopes(data: Likelihood, row: int, parameter: float, predictor: float) -> Slopes:
    log_parameter = math.log(parameter) if data.family == NEGATIVE_BINOMIAL else 0.0
    total = predictor + data.offset[row]
    slopes = plain_slopes(data.family, parameter, log_parameter, data.lower[row], data.size[row], total)
    return adjust(slopes, data, row, parameter, predictor)


@inlined
def _integrate(data: Likelihood, row: int, parameter: float, start: float, mean: float, variance: float) -> float:
    """The log of the likelihood's average over a normal predictor, by Gauss-Hermite quadrature about the peak.

    The search for the peak begins at a posterior draw, which is never far from it.
    """
    peak, curvature, height = start, 1 / variance, 0.0
    for _ in range(20):
        height, gradient, weight = _slopes(data, row, parameter, peak)
        curvature = max(weight, 0.0) + 1 / variance
        step = (gradient - (peak - mean) / variance) / curvature
        height += 0.5 * curvature * step * step - 0.5 * (peak - mean) ** 2 / variance
        peak += step / max(1.0, abs(step) * math.sqrt(curvature) / 3)
        if curvature * step * step < 0.25:
            break
    width, total = 1 / math.sqrt(curvature), 0.0
    for node in range(len(_NODES)):
        point = peak + width * _NODES[node]
        log_height = _slopes(data, row, parameter, point)[0] - 0.5 * (point - mean) ** 2 / variance
        total += math.exp(log_height - height + _LOG_NODE_WEIGHTS[node])
    return height + math.log(total * width / math.sqrt(variance))


@kernel
def _score(
    data: Likelihood, parameters: Floats, predictors: Floats, means: Floats, variances: Floats, out: Floats
) -> None:
    for row in range(len(out)):
        constant = data_term(data.family, data.lower[row], data.size[row])
        for draw in range(len(parameters)):
            parameter, predictor = parameters[draw], predictors[row, draw]
            if variances[row, draw] > 0:
                value = _integrate(data, row, parameter, predictor, means[row, draw], variances[row, draw])
            else:
                value = _slopes(data, row, parameter, predictor)[0]
            out[row, draw] = value + constant + parameter_term(data.family, parameter, data.lower[row], data.size[row])


def log_likelihoods(
    data: Likelihood, parameters: Floats, predictors: Floats, spread: tuple[Floats, Floats] | None = None
) -> Floats:
    """Shaped like ``predictors``: (row, ...), where ``parameters`` holds the family's parameter for each of the rest.

    ``spread`` gives normal distributions to average over, as means and variances; a variance of 0 means none.
    """
    values, means, variances = (
        np.require(array, np.float64, ["C", "W"]).reshape(len(predictors), parameters.size)
        for array in (predictors, *(spread or (predictors, np.zeros(predictors.shape))))
    )
    _score(data, floats(parameters).ravel(), values, means, variances, out := np.empty(values.shape))
    return out.reshape(predictors.shape)
