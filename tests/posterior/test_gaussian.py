"""Every term, rule and prior against the exact posterior of a Gaussian response."""

from dataclasses import replace

import numpy as np
import pytest

from tests.posterior.dense import Model, p, table_for
from tests.posterior.error import effective_size, limit
from tests.posterior.exact import GaussianGiven, assert_agrees, check, gaussian_truth
from tests.posterior.examples import known_gaussian, proper_model, simulated
from tests.posterior.maps import MAPS, PAIR, cycle, grid
from tests.posterior.terms import INTRINSIC, KINDS, RULES, area_term, components, group_term, scaling_factor

TERMS = [(kind, rule) for kind in KINDS for rule in (RULES if kind in INTRINSIC else RULES[:1])]
PIECES = MAPS["small pieces"]


def with_defaults(neighbours, term):
    """In units far from 1, so that the defaults' scaling matters. Known errors leave two hyperparameters at most."""
    model = simulated(proper_model(neighbours, "gaussian", term))
    return replace(model, table=model.table.assign(y=300 + 40 * model.table.y, se=8 * model.table.e**0.5), priors={})


@pytest.mark.parametrize(("neighbours", "factor"), [(PAIR, 0.25), (grid(1, 3), 0.409337), (cycle(4), 0.3125)])
def test_the_twin_has_the_known_scaling_factors(neighbours, factor):
    assert scaling_factor(neighbours) == pytest.approx(factor, abs=5e-7)


@pytest.mark.parametrize(
    ("name", "kind", "rule"),
    [
        (name, *term)
        for name in MAPS
        for term in TERMS
        if name not in ("small", "large", "chain") or term[1] == "levels"
    ],
)
def test_fixed_hyperparameters_give_the_closed_form(name, kind, rule):
    check(known_gaussian(MAPS[name], area_term(kind, rule)), draws=500)


@pytest.mark.parametrize(
    "terms",
    [(area_term("bym2"), group_term("year")), (area_term("icar"), area_term("bym2", "inla"), area_term("leroux"))],
    ids=["areas and years", "three fields"],
)
def test_several_terms_and_several_rows_for_each_area(terms):
    model = known_gaussian(MAPS["mainland"], *terms, periods=2)
    check(model.with_priors({"Intercept": p.Flat()}), draws=1000)


def test_the_comparison_notices_a_sigma_that_is_a_tenth_too_large():
    model = known_gaussian(MAPS["mainland"], area_term("icar"))
    fit, truth = model.with_priors({"icar(id).sigma": p.Fixed(0.88)}).fit(), gaussian_truth(model)
    del truth.moments["icar(id).sigma"]
    with pytest.raises(AssertionError, match="variance of differences"):
        assert_agrees(model, fit, truth)


@pytest.mark.parametrize(
    ("name", "kind", "rule"),
    [*(("small pieces", *term) for term in TERMS), *(("mainland", kind, "levels") for kind in KINDS)],
)
def test_default_priors_and_log_determinants(name, kind, rule):
    check(with_defaults(MAPS[name], area_term(kind, rule)))


@pytest.mark.parametrize("kind", ["icar", "iid", "leroux", "bym2"])
def test_a_run_that_says_it_converged_has_split_the_variance_rightly(kind):
    """Either the noise or the term can explain the data, so the posterior has an arm along each axis."""
    neighbours, response = MAPS["small"], [317, 338, 352, 282, 296, 296, 299, 267, 305, 259, 284, 280]
    model = Model(neighbours, table_for(neighbours).assign(y=response), "gaussian", (area_term(kind),), covariates=())
    truth = gaussian_truth(model)
    converged = [fit for seed in range(5) if (fit := model.fit(seed, draws=None)).converged]
    assert converged
    for fit in converged:
        assert_agrees(model, fit, truth)


