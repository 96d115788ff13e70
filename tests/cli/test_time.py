from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest

import spatialbayes as sb
from spatialbayes.cli.periods import panel_options

FIT = "fit map.gpkg --id code --data years.csv --seed 1 --chains 2 --draws 50 --out out --population people"


@pytest.fixture
def years(registry):
    """The registry's strata in three years, over which the cases double twice."""
    rows = registry.strata.merge(pd.DataFrame({"year": [2019, 2020, 2021]}), how="cross")
    rows["cases"] *= 2 ** (rows["year"] - 2019)
    rows.to_csv("years.csv", index=False)
    return rows


def test_standardising_keeps_the_trend(run, years):
    result = run(f"{FIT} --cases cases --strata age --time YEAR --memory 0.5")
    assert "bym2(code) + rw1(YEAR) + icar(code):rw1(YEAR)" in result.out
    assert "12 of 12 areas are rising" in result.out
    assert "per step of YEAR (2019 to 2020)" in result.out
    np.testing.assert_allclose(sb.read_table("out/rising.csv", id="code")["mean"], 2, rtol=0.1)
    layer, risk = geopandas.read_file("out/risk.gpkg"), sb.read_table("out/risk.csv", id="code")
    np.testing.assert_allclose(layer["mean_2020"], risk.query("YEAR == 2020")["mean"])
    assert Path("out/trend.png").is_file()


def test_a_formula_and_too_many_panels(run, years, no_figures, monkeypatch):
    result = run(f"{FIT} --time year --formula 'cases ~ age + iid(code) + ar1(year)'")
    assert "No term gives an area a trend of its own" in result.out
    monkeypatch.setattr("spatialbayes.cli.periods.MOST_PANELS", 4)
    assert panel_options(sb.load("out/fit.nc"), "year")["where"] == {"year": ["2019", "2021"]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--cases cases --interaction iid", "needs --time"),
        ("--cases cases --time year --strata age year", "remove the trend"),
        ("--formula 'cases ~ age + iid(code)' --time year", "must use the --time column"),
        ("--cases cases --time x", "no area has more than one"),
    ],
)
def test_clashing_options(run, years, options, message):
    assert message in run(f"{FIT} {options}").error
