"""Series, products, slopes and copies against exact posteriors, whether or not the sampler pools periods."""

from dataclasses import replace
from itertools import cycle

import numpy as np
import pytest

from tests.posterior.dense import p
from tests.posterior.exact import assert_agrees, check, gaussian_truth
from tests.posterior.examples import gaussian_panel, label, panel, proper_model, simulated
from tests.posterior.identities import assert_stationary
from tests.posterior.maps import MAPS, SEVEN
from tests.posterior.products import (
    AR1,
    BYM2,
    ICAR,
    IID,
    INTERACTIONS,
    LEROUX,
    RW1,
    RW2,
    RW2_FACTOR,
    STARTED,
    TWO,
    YEARS,
    autoregression,
    copies,
    product,
    slope,
    walk,
)
from tests.posterior.terms import RULES, area_term, components, group_term

GAPS = (0, 1, 2, 5, 6, 8)
SETTINGS = {
    "even": ("small pieces", "even", range(5)),
    "ragged": ("mainland", "ragged", range(4)),
    "ragged with gaps": ("small tie", "ragged", GAPS),
    "uneven with gaps": ("small pieces", "uneven", GAPS),
}
FORMULAS = [
    *((term,) for term in (RW1, RW2, AR1, STARTED, *INTERACTIONS)),
    *((BYM2, RW1, YEARS, term) for term in INTERACTIONS),
    (ICAR, RW2, product(ICAR, RW2_FACTOR)),
    (IID, AR1, product(BYM2, RW1)),
    (RW1, product(BYM2, AR1)),
    (product(LEROUX, STARTED),),
    (YEARS, product(area_term("car"), RW2_FACTOR)),
    (RW1, product(area_term("icar", "inla"), RW1), product(IID, YEARS), product(LEROUX, AR1)),
    (ICAR, slope(BYM2), slope(RW1), product(ICAR, RW1)),
]


# Each formula meets the setting that is not pooled, and the others take turns.
CASES = [*zip(FORMULAS, cycle(["ragged", "even", "ragged with gaps"])), *zip(FORMULAS, cycle(["uneven with gaps"]))]


@pytest.mark.parametrize(("terms", "setting"), CASES, ids=label)
def test_fixed_hyperparameters_give_the_closed_form(terms, setting):
    name, layout, years = SETTINGS[setting]
    check(
        gaussian_panel(MAPS[name], panel(MAPS[name], layout, years), *terms), draws=1500 if name == "mainland" else 500
    )


@pytest.mark.parametrize(
    "terms",
    [
        (copies(BYM2, TWO), copies(RW2, TWO), copies(AR1, TWO)),
        (copies(RW1, TWO), copies(product(ICAR, RW1), TWO)),
        (copies(slope(ICAR), TWO), product(LEROUX, AR1)),
        (product(ICAR, group_term("disease")), product(group_term("disease"), RW1), product(IID, RW1)),
    ],
    ids=label,
)
def test_copies_for_each_disease(terms):
    check(gaussian_panel(SEVEN, panel(SEVEN, "uneven", GAPS, TWO), *terms), draws=3000)


def test_a_slope_on_the_year_brings_its_main_effect():
    model = gaussian_panel(SEVEN, panel(SEVEN, "uneven", GAPS), ICAR, slope(ICAR, "year"))
    model = replace(model, priors={name: model.priors[name] for name in model.hyperparameters})
    twin = replace(model, covariates=("x", "year"))
    assert_agrees(twin, model.fit(draws=500), gaussian_truth(twin))


@pytest.mark.parametrize(
    "term", [walk(1, 0.5), walk(2, 0.5), autoregression(False, 0.5), product(ICAR, walk(2, 0.5, False))], ids=label
)
def test_a_shorter_step(term):
    check(gaussian_panel(SEVEN, panel(SEVEN), term), draws=500)


