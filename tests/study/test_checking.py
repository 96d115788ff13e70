"""Scores, checks, and the record of a run."""

from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp
from scipy.stats import poisson

import spatialbayes as sb
from spatialbayes.study.run import Run

pytestmark = pytest.mark.filterwarnings("ignore::spatialbayes.ConvergenceWarning", "ignore::spatialbayes.DataNotice")


def test_waic_dic_and_residuals_follow_their_definitions(fit, risks, table):
    cases, means = table["cases"].to_numpy(), risks(fit) * table["e"].to_numpy()
    values = poisson.logpmf(cases, means)
    waic = logsumexp(values, axis=0, b=1 / len(values)) - values.var(axis=0, ddof=1)
    np.testing.assert_allclose(fit.waic().pointwise["elpd"], waic)
    at_mean = poisson.logpmf(cases, np.exp(np.log(means).mean(axis=0))).sum()
    assert fit.dic().value == pytest.approx(-4 * values.sum(axis=1).mean() + 2 * at_mean)
    np.testing.assert_allclose(fit.residuals(), (cases - means.mean(axis=0)) / np.sqrt(means.mean(axis=0)))
    np.testing.assert_allclose(fit.posterior_predictive().mean(["chain", "draw"]), means.mean(axis=0), rtol=0.05)


def test_a_hidden_count_is_scored_as_an_interval(quick, risks, table):
    fit = quick(data=table.assign(cases=["5-20", *table["cases"][1:]]))
    means = risks(fit)[:, 0] * table["e"][0]
    values = np.log(poisson.cdf(20, means) - poisson.cdf(4, means))
    assert fit.waic().pointwise["elpd"][0] == pytest.approx(np.log(np.exp(values).mean()) - values.var(ddof=1))


def test_refitting_replaces_each_rows_estimate_with_much_the_same(quick, table):
    fit = quick("cases ~ iid(code)", table[:3], draws=1000)
    rough, refitted = fit.loo(), fit.loo(refit="all")
    assert refitted.pareto_k.isna().all()
    np.testing.assert_allclose(refitted.pointwise["elpd"], rough.pointwise["elpd"], atol=0.15)


def test_comparison_pairs_observations_by_id(fit, quick, table):
    plain = quick("cases ~ 1", table[::-1], id="code")
    result = sb.compare({"plain": plain, "spatial": fit})
    gaps = plain.loo().pointwise["elpd"] - fit.loo().pointwise["elpd"]
    assert result.index.tolist() == ["spatial", "plain"]
    assert result.loc["plain", ["elpd_diff", "se_diff"]].tolist() == pytest.approx(
        [gaps.sum(), gaps.std(ddof=0) * 20**0.5]
    )


def test_fits_to_different_data_are_not_compared(fit, quick, table):
    for data in (table[1:], table.assign(cases=table["cases"].array[::-1])):
        with pytest.raises(sb.InputError, match="same data"):
            sb.compare({"one": fit, "other": quick(data=data)})
    with pytest.raises(sb.InputError, match="Gaussian"):
        sb.compare({"one": fit, "other": quick("cases ~ iid(code)", family="gaussian", expected=None)})


def test_check_names_what_is_amiss(quick, table):
    trend = table.assign(cases=np.round(10 * table["e"] * np.exp(np.linspace(-1, 1, 20))), e=10 * table["e"])
    assert {"convergence", "spatial autocorrelation", "calibration"} <= set(
        quick("cases ~ 1", trend, id="code").check().problems
    )
    tight = quick("cases ~ x + bym2(code)", draws=500, priors={"x": sb.priors.Normal(-1, 0.1)})
    assert "x (" in tight.check().problems["prior"]


def test_a_short_run_warns_and_names_what_has_not_converged(quick):
    with pytest.warns(sb.ConvergenceWarning, match=r"Not converged with 2 chains of 50 draws.*Intercept \(R-hat"):
        assert not quick().converged


@pytest.mark.parametrize("draws", [None, 5000])
@pytest.mark.parametrize("stage", ["Sampling", "Checking convergence"])
def test_ctrl_c_keeps_the_draws_so_far(quick, monkeypatch, stage, draws):
    pressed = []

    def report(now, done, total):
        if now == stage and (done or total is None) and not pressed:
            pressed.append(done)
            raise KeyboardInterrupt

    monkeypatch.setattr("spatialbayes.latent.sampling._ROUND_COST", 1e5)
    monkeypatch.setattr("spatialbayes.study.run.progress_bar", contextmanager(lambda show: (yield report)))
    with pytest.warns(sb.ConvergenceWarning, match="cut short by an interrupt"):
        fit = quick(draws=draws)
    assert fit.posterior.shape == (2, pressed[0] or draws or 1000)
    assert fit.risk()["mean"].notna().all()


def test_the_progress_bar_appears_only_when_watched_or_asked_for(quick, capsys):
    quick()
    assert capsys.readouterr() == ("", "")
    quick(progress=True)
    assert "Checking convergence" in capsys.readouterr().err


def test_calibration_is_not_judged_from_unreliable_weights():
    generator = np.random.default_rng(0)
    table = pd.MultiIndex.from_product([range(8), range(5)], names=["unit", "year"]).to_frame(index=False)
    table["cases"] = generator.poisson(1e4 * generator.lognormal(0, 0.5, len(table)))
    fit = sb.fit("cases ~ iid(unit):iid(year)", table, expected=1e4, seed=1)
    check = fit.check()
    assert "cannot be judged" in check.problems["calibration"]
    assert not check.ok
    with pytest.warns(sb.DataNotice, match="left blank"):
        assert fit.pit().isna().mean() > 0.5


def test_zero_inflated_risks_from_a_population_centre_on_one():
    generator = np.random.default_rng(0)
    table = pd.DataFrame({"cases": generator.poisson(8, 300) * (generator.random(300) > 0.4)})
    intercept = sb.fit("cases ~ 1", table, family="zip", population=1000, seed=1).summary().loc["Intercept"]
    assert abs(intercept["mean"]) < 0.5 * intercept["sd"]


def test_an_interrupted_run_is_told_to_run_again_and_a_cramped_one_to_raise_its_memory():
    assert "again" in Run(1, 2, True, ["sigma"]).verdict(4, 100)
    assert "memory=" in Run(1, 2, False, ["sigma"]).verdict(4, 100)