@pytest.mark.parametrize("name", ["icar(id).sigma", "noise.sigma"])
@pytest.mark.parametrize(
    "prior",
    [
        p.Exponential(2.5),
        p.HalfNormal(0.4),
        p.HalfStudentT(3, 0.3),
        p.GammaPrecision(2, 0.3),
        p.LogNormal(-1.2, 0.5),
        p.Uniform(0.2, 0.9),
    ],
    ids=repr,
)
def test_each_prior_for_a_standard_deviation(name, prior):
    check(known_gaussian(PIECES, area_term("icar")).with_priors({name: prior}), draws=4000)


@pytest.mark.parametrize("kind", ["bym2", "leroux", "car"])
@pytest.mark.parametrize("prior", [p.Beta(0.5, 0.5), p.Beta(5, 2), p.Uniform(0.3, 0.95)], ids=repr)
def test_each_prior_for_a_share(kind, prior):
    term = area_term(kind)
    model = known_gaussian(PIECES, term).with_priors({term.parameters[1]: prior})
    check(model.with_priors({"noise.sigma": p.Fixed(0.4)}))


@pytest.mark.parametrize("prior", [p.PenalisedComplexity(), p.PenalisedComplexity(0.3, 0.8)], ids=repr)
@pytest.mark.parametrize(
    ("name", "rule"), [("large", "levels"), ("small tie", "levels"), *(("mainland", rule) for rule in RULES)]
)
def test_the_penalised_complexity_prior(name, rule, prior):
    check(known_gaussian(MAPS[name], area_term("bym2", rule)).with_priors({"bym2(id).phi": prior}))


@pytest.mark.parametrize("intercept", [None, p.Normal(2, 0.3), p.Flat(), p.Fixed(1.5)], ids=repr)
@pytest.mark.parametrize("slope", [None, p.Normal(0.2, 0.05), p.Flat(), p.Fixed(-0.3)], ids=repr)
def test_priors_apply_to_the_coefficients_as_reported(intercept, slope):
    model = known_gaussian(PIECES, area_term("icar"))
    priors = model.priors | {"Intercept": intercept, "x": slope}
    table = model.table.assign(x=3 * model.table.x + 10)
    check(replace(model, table=table, priors={name: prior for name, prior in priors.items() if prior}), draws=1000)


def test_default_coefficient_priors_where_the_data_say_little():
    model = known_gaussian(PIECES, area_term("iid"))
    priors = {"iid(id).sigma": p.Fixed(1), "noise.sigma": p.Fixed(5000)}
    check(replace(model, table=model.table.assign(y=500 + 20 * model.table.y, x=model.table.x / 7 + 3), priors=priors))


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("kind", ["bym", "bym2"])
def test_the_parts_of_an_effect(kind, rule):
    term = area_term(kind, rule)
    model = known_gaussian(MAPS["mainland"], term)
    fit, values = model.fit(), {name: model.prior(name).value for name in model.hyperparameters}
    given, parts = GaussianGiven(model, values), model.parts(term, values)
    # `effect` gives no draws, so its summaries are taken to be worth as many as the worst of the risks.
    predictors = model.unpack(fit)[2]
    size = min(effective_size(draws).min() for draws in (predictors, (predictors - predictors.mean(axis=(0, 1))) ** 2))
    for part, covariance in (parts | {None: sum(parts.values())}).items():
        (mean,), (variance,) = given.moments(0 * model.design, np.eye(len(model.table)), covariance)
        effect, sd = fit.effect(term.text, part).set_index("id").loc[model.table.id], np.sqrt(variance)
        allowed = limit(6 * len(mean)) * sd / np.sqrt(size)
        assert (np.abs(effect["mean"] - mean) <= allowed).all()
        assert (np.abs(effect["sd"] - sd) <= allowed / np.sqrt(2)).all()


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("name", ["either side of 24", "large tie"])
def test_a_component_sums_to_zero_in_every_draw_unless_it_has_a_level(name, rule):
    model = simulated(proper_model(MAPS[name], "poisson", area_term("icar", rule)))
    _, coefficients, predictors = model.unpack(model.fit(draws=1000))
    field = predictors - coefficients @ model.design.T
    for areas, has_level in components(model.neighbours, rule):
        largest = np.abs(field[..., areas].mean(axis=-1)).max()
        assert largest > 0.1 if has_level else largest < 1e-5
