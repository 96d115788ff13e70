"""Diagnostics and summaries against arviz-stats."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from spatialbayes.mcmc.diagnostics import diagnose
from spatialbayes.mcmc.importance import smoothed_weights
from spatialbayes.mcmc.summaries import summarise


def series(shape, correlation, seed=0):
    return lfilter([1], [1, -correlation], np.random.default_rng(seed).standard_normal((12, *shape)))


SERIES = {
    "independent": series((4, 500), 0),
    "sticky": series((4, 500), 0.97),
    "opposed": series((4, 500), -0.6),
    "odd length": series((3, 201), 0.5),
    "short": series((2, 10), 0.3),
    "skewed": np.exp(2 * series((4, 300), 0.4)),
    "tied": np.repeat(series((4, 100), 0.2), 3, axis=2),
    "chains apart": series((4, 300), 0.2) + np.arange(4)[:, None],
    "chains of unequal spread": series((4, 300), 0.2) * np.arange(1, 5)[:, None],
}


@pytest.mark.parametrize("name", SERIES)
def test_diagnostics_match_arviz(name):
    draws = SERIES[name]
    expected = [
        array_stats.mcse(draws, method="mean"),
        array_stats.ess(draws, method="bulk"),
        array_stats.ess(draws, method="tail", prob=(0.05, 0.95)),
        array_stats.rhat(draws, method="rank"),
    ]
    np.testing.assert_allclose(diagnose(draws).T, expected, rtol=1e-8)


def test_unknown_constant_and_stuck_quantities():
    draws = series((4, 100), 0)[:4]
    draws[0, 1, 5], draws[1], draws[2], draws[3] = np.nan, np.nan, 1.0, np.arange(4)[:, None]
    rhat = diagnose(draws)[:, 3]
    assert np.isnan(rhat[:2]).all()
    assert not rhat[2] > 1.01
    assert rhat[3] > 10


def test_summaries_match_numpy_and_arviz():
    draws = SERIES["skewed"]
    flat = draws.reshape(len(draws), -1)
    expected = [flat.mean(axis=1), flat.std(axis=1, ddof=1), *np.quantile(flat, [0.5, 0.1, 0.9], axis=1)]
    np.testing.assert_allclose(summarise(draws, 0.8).T, expected)
    np.testing.assert_allclose(summarise(draws, 0.8, "hdi")[:, 3:], array_stats.hdi(flat, prob=0.8))


@pytest.mark.parametrize("spread", [0.3, 1.0, 2.5])
def test_pareto_smoothing_matches_arviz(spread):
    log_ratios = spread * np.random.default_rng(1).standard_normal((6, 2000))
    weights, shapes = smoothed_weights(log_ratios)
    expected, expected_shapes = array_stats.psislw(-log_ratios, r_eff=1)
    np.testing.assert_allclose(shapes, expected_shapes, atol=1e-6)
    np.testing.assert_allclose(weights, np.exp(expected), rtol=1e-5)


def test_level_ratios_are_reliable_and_one_huge_ratio_is_not():
    shapes = smoothed_weights(np.array([np.zeros(500), np.r_[1e4, np.zeros(499)]]))[1]
    assert shapes[0] < 0.7 < shapes[1]
