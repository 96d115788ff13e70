"""Leave-one-out scores against the exact predictive densities."""

import numpy as np
import pytest

from tests.posterior.dense import COUNT_FAMILIES, p
from tests.posterior.error import limit
from tests.posterior.exact import count_truth, gaussian_truth
from tests.posterior.examples import TINY_AXIS, known_gaussian, tiny_counts
from tests.posterior.maps import MAPS
from tests.posterior.terms import KINDS, area_term

RUNS = 12


def check(model, truth):
    """A score has no Monte Carlo error of its own, so that is taken from independent runs."""
    scores = [model.fit(seed, chains=1, draws=2000).loo().pointwise for seed in range(RUNS)]
    is_trusted = np.median([score.pareto_k for score in scores], axis=0) <= 0.7
    assert is_trusted.mean() > 0.5
    errors = (np.array([score.elpd for score in scores]) - truth.held_out)[:, is_trusted]
    errors = np.column_stack([errors, errors.sum(axis=1)])
    t = errors.mean(axis=0) / errors.std(axis=0, ddof=1) * np.sqrt(RUNS)
    assert np.abs(t).max() < limit(len(t), RUNS - 1)


@pytest.mark.parametrize(
    ("kind", "rule"), [*((kind, "levels") for kind in KINDS), ("bym2", "inla"), ("bym", "geobugs")]
)
def test_each_term_is_integrated_out_correctly(kind, rule):
    term = area_term(kind, rule)
    model = known_gaussian(MAPS["small pieces"], term)
    model = model.with_priors({term.parameters[0]: p.LogNormal(-0.3, 0.2), "noise.sigma": p.Fixed(0.5)})
    check(model, gaussian_truth(model))


@pytest.mark.parametrize("family", COUNT_FAMILIES)
def test_each_family_with_a_hidden_count(family):
    model = tiny_counts(family, "leroux", ["0", "7", "1-4"])
    check(model, count_truth(model, TINY_AXIS))
