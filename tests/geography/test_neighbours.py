import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from libpysal.graph import Graph
from libpysal.weights import W

from spatialbayes.errors import DataNotice, InputError
from spatialbayes.geography.neighbours import Neighbours, as_neighbours

PATH = {"c": ["b"], "island": [], "b": ["c", "a"], "a": ["b"]}
DENSE = [[0, 1, 0, 0], [1, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 0]]


@pytest.mark.parametrize("make", [Graph.from_dicts, lambda rows: W(rows, silence_warnings=True)])
def test_ids_are_sorted_and_an_island_stores_nothing(make):
    found = as_neighbours(make(PATH))
    assert found.ids.tolist() == ["a", "b", "c", "island"]
    assert found.matrix.toarray().tolist() == DENSE
    assert (found.matrix.nnz, found.matrix.dtype, found.notes) == (4, np.float64, ())


def test_row_standardised_weights_become_links_and_the_callers_are_kept():
    old = W(PATH, silence_warnings=True)
    old.transform = "r"
    new = Graph.from_dicts(PATH).transform("r")
    for graph in (old, new):
        with pytest.warns(DataNotice, match="row-standardised"):
            assert as_neighbours(graph).matrix.toarray().tolist() == DENSE
    assert old.weights["b"] == list(new.weights["b"]) == [0.5, 0.5]


def test_a_standardised_ring_is_not_taken_for_symmetric_weights():
    ring = Graph.from_dicts({n: [(n + 1) % 4, (n - 1) % 4] for n in range(4)}).transform("r")
    with pytest.warns(DataNotice, match="row-standardised"):
        assert set(as_neighbours(ring).matrix.data) == {1}


def test_other_weights_are_kept_without_the_diagonal():
    graph = Graph.from_weights_dict({"a": {"a": 1, "b": 2.5}, "b": {"a": 2.5}})
    with pytest.warns(DataNotice):
        found = as_neighbours(graph)
    assert found.matrix.toarray().tolist() == [[0, 2.5], [2.5, 0]]
    assert len(found.notes) == 2


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"a": {"b": 1}, "b": {"c": 1}, "c": {"b": 1}}, "a lists b and b does not list a"),
        ({"a": {"b": 2}, "b": {"a": 3}}, "symmetric.*a to b"),
        ({"a": {"b": -1}, "b": {"a": -1}}, "negative.*a to b"),
    ],
)
def test_bad_weights_are_refused_with_a_pair(weights, message):
    with pytest.raises(InputError, match=message):
        as_neighbours(Graph.from_weights_dict(weights))


def test_a_matrix_is_refused_for_having_no_ids():
    with pytest.raises(InputError, match="Graph or W"):
        as_neighbours(np.eye(2))


def test_a_subgraph_holds_only_its_own_areas():
    assert as_neighbours(Graph.from_dicts(PATH).subgraph(["a", "b"])).ids.tolist() == ["a", "b"]


@settings(max_examples=25)
@given(st.permutations(["01", "1", "10", "2", "é", "北京"]), st.lists(st.tuples(*[st.integers(0, 5)] * 2)))
def test_a_round_trip_through_libpysal_keeps_every_link_in_any_order(ids, pairs):
    pairs = [pair for pair in pairs if pair[0] != pair[1]]
    dense = np.zeros((6, 6))
    for one, other in pairs:
        dense[one, other] = dense[other, one] = 1
    ours = Neighbours.from_links(pd.Index(ids), [p[0] for p in pairs], [p[1] for p in pairs])
    graph = ours.to_graph(pd.Index(ids))
    assert graph.unique_ids.tolist() == ids
    assert (graph.sparse.toarray() == dense).all()
    assert (as_neighbours(graph).matrix != ours.matrix).nnz == 0
