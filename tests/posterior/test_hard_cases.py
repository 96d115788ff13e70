"""Awkward data under the default priors and run length: a right answer or a warning, and never NaN."""

import warnings
from dataclasses import replace

import numpy as np
import pytest

import spatialbayes as sb
from tests.posterior.dense import COUNT_FAMILIES, FAMILIES, p
from tests.posterior.error import assert_moments
from tests.posterior.examples import proper_model, simulated
from tests.posterior.identities import assert_stationary
from tests.posterior.maps import ISLAND, MAPS, PAIR, grid, scattered
from tests.posterior.terms import KINDS, area_term

TWENTY = scattered(grid(4, 4), grid(1, 3), ISLAND)


def ordinary(family, kind, neighbours=TWENTY, **options):
    model = simulated(proper_model(neighbours, family, area_term(kind), **options))
    return replace(model, table=model.table.assign(se=0.5) if family == "gaussian" else model.table, priors={})


def mostly_zeros(family, kind):
    return ordinary(family, kind, exposure=1).with_response([0] * 9 + [2] + [0] * 9 + [1])


def all_zeros(family, kind):
    return ordinary(family, kind).with_response(0)


def millions(family, kind):
    return ordinary(family, kind, exposure=3e6)


def outlier(family, kind):
    """One row with a thousand times its expected count, or with every one of many trials a case."""
    model = ordinary(family, kind)
    table = model.table.copy()
    table.loc[4, ["y", "e"]] = 2000, 2000 if family == "binomial" else 2
    return replace(model, table=table)


def no_signal(family, kind):
    model = ordinary(family, kind, exposure=200)
    if family == "gaussian":
        return model.with_response(0.1 * np.cos(model.table.area))
    return model.with_response(np.round(0.3 * model.table.e))


def empty_category(family, kind):
    model = ordinary(family, kind)
    is_empty = model.table.area < 5
    return replace(model, table=model.table.assign(x=1.0 * is_empty, y=model.table.y * ~is_empty))


def sigma_near_three(family, kind):
    return ordinary(family, kind, scale=p.Fixed(3))


def two_areas(family, kind):
    return replace(ordinary(family, kind, PAIR), covariates=()).with_response([1, 6])


def islands_only(family, kind):
    return ordinary(family, kind, MAPS["islands"])


def fifty_components(family, kind):
    return ordinary(family, kind, scattered(grid(1, 3), *[PAIR] * 9, *[ISLAND] * 40))


FOR_COUNTS = [mostly_zeros, all_zeros, millions, empty_category]
FOR_ALL = [outlier, no_signal, sigma_near_three, two_areas, islands_only, fifty_components]
PAIRS = [(hard, family) for family in COUNT_FAMILIES for hard in FOR_COUNTS]
PAIRS += [(hard, family) for family in FAMILIES for hard in FOR_ALL]
# Each case meets every family, and the terms take turns.
CASES = [
    (hard, family, KINDS[((FOR_COUNTS + FOR_ALL).index(hard) + FAMILIES.index(family)) % 6]) for hard, family in PAIRS
]


def fit_or_warning(model):
    """A fit whose results are finite, and which warned unless it converged."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = model.fit(draws=None)
        tables = [fit.summary(), fit.risk().loc[:, "mean":"exceedance"], fit.loo().pointwise[["elpd", "p"]]]
    assert all(np.isfinite(table.to_numpy(float)).all() for table in tables)
    kinds = {warning.category for warning in caught}
    assert RuntimeWarning not in kinds
    assert (sb.ConvergenceWarning in kinds) != fit.converged
    return fit


@pytest.mark.parametrize(("hard", "family", "kind"), CASES)
def test_a_right_answer_or_a_warning(hard, family, kind):
    model = hard(family, kind)
    if (fit := fit_or_warning(model)).converged:
        assert_stationary(model, fit)


@pytest.mark.parametrize("kind", KINDS)
def test_counts_in_the_millions_leave_the_crude_ratios(kind):
    model = millions("poisson", kind)
    fit = fit_or_warning(model)
    assert fit.converged
    scores = (model.unpack(fit)[2] - np.log(model.table.y / model.table.e).to_numpy()) * model.table.y.to_numpy() ** 0.5
    # The prior moves a score by about 1 / (sigma * sqrt(count)), which is far under the Monte Carlo error.
    assert_moments({"scores": scores}, {"scores": (0, np.ones(len(model.table)))})


@pytest.mark.parametrize("seed", [1, 2])
def test_extra_zeros_with_ranges_from_zero_do_not_overflow(seed):
    """A row that may be zero keeps a likelihood of zero_probability at any risk, so nothing repels a chain."""
    cells = "11 0-2 27 1-4 0-2 0 5 0-2 22 0 0-2 1 10 0-2 2 7 8 2 1-4 0-2 2 1-4 3 4 6 0-2 15 0 0-2"
    model = proper_model(MAPS["mainland"], "zero_inflated_poisson", area_term("bym"))
    model = model.with_response([np.nan, *cells.split()])
    assert model.unpack(model.fit(seed, draws=500))[2].max() < 12


def test_a_constant_gaussian_response_is_refused():
    with pytest.raises(sb.InputError):
        replace(proper_model(TWENTY, "gaussian", area_term("bym2")), priors={}).with_response(0.0).fit()


def test_the_identities_notice_a_wrong_prior():
    model = ordinary("poisson", "bym2")
    with pytest.raises(AssertionError, match="sigma"):
        assert_stationary(model, model.with_priors({"bym2(id).sigma": p.Exponential(2)}).fit())
