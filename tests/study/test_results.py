"""What a fit reports, against NumPy on its draws."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata

import spatialbayes as sb

pytestmark = pytest.mark.filterwarnings("ignore::spatialbayes.ConvergenceWarning", "ignore::spatialbayes.DataNotice")


def assert_summarises(result, draws, threshold=None, level=0.95):
    draws = draws.reshape(len(draws), -1)
    quantiles = np.quantile(draws, [0.5, (1 - level) / 2, (1 + level) / 2], axis=0)
    expected = np.column_stack([draws.mean(axis=0), draws.std(axis=0, ddof=1), *quantiles])
    np.testing.assert_allclose(result[["mean", "sd", "median", "lower", "upper"]], expected, rtol=1e-7, atol=1e-9)
    if threshold is not None:
        np.testing.assert_allclose(result["exceedance"], (draws > threshold).mean(axis=0))


def parameter(fit, name):
    return fit.to_arviz().posterior[name].to_numpy().ravel()


def pooled(draws, weights, *groups):
    return np.column_stack([np.average(draws[:, group], axis=1, weights=weights[group]) for group in groups])


def test_summary(fit):
    summary = fit.summary(level=0.8)
    assert summary.index.tolist() == ["Intercept", "x", "bym2(code).sigma", "bym2(code).phi"]
    assert " ".join(summary) == "mean sd median lower upper mcse ess_bulk ess_tail rhat"
    assert_summarises(summary, np.column_stack([parameter(fit, name) for name in summary.index]), level=0.8)
    assert fit.converged


def test_arviz_reads_the_draws(fit):
    arviz = pytest.importorskip("arviz")
    theirs = arviz.summary(fit.to_arviz(), var_names=fit.summary().index.tolist(), round_to="none")
    np.testing.assert_allclose(theirs[["mean", "ess_bulk", "r_hat"]], fit.summary()[["mean", "ess_bulk", "rhat"]], 1e-3)


def test_risk(fit, risks, table, areas):
    risk = fit.risk(threshold=1.2)
    assert " ".join(risk) == "code observed expected smr mean sd median lower upper exceedance geometry"
    assert_summarises(risk, risks(fit), 1.2)
    np.testing.assert_allclose(risk["smr"], table["cases"] / table["e"])
    assert risk.geometry.equals(areas.geometry) and risk.crs == areas.crs


def test_the_highest_density_interval_is_the_shortest(fit, risks):
    shortest, equal = fit.risk(level=0.8, interval="hdi"), fit.risk(level=0.8)
    inside = (risks(fit) >= shortest["lower"].to_numpy()) & (risks(fit) <= shortest["upper"].to_numpy())
    np.testing.assert_allclose(inside.mean(axis=0), 0.8, atol=0.002)
    assert (shortest["upper"] - shortest["lower"]).sum() < (equal["upper"] - equal["lower"]).sum()


def test_effects_and_shares_of_variance(fit, risks, table):
    covariates = parameter(fit, "Intercept")[:, None] + np.outer(parameter(fit, "x"), table["x"])
    effects = np.log(risks(fit)) - covariates
    assert_summarises(fit.effect("bym2(code)"), effects, 0)
    assert_summarises(fit.residual_risk(), np.exp(effects), 1)
    spatial, iid = (fit.effect("bym2(code)", part)["mean"] for part in ("spatial", "iid"))
    np.testing.assert_allclose(spatial + iid, effects.mean(axis=0), atol=1e-9)
    parts = [covariates.T, *fit.posterior.fields.reshape(2, 20, -1).astype(float)]
    variances = np.column_stack([part.var(axis=0) for part in parts])
    assert_summarises(fit.variance_shares(), variances / variances.sum(axis=1, keepdims=True))


def test_groups_and_contrasts(fit, risks, table):
    draws = pooled(risks(fit), table["e"].to_numpy(), slice(8, 20), slice(0, 8))
    regions = fit.risk(by="region")
    assert_summarises(regions, draws, 1)
    assert regions["observed"].tolist() == [table["cases"][8:].sum(), table["cases"][:8].sum()]
    assert regions.area.tolist() == [12e6, 8e6]
    east, west = draws.T
    assert_summarises(fit.contrast("region", "east", "west"), np.column_stack([east / west, east - west]), [1, 0])
    first, rest = pooled(risks(fit), table["e"].to_numpy(), [0], [1, 2]).T
    assert_summarises(fit.contrast("code", "00", ["01", "02"]), np.column_stack([first / rest, first - rest]))


def test_rates_excess_and_ranks(fit, risks, table):
    assert_summarises(fit.rates(per=1000, population="people"), risks(fit) * 10, 10)
    excess = (risks(fit) - 1) * table["e"].to_numpy()
    assert_summarises(fit.excess(), excess, 0)
    assert_summarises(fit.excess(by=[]), excess.sum(axis=1), 0)
    np.testing.assert_allclose(fit.ranks()["mean"], rankdata(-risks(fit), axis=1).mean(axis=0), atol=0.01)


def test_the_three_exposures_give_one_rate(quick, risks, table):
    by_population = quick(expected=None, population="people")
    by_offset = quick("cases ~ x + offset(log(people)) + bym2(code)", expected=None)
    overall = table["cases"].sum() / table["people"].sum()
    assert_summarises(by_population.rates(), risks(by_population) * overall * 1e5, overall * 1e5)
    assert_summarises(by_offset.risk(), risks(by_offset), overall)
    np.testing.assert_allclose(by_offset.rates()["mean"], by_population.rates()["mean"], rtol=0.1)
    assert by_population.risk()["note"].str.startswith("Not age-adjusted").all()


def test_rate_ratios(fit, table):
    for per, step in [(10, 10), ("sd", table["x"].std()), ("iqr", np.ptp(table["x"].quantile([0.25, 0.75])))]:
        assert_summarises(fit.rate_ratios({"x": per}), np.exp(step * parameter(fit, "x")), 1)
    row = fit.rate_ratios().loc["x"]
    assert row["text"] == f"{row['median']:.2f} ({row['lower']:.2f} to {row['upper']:.2f})"


def test_raised_areas_are_the_largest_set_within_the_false_discovery_rate(fit):
    result = fit.raised(fdr=0.1).sort_values("exceedance", ascending=False)
    assert result["raised"].tolist() == ((1 - result["exceedance"]).expanding().mean() <= 0.1).tolist()
    assert 0 < result["raised"].sum() < 20


def test_groups_with_absent_areas_and_hidden_counts(quick, risks, table):
    data = table.assign(cases=["1-9", *table["cases"][1:]])[:-1]
    fit = quick(data=data)
    east, west = (row for _, row in fit.risk(by="region").iterrows())
    assert_summarises(fit.risk(by="region"), pooled(risks(fit), data["e"].to_numpy(), slice(8, 19), slice(0, 8)))
    assert (east["observed"], east["expected"]) == pytest.approx(tuple(table[["cases", "e"]][8:19].sum()))
    assert np.isnan([west["observed"], west["smr"]]).all()
    assert [west["observed_min"], west["observed_max"]] == [table["cases"][1:8].sum() + end for end in (1, 9)]
    assert fit.risk(by="kind")["kind"].tolist() == ["a", "b"]


def test_an_absent_area_joins_its_group_however_the_map_spells_it(quick, table, areas):
    fit = quick(data=table[1:], areas=areas.assign(zone=table["zone"].astype("str")))
    assert fit.risk(by="zone")["zone"].tolist() == [1, 2, 3, 4]


def test_a_hidden_count_is_never_shown_as_known(quick, table):
    fit = quick(data=table.assign(cases=["*", *table["cases"][1:]]), suppressed=(1, 9))
    for result in (fit.risk(), fit.excess(), fit.ranks(), fit.raised(), fit.residual_risk(), fit.risk(by=[])):
        assert result[["observed", "smr"]].iloc[0].isna().all()
    assert np.isnan([fit.to_arviz().observed_data["observed"][0], fit.residuals()[0]]).all()


def test_prediction_under_changed_covariates(quick, risks, table):
    fit = quick("cases ~ I(x - np.mean(x)) + kind + bym2(code)")
    new = table.assign(x=table["x"] + 1, kind="b").iloc[[9, 2]]
    change = parameter(fit, "I(x - np.mean(x))")[:, None] + np.outer(parameter(fit, "kind[T.b]"), [0, 1])
    draws = risks(fit)[:, [9, 2]] * np.exp(change)
    assert_summarises(fit.predict(new[["code", "x", "kind"]]), draws, 1)
    assert_summarises(fit.predict(new, by=[]), pooled(draws, new["e"].to_numpy(), [0, 1]), 1)
    with pytest.raises(sb.InputError, match="weights each row by its exposure, but 'e' is missing"):
        fit.predict(new.drop(columns="e"), by=[])
    with pytest.raises(sb.InputError, match="Not on the map"):
        fit.predict(new.assign(code="99"))


def test_a_new_group_gets_an_effect_from_its_distribution(quick, table):
    fit = quick("cases ~ iid(zone) + bym2(code)", draws=300)
    with pytest.warns(sb.DataNotice, match="has not seen 9"):
        result = fit.predict(table[:2].assign(zone=[1, 9]))
    assert result["mean"][0] == fit.risk()["mean"][0]
    assert result["mean"][1] == pytest.approx(fit.risk()["mean"][1], rel=0.3)


def test_a_map_colours_each_area_by_its_own_risk(quick, table, monkeypatch):
    drawn = {}
    monkeypatch.setattr(
        "spatialbayes.study.mapping.choropleth",
        lambda shapes, values, scale, **options: drawn.update(options, values=pd.Series(values, shapes.index)),
    )
    fit = quick("cases ~ bym2(code)", table[:0:-1])
    fit.map()
    assert drawn["values"].to_dict() == fit.risk().set_index("code")["mean"].to_dict()
    assert drawn["predicted"].tolist() == [True] + [False] * 19
    assert "not converged" in drawn["note"]


@pytest.mark.parametrize(
    "ask",
    [
        lambda fit: fit.risk(level=95),
        lambda fit: fit.risk("region"),
        lambda fit: fit.risk(by="county"),
        lambda fit: fit.rates(),
        lambda fit: fit.rates(per=0, population="people"),
        lambda fit: fit.rate_ratios({"z": 1}),
        lambda fit: fit.rate_ratios(10),
        lambda fit: fit.contrast("region", "east", "north"),
        lambda fit: fit.effect("bym(code)"),
        lambda fit: fit.raised(fdr=5),
        lambda fit: fit.map("risk", threshold=0),
    ],
)
def test_a_question_that_has_no_answer_is_refused(fit, ask):
    with pytest.raises(sb.InputError):
        ask(fit)