@pytest.mark.parametrize(
    ("terms", "free"),
    [
        *(((term,), [""]) for term in (RW1, RW2, AR1, STARTED, *INTERACTIONS, product(ICAR, RW2_FACTOR))),
        ((RW1, product(ICAR, RW1)), [""]),
        ((YEARS, product(IID, RW1)), [""]),
        ((product(BYM2, RW1),), [""]),
        ((product(LEROUX, RW2_FACTOR),), [""]),
        ((product(ICAR, AR1),), [""]),
        ((product(LEROUX, STARTED),), ["lambda", "rho"]),
        ((product(area_term("car"), YEARS),), [""]),
        ((slope(BYM2),), [""]),
    ],
    ids=label,
)
def test_log_determinants(terms, free):
    """With a main effect, whose basis changes when periods are pooled, both ways."""
    for layout in ["ragged", "uneven"][: len(terms)]:
        check(gaussian_panel(SEVEN, panel(SEVEN, layout, (0, 1, 2, 5)), *terms, free=free), draws=1500)


@pytest.mark.parametrize("rho", [p.Fixed(-0.7), p.Uniform(-0.95, -0.2), None], ids=repr)
@pytest.mark.parametrize("term", [AR1, STARTED, product(LEROUX, AR1), product(ICAR, STARTED)], ids=label)
def test_negative_rho_across_odd_and_even_gaps(term, rho):
    check(gaussian_panel(SEVEN, panel(SEVEN, "ragged", GAPS), term, priors={term.parameters[-1]: rho}), draws=1000)


def test_the_comparison_tells_the_two_autoregressions_apart():
    model, other = (gaussian_panel(SEVEN, panel(SEVEN), product(LEROUX, time)) for time in (AR1, STARTED))
    priors = {"leroux(id):ar1(year).rho": p.Fixed(0.6)}
    fit = other.with_response(model.table.y).with_priors(priors).fit()
    with pytest.raises(AssertionError, match="variance of"):
        assert_agrees(model, fit, gaussian_truth(model.with_priors(priors)))


@pytest.mark.parametrize(
    ("family", "layout", "terms"),
    [
        ("poisson", "even", (BYM2, RW1, product(ICAR, RW1))),
        ("poisson", "ragged", (YEARS, product(LEROUX, STARTED))),
        ("binomial", "uneven", (RW1, product(BYM2, RW2_FACTOR))),
        ("negative_binomial", "ragged", (slope(ICAR), product(IID, RW1))),
    ],
    ids=label,
)
def test_counts_satisfy_the_identities(family, layout, terms):
    model = proper_model(SEVEN, family, *terms, table=panel(SEVEN, layout, (0, 1, 2, 4)))
    model = simulated(model.with_priors({name: p.Uniform(0, 1) for name in model.priors if "rho" in name}))
    assert_stationary(model, model.fit(draws=1500))


@pytest.mark.parametrize("layout", ["even", "uneven"])
@pytest.mark.parametrize(("rule", "order"), list(zip(RULES, [1, 2, 1], strict=True)))
def test_every_constraint_holds_in_every_draw(rule, order, layout):
    neighbours, term = MAPS["mainland"], product(area_term("icar", rule), walk(order, keeps_trend=False))
    table = panel(neighbours, "even", GAPS).sort_values(["area", "year"], ignore_index=True)
    table["e"] *= 1 + 9 * (layout == "uneven") * (table.index % 5 == 0)
    model = simulated(proper_model(neighbours, "poisson", RW1, term, table=table, scale=p.LogNormal(-1.5, 0.2)))
    _, coefficients, predictors = model.unpack(model.fit(draws=200))
    field = (predictors - coefficients @ model.design.T).reshape(-1, len(neighbours), len(GAPS))
    np.testing.assert_allclose(field.mean(axis=2), 0, atol=1e-5)
    # A component with no level averages to the main effect, which is all that may have a linear trend.
    pieces = [(field[:, areas].mean(axis=1), has_level) for areas, has_level in components(neighbours, rule)]
    main = next(average for average, has_level in pieces if not has_level)
    for average, has_level in pieces:
        largest = np.abs(average - main).max()
        assert largest > 0.05 if has_level else largest < 1e-5
    trends = np.abs((field - main[:, None]) @ GAPS).max()
    assert trends < 1e-4 if order == 2 else trends > 0.1
