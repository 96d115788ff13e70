"""Correlated and shared fields against exact posteriors, and a rare disease beside a common one."""

import numpy as np
import pytest
from scipy import stats

from tests.posterior.dense import Model, p
from tests.posterior.error import FALSE_ALARM, assert_mean_zero
from tests.posterior.exact import assert_agrees, check, gaussian_truth
from tests.posterior.examples import gaussian_panel, label, panel, proper_model, simulated
from tests.posterior.maps import ISLAND, MAPS, PAIR, grid, scattered
from tests.posterior.products import (
    AR1,
    BYM2,
    ICAR,
    LEROUX,
    RW1,
    THREE,
    TWO,
    copies,
    correlated,
    inverse_wishart,
    shared,
)
from tests.posterior.terms import area_term

FIVE = scattered(grid(1, 4), ISLAND)
SCALE = np.array([[2.0, 0.9, -0.6], [0.9, 1.2, 0.2], [-0.6, 0.2, 3.0]])


def several(term, levels, prior=None, free=(), neighbours=FIVE, years=(0,)):
    table = panel(neighbours, "ragged", years, levels, exposure=2)
    return gaussian_panel(neighbours, table, term, free=free, priors={term.name: prior})


def test_the_twin_draws_scipys_inverse_wishart():
    ours = inverse_wishart(4.5, SCALE, np.random.default_rng(0).random((20_000, 6)))
    theirs = stats.invwishart.rvs(4.5, SCALE, 20_000, random_state=1)
    for pair in [(ours, theirs), np.linalg.inv([ours, theirs])]:
        assert stats.ks_2samp(*pair, method="asymp").pvalue.min() > FALSE_ALARM


@pytest.mark.parametrize(
    ("main", "levels", "prior", "free"),
    [
        (ICAR, TWO, None, ["sigma"]),
        (BYM2, THREE, None, ["phi"]),
        (LEROUX, TWO, p.InverseWishart(5, 2.5), ["lambda"]),
        (ICAR, THREE, p.InverseWishart(7, SCALE), []),
    ],
    ids=label,
)
def test_correlated_fields(main, levels, prior, free):
    check(several(correlated(main, levels), levels, prior, free))


@pytest.mark.parametrize(
    ("main", "levels", "prior", "free"),
    [(area_term("bym"), TWO, None, ["sigma"]), (BYM2, THREE, p.LogNormal(0, 0.6), ["phi"])],
    ids=label,
)
def test_a_shared_field(main, levels, prior, free):
    term = shared(main, levels)
    model = several(term, levels, prior, free)
    draws = model.unpack(fit := model.fit())[0]
    assert_agrees(model, fit, gaussian_truth(model))
    np.testing.assert_allclose(sum(np.log(draws[name]) for name in term.joined), 0, atol=1e-5)


@pytest.mark.parametrize("term", [correlated(RW1, TWO), shared(AR1, TWO)], ids=label)
def test_series_that_diseases_have_in_common(term):
    check(several(term, TWO, free=["rho"], neighbours=PAIR, years=(0, 1, 3)))


def test_a_prior_without_its_level_serves_every_level_but_those_that_have_their_own():
    model = gaussian_panel(FIVE, panel(FIVE, "even", [0], THREE), copies(ICAR, THREE))
    name, own, rest = "icar(id, by=disease).sigma", p.Fixed(1.3), p.Fixed(0.3)
    twin = model.with_priors({f"{name}[{level}]": own if level == "oral" else rest for level in THREE})
    priors = {key: twin.priors[key] for key in [*model.coefficients, f"{name}[oral]"]} | {name: rest}
    assert_agrees(twin, model.fit(priors=priors, draws=500), gaussian_truth(twin))


@pytest.mark.parametrize("term", [correlated(ICAR, TWO), shared(ICAR, TWO)], ids=label)
def test_each_disease_sums_to_zero_in_every_draw(term):
    table = panel(MAPS["large"], "even", [0], TWO)
    model = simulated(proper_model(MAPS["large"], "poisson", term, table=table))
    _, coefficients, predictors = model.unpack(model.fit(draws=200))
    field = predictors - coefficients @ model.design.T
    for level in TWO:
        np.testing.assert_allclose(field[..., table.disease == level].mean(axis=-1), 0, atol=1e-5)


@pytest.mark.parametrize("terms", [(correlated(ICAR, TWO),), (shared(BYM2, TWO), copies(ICAR, TWO))], ids=label)
def test_a_rare_and_a_common_disease_converge_together(terms):
    """Half a case and five hundred in an area. The check is Stein's identity for the place of the field."""
    neighbours = MAPS["mainland"]
    table = panel(neighbours, "even", [0], TWO)
    table["e"] *= np.where(table.disease == "oral", 0.1, 100)
    table = simulated(proper_model(neighbours, "poisson", *terms, table=table, scale=p.LogNormal(-1, 0.1))).table
    model = Model(neighbours, table, "poisson", terms)
    fit = model.fit(draws=None)
    assert fit.converged
    draws, coefficients, predictors = model.unpack(fit)
    step = predictors.shape[1] // 400
    pull, field = table.y.to_numpy() - table.e.to_numpy() * draws["risk"], predictors - coefficients @ model.design.T
    places = [
        np.matvec(model.covariance({name: draws[name][chain, ::step] for name in model.hyperparameters}), own)
        for chain, own in enumerate(pull[:, ::step])
    ]
    assert_mean_zero({"place of the field": np.array(places) - field[:, ::step]})
