"""The models and data on which samplers are timed. Simulated counts are seeded and drawn on real maps."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from spatialbayes.geography.neighbours import Neighbours

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


@dataclass(frozen=True)
class Case:
    """``table`` has ``id`` and ``observed``, with ``expected`` for counts, and ``edges`` has ``a`` and ``b``."""

    table: pd.DataFrame
    edges: pd.DataFrame
    covariates: tuple[str, ...] = ()
    terms: str = "bym2(id)"
    family: str = "poisson"

    @property
    def graph(self):
        ids = pd.Index(self.table["id"].unique())
        return Neighbours.from_links(ids, ids.get_indexer(self.edges["a"]), ids.get_indexer(self.edges["b"])).to_graph()

    @property
    def formula(self):
        return f"observed ~ {' + '.join([*self.covariates, self.terms])}"

    @property
    def options(self):
        exposure = {"gaussian": {}, "binomial": {"trials": "expected"}}.get(self.family, {"expected": "expected"})
        return {"family": self.family} | exposure


def read(place, name="bench.csv"):
    return pd.read_csv(DATA / place / name, dtype={"id": str}), pd.read_csv(DATA / place / "edges.csv", dtype=str)


def bench(place, **model):
    table, edges = read(place)
    return Case(table, edges, tuple(table.columns[3:]), **model)


def smooth_field(ids, edges, generator):
    """Noise averaged a few times over neighbours, with sd 1."""
    first, second = (pd.Index(ids).get_indexer(edges[end]) for end in "ab")
    ends, others = np.concatenate([first, second]), np.concatenate([second, first])
    field = generator.standard_normal(len(ids))
    for _ in range(6):
        field = (field + np.bincount(ends, field[others], len(ids))) / (1 + np.bincount(ends, minlength=len(ids)))
    return field / field.std()


def simulated(ids, edges, mean, *, covariates=0, family="poisson", seed=1):
    generator = np.random.default_rng(seed)
    design = {f"x{number}": generator.standard_normal(len(ids)) for number in range(covariates)}
    predictor = 0.35 * smooth_field(ids, edges, generator) + 0.1 * generator.standard_normal(len(ids))
    expected = mean * generator.gamma(3, 1 / 3, len(ids))
    means = expected * np.exp(predictor + 0.05 * sum(design.values()))
    if family == "negative_binomial":
        means *= generator.gamma(10, 0.1, len(ids))
    if family == "zero_inflated_poisson":
        means *= generator.random(len(ids)) > 0.2
    table = pd.DataFrame({"id": ids, "observed": generator.poisson(means), "expected": expected} | design)
    return Case(table, edges, tuple(design), family=family)


def on_germany(mean, **options):
    table, edges = read("germany", "data.csv")
    return simulated(table["id"], edges, mean, **options)


def triangulated(size, generator, first=0):
    """Ids and edges of a random planar map."""
    from scipy.spatial import Delaunay

    ids = np.array([f"a{number:06}" for number in range(first, first + size)])
    triangles = np.sort(Delaunay(generator.random((size, 2))).simplices)
    pairs = np.unique(np.concatenate([triangles[:, :2], triangles[:, 1:], triangles[:, ::2]]), axis=0)
    return ids, pd.DataFrame(ids[pairs], columns=["a", "b"])


def fifty_components():
    generator = np.random.default_rng(1)
    sizes = [200, *generator.integers(3, 12, 44), *generator.integers(25, 40, 5)]
    ids, edges = zip(*(triangulated(size, generator, 1000 * place) for place, size in enumerate(sizes)), strict=True)
    return simulated(np.concatenate(ids), pd.concat(edges, ignore_index=True), 10)


def sales():
    table, edges = read("glasgow", "sales.csv")
    table = table[table["year"] == 2010].rename(columns={"sales": "observed", "stock": "expected"})
    return Case(table, edges, family="binomial")


def prices():
    table, edges = read("glasgow", "prices.csv")
    table, edges = table.assign(observed=np.log(table["price"])), edges[edges.isin(set(table["id"])).all(axis=1)]
    return Case(table, edges, ("crime", "rooms", "sales"), family="gaussian")


TYPE_FOUR, AUTOREGRESSIVE = "bym2(id) + rw1(year) + icar(id):rw1(year)", "leroux(id):ar1(year)"
MAPS = ("scotland", "glasgow", "nyc", "us_counties", "spain")

CASES = {place: lambda place=place: bench(place) for place in MAPS} | {
    "leroux": lambda: bench("glasgow", terms="leroux(id)"),
    "bym": lambda: bench("glasgow", terms="bym(id)"),
    "binomial": sales,
    "negative_binomial": lambda: on_germany(20, family="negative_binomial"),
    "zero_inflated": lambda: on_germany(10, family="zero_inflated_poisson"),
    "gaussian": prices,
    "rare": lambda: on_germany(0.2),
    "large_counts": lambda: on_germany(1e5),
    "20_covariates": lambda: on_germany(20, covariates=20),
    "50_components": fifty_components,
    "type_four": lambda: Case(*read("glasgow", "data.csv"), ("jsa",), TYPE_FOUR),
    "autoregressive": lambda: Case(*read("glasgow", "data.csv"), ("jsa", "price", "pm10"), AUTOREGRESSIVE),
}
