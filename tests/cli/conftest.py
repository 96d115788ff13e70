import shlex
from types import SimpleNamespace

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely

from spatialbayes.cli.main import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in an empty folder, and give its status and its output with the wrapping undone."""
    monkeypatch.chdir(tmp_path)

    def command(line):
        status = main(shlex.split(line))
        out, error = (" ".join(text.split()) for text in capsys.readouterr())
        return SimpleNamespace(status=status, out=out, error=error)

    return command


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes longer than the rest of a small fit."""
    monkeypatch.setattr("spatialbayes.cli.fit.save_figure", lambda draw, path: None)


@pytest.fixture
def registry(run):
    """Write map.gpkg, of twelve squares; strata.csv, with two ages for each; and its totals as cases.csv."""
    codes, generator = [f"{n:02}" for n in range(1, 13)], np.random.default_rng(1)
    shapes = [shapely.box(1000 * x, 1000 * y, 1000 * x + 1000, 1000 * y + 1000) for x in range(4) for y in range(3)]
    names = ["=1+1", "北京", *"cdefghijkl"]
    geopandas.GeoDataFrame({"code": codes, "name": names}, geometry=shapes, crs=27700).to_file("map.gpkg")
    strata = pd.DataFrame({"code": np.repeat(codes, 2), "age": ["0-64", "65+"] * 12, "x": np.arange(24) // 2})
    strata["people"] = generator.integers(1000, 5000, 24)
    strata["cases"] = generator.poisson(strata["people"] * np.tile([0.002, 0.01], 12))
    strata.to_csv("strata.csv", index=False)
    sums = strata.groupby("age")[["cases", "people"]].transform("sum")
    strata["e"] = strata["people"] * sums["cases"] / sums["people"]
    totals = strata.groupby(["code", "x"], as_index=False)[["cases", "people", "e"]].sum()
    totals.to_csv("cases.csv", index=False)
    return SimpleNamespace(strata=strata.drop(columns="e"), totals=totals)
