"""Exact posteriors: in closed form for a Gaussian response, on a grid for a few counts."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.special import log_softmax, logsumexp, ndtr
from scipy.stats import qmc

from tests.posterior.dense import is_rho, is_scale, p
from tests.posterior.error import assert_moments


@dataclass(frozen=True)
class Truth:
    moments: dict[str, tuple[np.ndarray, np.ndarray]]  # each quantity's mean and variance
    held_out: np.ndarray  # log p(y[i] | the other rows)


def _mixture(weights, means, variances=0.0):
    mean = weights @ means
    return mean, weights @ ((means - mean) ** 2 + variances)


def _nodes(model, scores):
    """A product grid, even in each prior's normal scores: the values by name, and the log prior weights."""
    grids = dict(zip(scores, np.meshgrid(*scores.values(), indexing="ij"), strict=True))
    log_weights = np.ravel(-sum(grid**2 for grid in grids.values()) / 2)
    values = {name: model.quantile(name, ndtr(grid.ravel())) for name, grid in grids.items()}
    # The outermost nodes would make a covariance singular. No likelihood here can tell them from these limits.
    values = {
        name: value.clip(1e-7 - 1 if is_rho(name) else 1e-4, None if is_scale(name) else 1 - 1e-7)
        for name, value in values.items()
    }
    return values, log_softmax(log_weights)


def _scores(model, names, count, reach):
    even = np.linspace(-reach, reach, count)
    return {name: np.zeros(1) if isinstance(model.prior(name), p.Fixed) else even for name in names}


class GaussianGiven:
    """A Gaussian model at a batch of hyperparameters, with the coefficients and the terms integrated out."""

    def __init__(self, model, values):
        self.model, seen = model, model.seen
        self.prior_mean, prior_precision = model.coefficient_prior
        self.covariance, self.design = model.covariance(values), model.design[seen]
        total = (self.covariance + model.noise(values)[..., None] ** 2 * np.eye(len(seen)))[:, seen][:, :, seen]
        self.inverse = np.linalg.inv(total)
        self.weighted = self.inverse @ self.design
        self.spread = np.linalg.inv(self.design.T @ self.weighted + prior_precision)
        offsets = model.limits[0, seen] - self.design @ self.prior_mean
        self.shift = np.matvec(self.spread, offsets @ self.weighted)
        self.pull = np.matvec(self.inverse, offsets - self.shift @ self.design.T)
        determinants = np.linalg.slogdet(self.spread)[1] - np.linalg.slogdet(total)[1]
        self.log_evidence = (determinants - self.pull @ offsets) / 2

    def moments(self, of_coefficients, of_field, covariance=None):
        """Of ``of_coefficients @ coefficients + of_field @ field``, where ``covariance`` picks a part of the field."""
        loading = of_field @ (self.covariance if covariance is None else covariance)
        cross = loading[:, :, self.model.seen]
        means = (self.prior_mean + self.shift) @ of_coefficients.T + np.matvec(cross, self.pull)
        left = of_coefficients - cross @ self.weighted
        explained = np.vecdot(cross @ self.inverse, cross)
        return means, np.vecdot(loading, of_field) - explained + np.vecdot(left @ self.spread, left)

    def held_out(self):
        precision = np.diagonal(self.inverse, axis1=1, axis2=2) - np.vecdot(self.weighted @ self.spread, self.weighted)
        return (np.log(precision / (2 * np.pi)) - self.pull**2 / precision) / 2


def _linear_quantities(model):
    """Each as its weights on the coefficients and on the field. Differences and the average test the correlations."""
    rows, units = np.eye(len(model.table)), np.eye(len(model.coefficients))
    of_predictors = {"predictors": rows, "differences": np.diff(rows, axis=0), "average": rows.mean(axis=0)[None]}
    return {name: (weights @ model.design, weights) for name, weights in of_predictors.items()} | {
        "coefficients": (units, 0 * model.design.T),
        "field": (0 * model.design, rows),
    }


def _on_sobol_points(model, count=2**13):
    """Prior draws weighted by their evidence, for joint priors, whose dimensions are too many for a grid."""
    values = model.prior_values(qmc.Sobol(len(model.hyperparameters), rng=1).random(count))
    given = GaussianGiven(model, values)
    log_weights = log_softmax(given.log_evidence)
    if np.exp(-logsumexp(2 * log_weights)) > 1000:
        return values, given, log_weights
    assert count < 2**16, "the posterior is too far from the prior for these points"
    return _on_sobol_points(model, 2 * count)


