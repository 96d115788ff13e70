"""`predict` against a dense twin in which the new rows were there all along, with no response."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.posterior.dense import p
from tests.posterior.error import effective_size, limit
from tests.posterior.exact import weighted_nodes
from tests.posterior.examples import gaussian_panel, label, panel
from tests.posterior.maps import ISLAND, MAPS, PAIR, SEVEN, grid, scattered
from tests.posterior.products import (
    AR1,
    BYM2,
    ICAR,
    INTERACTIONS,
    LEROUX,
    RW1,
    RW2,
    RW2_FACTOR,
    STARTED,
    TWO,
    YEARS,
    copies,
    correlated,
    fitted,
    product,
    shared,
    slope,
)
from tests.posterior.terms import area_term, group_term

pytestmark = pytest.mark.filterwarnings("ignore:.*drawn from its distribution")

SEEN, GAPS, LATER, EARLIER = (0, 1, 2, 5, 6), (3, 4), (7, 8, 11), (-2,)


def with_new_rows(model, years):
    """Every cell of these years. The response, and so the fit, is as it was."""
    new = panel(model.neighbours, "even", years, sorted(set(model.table.disease))).assign(is_new=True, se=1.0)
    return replace(model, table=pd.concat([model.table.assign(is_new=False), new], ignore_index=True))


def assert_predicts(model, years):
    """Each new row, and averages over areas and over years, which test the correlations. Returns sds by year."""
    twin, fit = with_new_rows(model, years), model.fit(draws=1000)
    is_new = ~fitted(twin.table)
    new, (_, given, log_weights) = twin.table[is_new].drop(columns=["y", "se"]), weighted_nodes(twin)
    # `predict` gives no draws, so its summaries are taken to be worth as many as the worst of the fit's quantities.
    drawn, _, predictors = model.unpack(fit)
    known = np.dstack([predictors, *(drawn[name] for name in model.hyperparameters if np.ptp(drawn[name]))])
    size = min(effective_size(each).min() for each in (known, (known - known.mean(axis=(0, 1))) ** 2))
    size, weights = min(size, predictors[..., 0].size), np.exp(log_weights)
    for by in (None, "id", "year"):
        found = fit.predict(new, by=by)
        members = (
            np.eye(len(new))
            if by is None
            else found[by].astype(str).to_numpy()[:, None] == new[by].astype(str).to_numpy()
        )
        of_rows = (members / members.sum(axis=1, keepdims=True)) @ np.eye(len(is_new))[is_new]
        means, variances = given.moments(of_rows @ twin.design, of_rows)
        squares = (means - weights @ means) ** 2
        variance, fourth = (
            weights @ (squares + variances),
            weights @ (squares**2 + 6 * squares * variances + 3 * variances**2),
        )
        z_mean = (found["mean"] - weights @ means) / np.sqrt(variance / size)
        z_variance = (found["sd"] ** 2 - variance) / np.sqrt((fourth - variance**2) / size)
        largest = np.abs([z_mean, z_variance]).max(axis=1)
        assert largest.max() < limit(6 * len(new)), f"by {by}, means and variances are off by {largest.round(1)}"
    return found.sd.set_axis(found.year.astype(int) - 2001)


@pytest.mark.parametrize(
    "terms",
    [
        *((ICAR, term) for term in (RW1, RW2, AR1, YEARS)),
        *((RW1, term) for term in INTERACTIONS),
        (product(BYM2, RW1),),
        (product(area_term("icar", "geobugs"), RW2_FACTOR),),
        (product(area_term("car"), AR1),),
        (slope(BYM2), slope(RW1)),
    ],
    ids=label,
)
def test_later_earlier_and_skipped_periods_and_absent_cells(terms):
    assert_predicts(gaussian_panel(SEVEN, panel(SEVEN, "uneven", SEEN), *terms), EARLIER + SEEN[:2] + GAPS + LATER)


@pytest.mark.parametrize("term", [RW1, RW2, product(ICAR, RW1), product(LEROUX, STARTED)], ids=label)
def test_uncertainty_grows_after_a_pooled_fit(term):
    neighbours = MAPS["mainland"]
    table = panel(neighbours, "ragged", range(4))
    model = gaussian_panel(
        neighbours, table, term, priors={name: p.Fixed(0.9) for name in term.parameters if "rho" in name}
    )
    sds = assert_predicts(model, (3, 4, 8))
    assert sds[3] < sds[4] < sds[8]


@pytest.mark.parametrize(
    ("term", "free"),
    [
        (RW2, [""]),
        (AR1, [""]),
        (product(BYM2, RW1), [""]),
        (product(LEROUX, STARTED), ["lambda", "rho"]),
    ],
    ids=label,
)
def test_each_draw_is_carried_forward_with_its_own_hyperparameters(term, free):
    """The response is in units far from 1, which the innovations must follow."""
    neighbours = scattered(grid(1, 3), ISLAND)
    model = gaussian_panel(neighbours, panel(neighbours, "ragged", SEEN), term, free=free)
    sigma = p.LogNormal(3, 0.4) if free == [""] else p.Fixed(25)
    table = model.table.assign(y=40 * model.table.y, se=40 * model.table.se)
    priors = {term.parameters[0]: sigma, "Intercept": p.Normal(8, 16), "x": p.Normal(0, 12)}
    assert_predicts(replace(model, table=table).with_priors(priors), GAPS + LATER)


@pytest.mark.parametrize(
    "terms",
    [
        (copies(RW1, TWO), copies(product(ICAR, STARTED), TWO)),
        (product(group_term("disease"), RW1),),
        (correlated(RW1, TWO),),
        (shared(AR1, TWO),),
        (correlated(ICAR, TWO), RW1),
    ],
    ids=label,
)
def test_several_diseases(terms):
    assert_predicts(gaussian_panel(PAIR, panel(PAIR, "ragged", (0, 1, 3), TWO, exposure=2), *terms), (2, 6))
