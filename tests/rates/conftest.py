import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def registry():
    """Twelve districts by sex and age, with many empty cells."""
    generator = np.random.default_rng(1)
    levels = [[f"{n:03d}" for n in range(1, 13)], ["female", "male"], ["0-39", "40-64", "65-84", "85+"]]
    table = pd.MultiIndex.from_product(levels, names=["id", "sex", "age"]).to_frame(index=False)
    table["population"] = generator.integers(500, 9000, len(table))
    table["cases"] = generator.poisson(table["population"] * np.tile([1, 2, 5, 9], 24) / 10_000)
    return table
