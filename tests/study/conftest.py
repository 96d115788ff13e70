import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from matplotlib import pyplot

import spatialbayes as sb


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="session")
def areas():
    """Twenty squares in two regions."""
    cells = [(x, y) for x in range(5) for y in range(4)]
    columns = {"code": [f"{n:02}" for n in range(20)], "region": ["west"] * 8 + ["east"] * 12}
    shapes = [shapely.box(1000 * x, 1000 * y, 1000 * x + 1000, 1000 * y + 1000) for x, y in cells]
    return geopandas.GeoDataFrame(columns, geometry=shapes, crs=27700)


@pytest.fixture(scope="session")
def table(areas):
    generator = np.random.default_rng(1)
    x, people = generator.normal(size=20), generator.integers(500, 4000, 20)
    risk = np.exp(0.3 * x + np.linspace(-0.4, 0.4, 20))
    columns = {"code": areas["code"], "cases": generator.poisson(people / 100 * risk), "e": people / 100}
    return pd.DataFrame(columns | {"people": people, "x": x, "kind": list("abab" * 5), "zone": [1, 2, 3, 4] * 5})


@pytest.fixture(scope="session")
def quick(areas, table):
    """A short fit of the usual model, or of whatever the arguments change."""

    def fit(formula="cases ~ x + bym2(code)", data=table, **options):
        defaults = {"areas": areas, "expected": "e", "seed": 1, "chains": 2, "draws": 50}
        return sb.fit(formula, data, **defaults | options)

    return fit


@pytest.fixture(scope="session")
def fit(quick):
    return quick(chains=4, draws=None)


@pytest.fixture(scope="session")
def risks():
    """A fit's draws of risk, shaped (draw, row)."""
    return lambda fit: fit.to_arviz().posterior["risk"].stack(sample=["chain", "draw"]).to_numpy().T
