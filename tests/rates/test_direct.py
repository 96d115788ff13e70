import numpy as np
import pandas as pd
import pytest
from esda.smoothing import direct_age_standardization
from scipy import stats

from spatialbayes.errors import DataNotice, InputError
from spatialbayes.rates import STANDARDS, direct_rates, smr

NAMES = {"id": "id", "cases": "cases", "population": "population", "age": "age"}
# Each standard's published shares, added up to 0-39, 40-64, 65-84 and 85+. The American ones are its standard million.
SHARES = {
    "who": [65.53, 26.27, 7.60, 0.635],
    "european2013": [47_000, 33_500, 17_000, 2500],
    "us2000": [569_682, 303_932, 110_878, 15_508],
}


def test_the_standards_have_their_published_totals():
    totals = [sum(weights.values()) for weights in STANDARDS.values()]
    assert totals == pytest.approx([100.035, 100_000, 274_633_642], rel=1e-12)


@pytest.mark.parametrize("standard", SHARES)
def test_rates_and_gamma_intervals_match_esda(registry, standard):
    table = registry.groupby(["id", "age"])[["cases", "population"]].sum()
    truth = direct_age_standardization(*table.to_numpy().T, np.tile(SHARES[standard], 12), 12)
    cases, people = registry[registry["cases"] > 0].drop(columns="population"), registry.drop(columns="cases")
    apart = direct_rates(cases, **NAMES, standard=standard, populations=people)
    for found in (direct_rates(registry.sample(frac=1, random_state=1), **NAMES, standard=standard), apart):
        np.testing.assert_allclose(found[["rate", "lower", "upper"]], np.array(truth) * 1e5, rtol=5e-5)


@pytest.mark.parametrize("count", [0, 7])
def test_an_area_shaped_like_the_standard_has_exact_poisson_limits(count):
    table = pd.DataFrame({"id": "a", "age": ["young", "old"], "cases": [count, 0], "population": [3000, 1000]})
    found = direct_rates(table, **NAMES, standard={"young": 3, "old": 1}, per=4000).iloc[0]
    limits = [np.nan_to_num(stats.chi2.ppf(0.025, 2 * count)) / 2, stats.chi2.ppf(0.975, 2 * count + 2) / 2]
    assert found[["rate", "lower", "upper"]].tolist() == pytest.approx([count, *limits])


def test_truncated_ages_are_reweighted_with_a_notice():
    table = pd.DataFrame({"id": "a", "age": ["40-64", "65-84"], "cases": [1, 4], "population": 1000})
    with pytest.warns(DataNotice, match="truncated"):
        found = direct_rates(table, **NAMES, standard="european2013", per=1000)
    assert found["rate"][0] == pytest.approx((33_500 + 4 * 17_000) / 50_500)


def test_a_rate_is_blank_when_much_of_the_standard_has_nobody(registry):
    empty = ((registry["id"] == "001") & (registry["age"] == "65-84")) | (registry["id"] + registry["age"] == "00285+")
    table = registry.assign(cases=registry["cases"].mask(empty, 0), population=registry["population"].mask(empty, 0))
    with pytest.warns(DataNotice, match="001, 002"):
        assert direct_rates(table, **NAMES, standard="who")["rate"].isna().tolist() == [True] + [False] * 11


def test_bands_that_cross_the_standards_are_refused(registry):
    with pytest.raises(InputError, match="cross"):
        direct_rates(registry.replace({"0-39": "0-17", "40-64": "18-64"}), **NAMES, standard="who")


def test_smr_limits_leave_the_right_poisson_tails():
    table = pd.DataFrame({"id": list("abcde"), "observed": [1, 250, 0, 0, None], "expected": [0.4, 200, 2, 0, 1]})
    found = smr(table, id="id", level=0.9)
    some = found.head(2)
    assert stats.poisson.sf(some["observed"] - 1, some["lower"] * some["expected"]) == pytest.approx(0.05)
    assert stats.poisson.cdf(some["observed"], some["upper"] * some["expected"]) == pytest.approx(0.05)
    assert found.loc[2, ["smr", "lower", "upper"]].tolist() == pytest.approx([0, 0, -np.log(0.05) / 2])
    assert found.loc[3:, ["smr", "lower", "upper"]].isna().all(axis=None)


@pytest.mark.parametrize(
    ("observed", "expected", "level", "message"),
    [(1, 0, 0.95, "zero for a"), (1.5, 1, 0.95, "fractional for a"), (-1, 1, 0.95, "negative"), (1, 1, 95, "level")],
)
def test_smr_refuses_impossible_input(observed, expected, level, message):
    with pytest.raises(InputError, match=message):
        smr(pd.DataFrame({"id": ["a"], "observed": observed, "expected": expected}), id="id", level=level)
