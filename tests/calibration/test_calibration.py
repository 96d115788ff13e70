"""The short form: a few data sets for every family with every term, pooled by family and by term."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from spatialbayes.model.structure import Lattice
from tests.calibration.cases import CASES, EVERY_PAIR, PRODUCTS, Case
from tests.calibration.ranks import normal_scores, worst
from tests.calibration.run import main
from tests.posterior.dense import FAMILIES, p
from tests.posterior.error import FALSE_ALARM
from tests.posterior.terms import KINDS, area_term


@cache
def scores(pair):
    """Every term's sigma goes in one column, so that a family's pool tests it too."""
    table = normal_scores(EVERY_PAIR[pair], 6, list(EVERY_PAIR).index(pair))
    return table.rename(columns=lambda name: name.split(").")[-1])


@pytest.mark.parametrize("pool", [*FAMILIES, *KINDS, "all"])
def test_ranks_are_uniform(pool):
    p_value, test = worst(pd.concat([scores(pair) for pair in EVERY_PAIR if pool in (*pair, "all")]))
    assert p_value > FALSE_ALARM, test


@pytest.mark.parametrize("pool", PRODUCTS)
def test_ranks_are_uniform_for_products(pool):
    p_value, test = worst(pd.concat([normal_scores(case, 4, seed) for seed, case in enumerate(PRODUCTS[pool])]))
    assert p_value > FALSE_ALARM, test


def test_a_prior_unlike_the_simulation_is_caught():
    """Its median for sigma is 30% too large."""
    case = Case("poisson", (area_term("icar"),), "small pieces", priors={"icar(id).sigma": p.LogNormal(-0.7, 0.2)})
    p_value, test = worst(normal_scores(case, 40, 1, {"icar(id).sigma": p.LogNormal(-0.7 + np.log(1.3), 0.2)}))
    assert p_value < FALSE_ALARM
    assert test == "shift of icar(id).sigma"


def test_a_bym2_that_forgets_its_scaling_is_caught(monkeypatch):
    monkeypatch.setattr(Lattice, "scaling", property(lambda lattice: np.ones(lattice.size)))
    assert worst(normal_scores(Case("poisson", (area_term("bym2"),), "chain"), 24, 1))[0] < FALSE_ALARM


def test_the_long_form_prints_a_row_for_each_case(capsys):
    cases = CASES[len(EVERY_PAIR) :]
    main(["--replicates", "2"], cases)
    rows = capsys.readouterr().out.splitlines()[2:]
    assert [row.split(" | ")[1] for row in rows] == [f"`{case.formula}`" for case in cases]
    assert not any("raised" in row for row in rows)
