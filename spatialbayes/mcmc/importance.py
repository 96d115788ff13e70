"""Pareto-smoothed importance sampling (Vehtari, Simpson, Gelman, Yao and Gabry, 2024), for many targets at once."""

import math

import numpy as np
from scipy.special import softmax

from spatialbayes.arrays import Floats


def _fit_pareto(excesses: Floats) -> tuple[Floats, Floats]:
    """The generalised Pareto's shape and scale for each ascending row, by Zhang and Stephens's (2009) method."""
    size = excesses.shape[1]
    points = 30 + int(math.sqrt(size))
    quartile = excesses[:, [int(size / 4 + 0.5) - 1]]
    grid = 1 / excesses[:, -1:] + (1 - np.sqrt(points / (np.arange(points) + 0.5))) / (3 * quartile)
    shapes = np.log1p(-grid[..., None] * excesses[:, None]).mean(axis=2)
    rate = (grid * softmax(size * (np.log(-grid / shapes) - shapes - 1), axis=1)).sum(axis=1)
    shape = np.log1p(-rate[:, None] * excesses).mean(axis=1)
    return (size * shape + 5) / (size + 10), -shape / rate  # ten draws' worth of prior at 0.5


def smoothed_weights(log_ratios: Floats) -> tuple[Floats, Floats]:
    """Normalised weights shaped (target, draw), and each target's Pareto k. Above 0.7 the weights are unreliable."""
    count = log_ratios.shape[1]
    length = int(min(count / 5, 3 * math.sqrt(count)))
    ratios = np.exp(log_ratios - log_ratios.max(axis=1, keepdims=True))
    largest = np.argpartition(ratios, count - length - 1, axis=1)[:, -length - 1 :]
    largest = np.take_along_axis(largest, np.take_along_axis(ratios, largest, 1).argsort(axis=1), 1)
    top = np.take_along_axis(ratios, largest, 1)
    cutoff, tail = top[:, :1], top[:, 1:]
    with np.errstate(all="ignore"):
        shape, scale = _fit_pareto(tail - cutoff)
        survival = 1 - (np.arange(length) + 0.5) / length
        fitted = cutoff + (scale / shape)[:, None] * np.expm1(-shape[:, None] * np.log(survival))
    is_fitted = np.isfinite(fitted).all(axis=1) & (length >= 5)
    np.put_along_axis(ratios, largest[:, 1:], np.where(is_fitted[:, None], np.minimum(fitted, 1.0), tail), 1)
    # No fit is possible when the tail is level, which is harmless, or when a few draws hold all the weight.
    unfitted = np.where((cutoff[:, 0] > 0.5) & (length >= 5), 0.0, np.inf)
    return ratios / ratios.sum(axis=1, keepdims=True), np.where(is_fitted, shape, unfitted)
