"""A fit that cannot store every draw still summarises them all."""

import numpy as np
import pytest

from tests.posterior.examples import panel, proper_model, simulated
from tests.posterior.maps import SEVEN
from tests.posterior.products import BYM2, ICAR, LEROUX, RW1, STARTED, TWO, correlated, product


@pytest.mark.parametrize(
    ("family", "layout", "terms", "draws", "memory"),
    [
        ("poisson", "ragged", (BYM2, RW1, product(ICAR, RW1)), 1000, 4e-4),
        ("binomial", "uneven", (product(LEROUX, STARTED),), 777, 5e-5),
        ("gaussian", "even", (correlated(ICAR, TWO), RW1), 1001, 1e-4),
    ],
)
def test_means_sds_and_exceedances_use_every_draw(family, layout, terms, draws, memory):
    model = simulated(proper_model(SEVEN, family, *terms, table=panel(SEVEN, layout, range(4), TWO)))
    whole, thinned = model.fit(draws=draws), model.fit(draws=draws, memory=memory)
    stored = [model.unpack(fit)[2].shape[1] for fit in (whole, thinned)]
    assert stored[0] == draws >= 2 * stored[1]
    np.testing.assert_allclose(*(fit.summary()[["mean", "sd"]] for fit in (thinned, whole)), rtol=1e-5, atol=1e-7)
    np.testing.assert_allclose(
        *(fit.risk()[["mean", "sd", "exceedance"]] for fit in (thinned, whole)), rtol=1e-5, atol=1e-7
    )
