"""Stein's identities, which test draws against a posterior that is too large for quadrature.

Integration by parts gives E[f(x) d/dx log p(x) + f'(x)] = 0. With f = 1 that tests where the draws lie, and with f = x
how they spread. Only the dense log density is needed. A mode that the chains never visit goes unnoticed.
"""

import numpy as np
from scipy.special import expit, logit

from tests.posterior.dense import distribution, is_scale
from tests.posterior.error import assert_mean_zero

_STEP = 1e-4


def _slope(function):
    return (function(_STEP) - function(-_STEP)) / (2 * _STEP)


def _centred(values):
    return values - values.mean(axis=0)


def _hyperparameter_slope(model, name, values, log_density):
    """Of its log prior plus ``log_density(values)``, on the scale of its logarithm or log odds."""

    def moved(step):
        value = values[name] * np.exp(step) if is_scale(name) else expit(logit(values[name]) + step)
        jacobian = value if is_scale(name) else value * (1 - value)
        return log_density(values | {name: value}) + distribution(model.prior(name)).logpdf(value) + np.log(jacobian)

    return _slope(moved)


def _field_density(model, field, values):
    """The field's log prior as a function of the hyperparameters, within the space that its constraints leave."""
    variances, axes = np.linalg.eigh(model.covariance(dict.fromkeys(values, 0.5))[0])
    free = axes[:, variances > 1e-10]
    within = field @ free

    def log_density(values):
        covariance = free.T @ model.covariance(values) @ free
        distance = np.vecdot(within, np.linalg.solve(covariance, within[..., None])[..., 0])
        return -(np.linalg.slogdet(covariance)[1] + distance) / 2

    return log_density


def assert_stationary(model, fit, kept=330):
    """For a model with terms whose hyperparameters are all free. About ``kept`` draws of each chain are used."""
    draws, coefficients, predictors = model.unpack(fit)
    chains, step = len(predictors), max(1, predictors.shape[1] // kept)

    def thinned(array):
        return array[:, ::step].reshape(-1, *array.shape[2:])

    values = {name: thinned(draws[name]) for name in model.hyperparameters}
    coefficients, predictors = thinned(coefficients), thinned(predictors)
    field, covariance = predictors - coefficients @ model.design.T, model.covariance(values)
    gradient = _slope(lambda step: model.log_likelihoods(predictors + step, values))
    mean, precision = model.coefficient_prior
    of_coefficients = gradient @ model.design - (coefficients - mean) @ precision
    # Multiplying by the prior covariance keeps within the constraints, and stays finite as a sigma nears zero.
    of_field = np.matvec(covariance, gradient) - field
    sigmas = [name for name in model.term_parameters if is_scale(name)]
    identities = {
        "place of the coefficients": of_coefficients,
        "spread of the coefficients": _centred(coefficients) * of_coefficients + 1,
        "place of the field": of_field,
        "spread of the field": _centred(predictors) * of_field + np.diagonal(covariance, axis1=1, axis2=2),
        "field and sigmas together": np.vecdot(gradient, field)
        + sum(_hyperparameter_slope(model, name, values, lambda _: 0) for name in sigmas),
    }
    densities = dict.fromkeys(model.term_parameters, _field_density(model, field, values))
    densities |= dict.fromkeys(model.family_parameters, lambda at: model.log_likelihoods(predictors, at).sum(axis=1))
    identities |= {name: _hyperparameter_slope(model, name, values, density) for name, density in densities.items()}
    assert_mean_zero({name: terms.reshape(chains, len(terms) // chains, -1) for name, terms in identities.items()})
