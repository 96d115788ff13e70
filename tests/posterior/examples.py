"""Models with proper priors and simulated data, for tests to vary."""

from dataclasses import replace
from itertools import cycle

import numpy as np

from tests.posterior.dense import Model, is_rho, is_scale, p, table_for
from tests.posterior.maps import ISLAND, PAIR, scattered
from tests.posterior.terms import area_term

TRIALS_PER_EXPECTED_CASE = 5
TINY_AXIS = np.linspace(-8.4, 5.6, 41)


def label(value):
    """A test's id for a term, or for a tuple of terms or of levels."""
    return (
        " + ".join(label(each) or each for each in value) if isinstance(value, tuple) else getattr(value, "text", None)
    )


def proper_model(neighbours, family, *terms, periods=1, exposure=5.0, scale=None, share=None, table=None):
    """With no response yet. ``scale`` and ``share`` are the priors of all the terms' parameters of that kind."""
    table = table_for(neighbours, periods, exposure) if table is None else table
    if family == "binomial":
        table["e"] = np.ceil(TRIALS_PER_EXPECTED_CASE * table.e)
    model = Model(neighbours, table, family, terms)
    own = {
        "noise.sigma": p.LogNormal(-0.7, 0.3),
        "dispersion": p.LogNormal(-1.5, 0.6),
        "zero_probability": p.Beta(2, 8),
    }
    scale, share = scale or p.LogNormal(-0.7, 0.4), share or p.Beta(2, 1.5)
    separate = [name for name in model.term_parameters if ".corr[" not in name and ".loading[" not in name]
    return model.with_priors(
        {"Intercept": p.Normal(-1.2 if family == "binomial" else 0.2, 0.4), "x": p.Normal(-0.1, 0.3)}
        | {name: scale if is_scale(name) else p.Uniform(-0.9, 0.95) if is_rho(name) else share for name in separate}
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


def panel(neighbours, layout="even", years=range(5), diseases=("lung",), exposure=5.0):
    """A shuffled table by area, year and disease. The sampler pools an area's periods only if they are nearly even.

    In a "ragged" layout a few cells are absent and a few have two rows; an "uneven" one has many of both.
    """
    generator = np.random.default_rng(0)
    table = table_for(neighbours, len(years) * len(diseases))
    disease, period = np.divmod(table.year, len(years))
    table = table.assign(year=2001 + np.array(years)[period], disease=np.array(diseases)[disease])
    spread, share = {"even": (0, 0), "ragged": (0.15, 0.03), "uneven": (0.8, 0.15)}[layout]
    counts, odd = np.ones(len(table), dtype=int), int(np.ceil(share * len(table)))
    counts[generator.choice(len(table), 2 * odd, replace=False)] = [0, 2] * odd
    table = table.loc[generator.permutation(table.index.repeat(counts))].reset_index(drop=True)
    sizes = exposure * (1 + table.area % 4) / 2.5 * generator.lognormal(0, spread, len(table))
    return table.assign(x=table.x + generator.normal(0, 0.2, len(table)), e=sizes)


def gaussian_panel(neighbours, table, *terms, free=(), priors=None):
    """With known errors. Hyperparameters are fixed, at differing values, unless their names hold a text in ``free``."""
    model = proper_model(neighbours, "gaussian", *terms, table=table.assign(se=table.e**-0.5))
    separate = [name for name in model.term_parameters if name in model.priors]
    values = zip(separate, cycle([0.8, 0.65, 0.35, 0.5, 0.25]))
    fixed = {name: p.Fixed(value) for name, value in values if not any(text in name for text in free)}
    chosen = {name: prior for name, prior in (model.priors | fixed | (priors or {})).items() if prior}
    return simulated(replace(model, priors=chosen))


def tiny_counts(family, kind, counts):
    """A pair and an island. The priors keep the field wide enough for `TINY_AXIS` to resolve."""
    priors = {"scale": p.Uniform(0.5, 1.1), "share": p.Uniform(0.1, 0.7)}
    return proper_model(scattered(PAIR, ISLAND), family, area_term(kind), **priors).with_response(counts)
