"""Every method on every kind of fit, before and after saving."""

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import spatialbayes as sb

pytestmark = pytest.mark.filterwarnings(
    "error::RuntimeWarning", "ignore::spatialbayes.ConvergenceWarning", "ignore::spatialbayes.DataNotice"
)

MODELS = {
    "poisson": {
        "formula": "cases ~ I(x/10) + band + bym2(code)",
        "priors": ["stan", {"Intercept": sb.priors.Fixed(0)}],
    },
    "binomial": {"formula": "hidden ~ x + bym(code)", "family": "binomial", "expected": None, "trials": "people"},
    "negative binomial": {"formula": "hidden ~ x + leroux(code)", "family": "negative_binomial"},
    "zero inflated": {"formula": "cases ~ icar(code)", "family": "zip", "expected": None, "population": "people"},
    "gaussian": {"formula": "log(e) ~ x + car(code)", "family": "gaussian", "expected": None},
    "survey": {"formula": "x ~ iid(code)", "family": "gaussian", "expected": None, "standard_errors": "error"},
    "no term": {"formula": "cases ~ kind + offset(log(e))", "expected": None, "id": "code"},
    "no intercept": {"formula": "cases ~ 0 + leroux(code)"},
    "no map": {"formula": "cases ~ x + iid(zone)", "areas": None},
}
REFUSED = {
    "gaussian": {"rates", "excess"},
    "survey": {"rates", "excess"},
    "no term": {"residual_risk", "effect"},
    "no map": {"moran"},
}


def answers(fit, new):
    model = fit.posterior.model
    arguments = {
        "rates": {"population": "people" if model.outcome.basis == "expected" else None},
        "effect": {"term": model.terms[0].name if model.terms else "iid(code)"},
        "contrast": {"column": "kind", "first": "a", "second": "b"},
        "predict": {"new": new},
        "ranks": {"by": "band"},
        "prior_predictive": {"draws": 10},
        "moran": {"permutations": 19},
    }
    plain = "summary risk residual_risk excess raised rate_ratios variance_shares posterior_predictive residuals"
    for name in [*arguments, *plain.split(), "sensitivity", "check", "loo", "waic", "dic", "to_arviz", "__repr__"]:
        try:
            yield name, getattr(fit, name)(**arguments.get(name, {}))
        except sb.InputError:
            yield name, None


@pytest.mark.parametrize("model", MODELS)
def test_a_loaded_fit_answers_everything_as_the_first_did(quick, table, model, tmp_path):
    columns = {"hidden": ["<9", None, *table["cases"][2:]], "band": pd.qcut(table["x"], 2), "error": 0.5}
    data = table.assign(**columns)[:-1]
    fit = quick(data=data, **MODELS[model])
    fit.save(tmp_path / "fit.nc")
    first, second = dict(answers(fit, data[:3])), dict(answers(sb.load(tmp_path / "fit.nc"), data[:3]))
    assert {name for name, answer in first.items() if answer is None} == REFUSED.get(model, set())
    np.testing.assert_allclose(first["predict"]["mean"], first["risk"]["mean"][:3])
    assert np.isfinite([first[name].elpd for name in ("loo", "waic", "dic")]).all()
    for name, answer in first.items():
        is_same = answer.equals(second[name]) if hasattr(answer, "equals") else repr(answer) == repr(second[name])
        assert is_same, name


@pytest.mark.parametrize("model", ["binomial", "gaussian"])
def test_a_loaded_fit_has_its_polygons_and_graph(quick, table, areas, model, tmp_path):
    fit = quick(data=table.assign(hidden=table["cases"]), areas=areas.assign(名="北京", office=None), **MODELS[model])
    fit.save(tmp_path / "fit.nc")
    loaded = sb.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.areas, fit.areas)
    assert loaded.areas.crs == areas.crs and loaded.graph.equals(fit.graph)
    assert loaded.map().get_legend()


def test_a_failed_save_leaves_the_earlier_file(fit, tmp_path, monkeypatch):
    def fail(tree, path, **options):
        path.write_text("half")
        raise KeyboardInterrupt

    (tmp_path / "fit.nc").write_text("earlier")
    monkeypatch.setattr(xr.DataTree, "to_netcdf", fail)
    with pytest.raises(KeyboardInterrupt):
        fit.save(tmp_path / "fit.nc")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_other_files_are_refused(fit, tmp_path):
    fit.save(path := tmp_path / "fit.nc")
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(sb.InputError, match=r"format 99.*Upgrade"):
        sb.load(path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(sb.InputError, match="damaged"):
        sb.load(path)
    xr.Dataset({"a": 1}).to_netcdf(path, engine="h5netcdf")
    with pytest.raises(sb.InputError, match="not a fit"):
        sb.load(path)


def test_a_saved_formula_is_never_run_as_code(quick, table, tmp_path, capsys):
    fit = quick()
    object.__setattr__(fit.study, "formula", "cases ~ print(x) + bym2(code)")
    fit.save(tmp_path / "fit.nc")
    with pytest.raises(sb.InputError, match="cannot use 'print'"):
        sb.load(tmp_path / "fit.nc").predict(table)
    assert not capsys.readouterr().out
