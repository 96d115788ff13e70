"""Time adjacency and standardisation against their yardsticks: python tests/benchmarks/inputs.py"""

import tempfile
import time
import warnings
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import shapely
from libpysal.graph import Graph

from spatialbayes.geography.adjacency import adjacency
from spatialbayes.io.tables import read_table
from spatialbayes.rates import expected_counts


def seconds(job, repeats=3):
    """The least CPU time of a few runs."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def time_adjacency(count=100_000):
    points = shapely.multipoints(np.random.default_rng(1).uniform(0, 300_000, (count, 2)))
    cells = shapely.get_parts(shapely.voronoi_polygons(points))
    areas = geopandas.GeoDataFrame(geometry=cells, index=[f"{number:06d}" for number in range(count)], crs=27700)
    yardstick = seconds(lambda: Graph.build_contiguity(areas, rook=False))
    return [(f"adjacency, {count:,} polygons", seconds(lambda: adjacency(areas)), "libpysal queen", yardstick, 1)]


def stratified_table(count):
    generator = np.random.default_rng(2)
    ages = [f"{age}-{age + 4}" for age in range(0, 95, 5)] + ["95+"]
    levels = [[f"E{number:08d}" for number in range(count)], ["female", "male"], ages]
    table = pd.MultiIndex.from_product(levels, names=["id", "sex", "age"]).to_frame(index=False)
    table["population"] = generator.integers(20, 2000, len(table))
    table["cases"] = generator.poisson(table["population"] / 500)
    return table.sample(frac=1, random_state=3)


def time_standardisation(count=25_000):
    def standardise(table):
        return expected_counts(table, id="id", cases="cases", population="population", strata=["sex", "age"])

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "strata.csv"
        stratified_table(count).to_csv(path, index=False)
        yardstick = seconds(lambda: pd.read_csv(path).groupby("id")[["cases", "population"]].sum())
        jobs = {
            "read_csv": lambda: standardise(pd.read_csv(path)),
            "read_table": lambda: standardise(read_table(path, id="id")),
        }
        return [
            (f"{reader} + expected_counts, {40 * count:,} rows", seconds(job), "read_csv + group-by", yardstick, 2)
            for reader, job in jobs.items()
        ]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| Job | CPU seconds | Yardstick | CPU seconds | Ratio | Target |\n|---|---|---|---|---|---|")
    for job, ours, name, theirs, target in [*time_adjacency(), *time_standardisation()]:
        print(f"| {job} | {ours:.2f} | {name} | {theirs:.2f} | {ours / theirs:.2f} | at most {target} |")