def weighted_nodes(model, nodes=29):
    """The hyperparameters' values, the model given them, and their log posterior weights.

    Free hyperparameters are integrated on a grid, laid where a coarse one finds the posterior.
    """
    if any(term.joined for term in model.terms):
        return _on_sobol_points(model)

    def weigh(scores):
        values, log_prior = _nodes(model, scores)
        given = GaussianGiven(model, values)
        return values, given, log_softmax(log_prior + given.log_evidence)

    scores = _scores(model, model.hyperparameters, 15, 7)
    weights = np.exp(weigh(scores)[2]).reshape([len(axis) for axis in scores.values()])
    for index, (name, axis) in enumerate(scores.items()):
        if len(axis) > 1:
            margin = np.moveaxis(weights, index, 0).reshape(len(axis), -1).sum(axis=1)
            assert margin[[0, -1]].max() < 1e-5, f"the grid does not cover {name}"
            used = axis[margin > 1e-5]
            scores[name] = np.linspace(used[0] - 1, used[-1] + 1, nodes)
    return weigh(scores)


def gaussian_truth(model):
    values, given, log_weights = weighted_nodes(model)
    weights = np.exp(log_weights)
    moments = {name: _mixture(weights, *given.moments(*pair)) for name, pair in _linear_quantities(model).items()}
    moments |= {name: _mixture(weights, value) for name, value in values.items()}
    return Truth(moments, -logsumexp(log_weights[:, None] - given.held_out(), axis=0))


def count_truth(model, axis, nodes=13):
    """For two or three rows, with each one's predictor on ``axis``. Their joint prior must not be singular."""
    rows = len(model.table)
    points = np.stack(np.meshgrid(*[axis] * rows, indexing="ij"), axis=-1).reshape(-1, rows)
    mean, precision = model.coefficient_prior
    term_values, term_weights = _nodes(model, _scores(model, model.term_parameters, nodes, 4.5))
    covariances = model.covariance(term_values) + model.design @ np.linalg.solve(precision, model.design.T)
    offsets = points - model.design @ mean
    products = (offsets[:, :, None] * offsets[:, None]).reshape(len(points), -1)
    heights = term_weights - np.linalg.slogdet(covariances)[1] / 2
    priors = np.exp(heights[:, None] - np.linalg.inv(covariances).reshape(len(heights), -1) @ products.T / 2)

    own_values, own_weights = _nodes(model, _scores(model, model.family_parameters, 25, 5))
    by_row = np.exp(model.log_likelihoods(axis[:, None, None] + np.zeros(rows), own_values)).T

    def likelihoods(factors):
        return np.array([reduce(np.multiply.outer, factors[:, node]).ravel() for node in range(len(own_weights))])

    prior, own = priors.sum(axis=0), np.exp(own_weights)
    full = likelihoods(by_row)
    likelihood = own @ full
    evidence = prior @ likelihood
    weights = prior * likelihood / evidence
    assert weights[np.isin(points, axis[[0, -1]]).any(axis=1)].sum() < 1e-4, "the grid does not cover the predictors"
    moments = {"predictors": _mixture(weights, points), "differences": _mixture(weights, np.diff(points))}
    moments |= {name: _mixture(priors @ likelihood / evidence, value) for name, value in term_values.items()}
    moments |= {name: _mixture(own * (full @ prior) / evidence, value) for name, value in own_values.items()}
    without = [own @ likelihoods(np.where(row[:, None, None], 1.0, by_row)) @ prior for row in np.eye(rows)]
    return Truth(moments, np.log(evidence / np.array(without))[model.seen])


def assert_agrees(model, fit, truth):
    draws, coefficients, predictors = model.unpack(fit)
    field = predictors - coefficients @ model.design.T
    for name, (of_coefficients, of_field) in _linear_quantities(model).items():
        draws[name] = coefficients @ of_coefficients.T + field @ of_field.T
    assert_moments(draws, truth.moments)


def check(model, **options):
    assert_agrees(model, model.fit(**options), gaussian_truth(model))
