"""Models with proper priors and simulated data, for tests to vary."""

import numpy as np

from tests.posterior.dense import Model, is_scale, p, table_for
from tests.posterior.maps import ISLAND, PAIR, scattered
from tests.posterior.terms import area_term

TRIALS_PER_EXPECTED_CASE = 5
TINY_AXIS = np.linspace(-8.4, 5.6, 41)


def proper_model(neighbours, family, *terms, periods=1, exposure=5.0, scale=None, share=None):
    """With no response yet. ``scale`` and ``share`` are the priors of all the terms' parameters of that kind."""
    table = table_for(neighbours, periods, exposure)
    if family == "binomial":
        table["e"] = np.ceil(TRIALS_PER_EXPECTED_CASE * table.e)
    model = Model(neighbours, table, family, terms)
    own = {
        "noise.sigma": p.LogNormal(-0.7, 0.3),
        "dispersion": p.LogNormal(-1.5, 0.6),
        "zero_probability": p.Beta(2, 8),
    }
    scale, share = scale or p.LogNormal(-0.7, 0.4), share or p.Beta(2, 1.5)
    return model.with_priors(
        {"Intercept": p.Normal(-1.2 if family == "binomial" else 0.2, 0.4), "x": p.Normal(-0.1, 0.3)}
        | {name: scale if is_scale(name) else share for name in model.term_parameters}
        | {name: own[name] for name in model.family_parameters}
    )


def simulated(model, seed=0):
    return model.with_response(model.simulate(np.random.default_rng(seed))[2])


def known_gaussian(neighbours, *terms, periods=1):
    """With every hyperparameter fixed, at values that differ so that a swap would show, and one response missing."""
    model = proper_model(neighbours, "gaussian", *terms, periods=periods)
    values = {name: p.Fixed(0.8 - 0.15 * index) for index, name in enumerate(model.term_parameters)}
    model = simulated(model.with_priors(values | {"noise.sigma": p.Fixed(0.9)}))
    return model.with_response(model.table.y.mask(model.table.index == 2))


def tiny_counts(family, kind, counts):
    """A pair and an island. The priors keep the field wide enough for `TINY_AXIS` to resolve."""
    priors = {"scale": p.Uniform(0.5, 1.1), "share": p.Uniform(0.1, 0.7)}
    return proper_model(scattered(PAIR, ISLAND), family, area_term(kind), **priors).with_response(counts)
