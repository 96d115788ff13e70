import geopandas
import matplotlib.pyplot as plt
import numpy as np
import pytest
from libpysal.graph import Graph
from shapely import box

from spatialbayes.errors import DataNotice, InputError
from spatialbayes.geography.adjacency import adjacency
from spatialbayes.geography.audit import audit, check_agreement
from spatialbayes.geography.neighbours import Neighbours, as_neighbours
from spatialbayes.io.areas import as_areas
from spatialbayes.io.graphs import read_graph


@pytest.fixture
def strip():
    spans = {"a": (0, 1000), "b": (1000.002, 2000), "c": (1990, 3000), "d": (3020, 4000), "e": (4000, 5000)}
    spans["f"] = (5500, 6500)
    return geopandas.GeoDataFrame(geometry=[box(w, 0, e, 1000) for w, e in spans.values()], index=[*spans], crs=27700)


@pytest.mark.parametrize("crs", [27700, 4326])
def test_findings_on_a_faulty_map(strip, crs):
    found = audit(strip.to_crs(crs))
    assert (found.islands, found.components) == (["f"], [["a", "b", "c"], ["d", "e"], ["f"]])
    assert found.near_misses.to_numpy().tolist() == [["c", "d", pytest.approx(20, rel=0.01)]]
    assert "gap: 1: a to b" in str(found)
    assert "overlap: 1: b to c" in str(found)
    assert len(audit(strip.to_crs(crs), within=600).near_misses) == 2


def test_a_narrow_area_between_two_others_is_no_near_miss():
    shapes = [box(0, 0, 1000, 1000), box(1000, 0, 1020, 1000), box(1020, 0, 2000, 1000)]
    assert audit(geopandas.GeoDataFrame(geometry=shapes, index=[*"abc"], crs=27700)).near_misses.empty


def test_a_supplied_graph_is_compared_with_the_map(strip):
    found = audit(strip, Graph.from_dicts({"a": ["b"], "b": ["a"], "c": [], "d": ["e"], "e": ["d"]}))
    assert found.near_misses[["first", "second"]].to_numpy().tolist() == [["b", "c"], ["c", "d"]]
    assert found.unlisted == ["f"]
    ax = found.plot()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["Links (2)", "Near misses (2)", "Islands (1)"]
    plt.close(ax.figure)


def test_a_graph_alone_can_be_audited_but_not_drawn():
    found = audit(graph=Graph.from_dicts({"a": ["b"], "b": ["a"], "c": []}))
    assert "no neighbour): 1: c" in str(found)
    with pytest.raises(InputError, match="map"):
        found.plot()


RULES = [
    {},
    {"rule": "rook"},
    {"rule": "knn", "k": 1},
    {"rule": "knn", "k": 12},
    {"rule": "distance", "distance": 3000},
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", RULES)
def test_honest_graphs_pass_and_shuffled_ones_do_not(grid, options):
    areas = grid(8)
    honest = as_neighbours(adjacency(areas, **options))
    check_agreement(honest, areas.sample(frac=1, random_state=0))
    for seed in range(5):
        ids = honest.ids[np.random.default_rng(seed).permutation(64)]
        with pytest.raises(InputError, match=r"misordered.*trust_graph=True"):
            check_agreement(Neighbours.from_links(ids, *honest.pairs()), areas)


def test_a_partly_shuffled_graph_gets_a_notice(grid):
    honest = as_neighbours(adjacency(grid(8)))
    order = np.arange(64)
    order[[9, 54, 13, 50, 27, 7]] = [54, 9, 50, 13, 7, 27]
    with pytest.warns(DataNotice, match="partly"):
        check_agreement(Neighbours.from_links(honest.ids[order], *honest.pairs()), grid(8))


@pytest.mark.filterwarnings("ignore::spatialbayes.errors.DataNotice")
def test_inlas_scotland_is_misordered(shared):
    areas = as_areas(geopandas.read_file(shared / "scotland" / "areas.gpkg"), "id")
    graph = read_graph(shared / "as_found" / "inla_scotland.graph", ids=areas.index)
    assert audit(areas, graph).misordered
    with pytest.raises(InputError, match="misordered"):
        check_agreement(as_neighbours(graph), areas)


@pytest.mark.filterwarnings("ignore::spatialbayes.errors.DataNotice", "error:The graph only partly")
@pytest.mark.parametrize("file", ["scotland/edges_connected.csv", "nc_sids/edges_cc89.csv", "ny_leukemia/edges.csv"])
def test_published_graphs_pass(shared, file):
    areas = as_areas(geopandas.read_file((shared / file).with_name("areas.gpkg")), "id")
    check_agreement(as_neighbours(read_graph(shared / file, ids=areas.index)), areas)
