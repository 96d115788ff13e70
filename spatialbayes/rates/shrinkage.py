"""The Poisson-gamma arithmetic of empirical Bayes, for any number of pools of areas at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln

from spatialbayes.rates.intervals import Values, gamma_quantile, poisson_limits, ratio, tail

# The log of the prior's weight, in units of a typical area's data: from no shrinkage to complete shrinkage.
_LOG_STRENGTHS = np.arange(-12, 8.1, 0.25)


@dataclass(frozen=True)
class Pools:
    """Sets of areas that share a prior. Each member has its `pool`, its `cases` and a positive `exposure`."""

    pool: NDArray[np.intp]
    cases: Values
    exposure: Values
    count: int

    @classmethod
    def single(cls, cases: Values, exposure: Values) -> "Pools":
        """One pool of every area."""
        return cls(np.zeros(len(cases), dtype=np.intp), cases, exposure, 1)

    def sum(self, values: Values) -> Values:
        """Each pool's total."""
        return np.bincount(self.pool, values, self.count).astype(np.float64)

    @cached_property
    def size(self) -> Values:
        """Each pool's number of areas."""
        return self.sum(np.ones(len(self.pool)))

    @cached_property
    def total(self) -> Values:
        """Each pool's exposure, or NaN if it has no areas."""
        return np.where(self.size > 0, self.sum(self.exposure), np.nan)

    @cached_property
    def mean(self) -> Values:
        """Each pool's overall rate."""
        return self.sum(self.cases) / self.total

    @cached_property
    def variance(self) -> Values:
        """Marshall's moment estimate of the variance of the true rates, with zero in place of a negative one."""
        spread = self.sum(self.exposure * (self.cases / self.exposure - self.mean[self.pool]) ** 2) / self.total
        return np.maximum(spread - self.mean * self.size / self.total, 0)


def shrink(pools: Pools, pool: NDArray[np.intp], cases: Values, exposure: Values, level: float) -> dict[str, Values]:
    """Smooth each area towards its `pool`. One with no data has zero cases and exposure."""
    mean, signal = pools.mean[pool], pools.variance[pool] * exposure
    weight = np.nan_to_num(ratio(signal, signal + mean))
    smoothed = mean + weight * np.nan_to_num(ratio(cases, exposure) - mean)
    centre, variance = _posterior_moments(pools, pool, cases, exposure)
    # Two moments understate the doubt in a pool with few cases, so no area may be known better than its pool is.
    lowest, highest = (limit[pool] for limit in poisson_limits(pools.sum(pools.cases), pools.total, level))
    relative = np.nan_to_num(ratio(smoothed, mean), nan=1)
    return {
        "smoothed": smoothed,
        "lower": np.minimum(gamma_quantile(centre, variance, tail(level)), relative * lowest),
        "upper": np.maximum(gamma_quantile(centre, variance, 1 - tail(level)), relative * highest),
        "weight": weight,
    }


def _posterior_moments(pools: Pools, pool: NDArray[np.intp], cases: Values, exposure: Values) -> tuple[Values, Values]:
    """Each rate's mean and variance, allowing for doubt about its pool's mean and variance.

    Plugging in the estimated variance would give an interval of no width whenever that estimate is zero. So the
    gamma prior's shape is averaged over its likelihood, with a typical area's shrinkage uniform beforehand.
    """
    # Half a case stands in for none, as under Jeffreys's prior.
    mean = np.maximum(pools.mean, 0.5 / pools.total)
    fitted = mean[pools.pool] * pools.exposure
    typical, concentration = mean * pools.total / pools.size, pools.sum(pools.exposure**2) / pools.total**2
    peak, sums = np.full(pools.count, -np.inf), np.zeros((3, len(pool)))
    for log_strength in _LOG_STRENGTHS:
        shape = typical * np.exp(log_strength)
        doubt = mean / pools.total + concentration * mean**2 / shape
        log_weight = pools.sum(_log_likelihood(pools.cases, fitted, shape[pools.pool])) + np.log(doubt) / 2
        log_weight += log_strength - 2 * np.logaddexp(0, log_strength)
        prior = (shape / mean)[pool]
        centre = (shape[pool] + cases) / (prior + exposure)
        variance = centre / (prior + exposure) + (prior / (prior + exposure)) ** 2 * doubt[pool]
        # Weights are kept relative to the largest so far, so that only running sums are held.
        higher = np.maximum(peak, log_weight)
        moments = np.array([np.ones(len(pool)), centre, variance + centre**2])
        sums = sums * np.exp(peak - higher)[pool] + moments * np.exp(log_weight - higher)[pool]
        peak = higher
    centre = sums[1] / sums[0]
    return centre, sums[2] / sums[0] - centre**2


def _log_likelihood(cases: Values, fitted: Values, shape: Values) -> Values:
    """The negative binomial's, up to terms without the shape."""
    choices = -betaln(shape, cases + 1) - np.log(shape + cases)
    return choices - shape * np.log1p(fitted / shape) - cases * np.log(shape + fitted)
