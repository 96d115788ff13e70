"""Differences from the truth, measured in Monte Carlo standard errors."""

import numpy as np
from arviz_stats.base import array_stats
from scipy import stats

FALSE_ALARM = 2e-5  # the chance that a correct sampler fails any one check
LEAST_ESS = 200  # below this a comparison would pass for want of power


def limit(comparisons, degrees_of_freedom=np.inf):
    """How many standard errors a check may be off: 4.5 for three comparisons, 5.1 for sixty."""
    return stats.t.isf(FALSE_ALARM / 2 / comparisons, degrees_of_freedom)


def effective_size(draws):
    """For the mean of draws shaped (chain, draw, ...)."""
    return array_stats.ess(draws / draws.std(axis=(0, 1)), chain_axis=0, draw_axis=1, method="mean")


def standard_error(draws):
    return draws.std(axis=(0, 1)) / np.sqrt(effective_size(draws))


def z_scores(deviations):
    """Standard normal if the deviations, shaped (chain, draw, quantity), have mean zero.

    Squares and gradients are skewed, which distorts a t statistic's tails. Hall's (1992) cubic removes that.
    """
    size = effective_size(deviations)
    assert size.min() >= LEAST_ESS, f"an effective sample size of {size.min():.0f} is too small to judge"
    t = deviations.mean(axis=(0, 1)) / deviations.std(axis=(0, 1)) * np.sqrt(size)
    bend = stats.skew(deviations, axis=(0, 1)) / (3 * np.sqrt(size))
    return t + bend * t**2 + bend**2 * t**3 / 3 + bend / 2


def assert_mean_zero(deviations):
    """For a dict of arrays shaped (chain, draw, ...)."""
    scores = {name: z_scores(values.reshape(*values.shape[:2], -1)) for name, values in deviations.items()}
    most = limit(sum(map(len, scores.values())))
    faults = {name: z[np.argmax(np.abs(z))].round(1) for name, z in scores.items() if not np.abs(z).max() < most}
    assert not faults, f"off by more than {most:.1f} standard errors: {faults}"


def assert_moments(draws, moments):
    """Compare each quantity's draws with its true mean and variance. A constant must hold to single precision."""
    deviations = {}
    for name, (mean, variance) in moments.items():
        offsets = (draws[name] - mean).reshape(*draws[name].shape[:2], -1)
        variance = np.ravel(variance)
        varies = variance > 1e-12
        np.testing.assert_allclose(offsets[..., ~varies], 0, atol=1e-5, err_msg=name)
        if varies.any():
            deviations[f"mean of {name}"] = offsets[..., varies]
            deviations[f"variance of {name}"] = (offsets**2 - variance)[..., varies]
    assert_mean_zero(deviations)
