import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from libpysal.graph import Graph
from scipy.sparse import csr_array

from spatialbayes.errors import DataNotice, InputError
from spatialbayes.io.graphs import read_graph, write_graph

IDS = ["03", "01", "02", "09"]
PATH_AND_ISLAND = np.array([[0, 1, 0, 0], [1, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 0]], dtype=float)
FORMS = {
    "named.gal": "0 4 map code\n01 2\n03 02\n09 0\n02 1\n01\n03 1\n01\n",
    "lost zeros.gal": "4\n1 2\n3 2\n9 0\n\n2 1\n1\n3 1\n1\n",
    "from zero.txt": "4\r\n0 1\r\n1\r\n1 2\r\n0 2\r\n2 1\r\n1\r\n3 0\r\n\r\n",
    "inla.graph": "# comment\n4 4 0 2 2\n1 3 1 1 2\n3 1 2",
    "inla.txt": "4\n0 1 1\n1 2 0 2\n2 1 1\n3 0\n",
    "bugs.txt": "list(N=4, O=c(1,NA,3,4), adj=c(2L, 1, 3,\n2), num=c(1,2,1,0), sumNumNeigh=4)",
    "once.csv": "from,to\n03,01\n01,02\n",
    "no header.csv": "3;1\n1;2\n",
    "spaces.txt": "03 01\n01 03\n01 02\n02 01\n",
    "from r.csv": '"","node1","node2"\n"1","03","01"\n"2","01","02"\n',
    "libpysal.csv": "focal,neighbor,weight\n03,01,1\n01,03,1\n01,02,1\n02,01,1\n09,09,0\n",
}


def graph_of(matrix, ids):
    return Graph.from_sparse(csr_array(matrix), ids=ids)


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_graph(saved, name):
    graph = read_graph(saved(FORMS[name], name), ids=IDS)
    assert graph.unique_ids.tolist() == IDS and graph.isolates.tolist() == ["09"]
    np.testing.assert_array_equal(graph.sparse.toarray(), PATH_AND_ISLAND)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.graph", "2\n1 1 2\n2 1 1\n", "2 areas but ids= has 4"),
        ("a.graph", "4\n1 1 2\n2 1 1\n", "promises 4"),
        ("a.graph", "2\n1 1 2\n2 1 7\n", "neighbours 7"),
        ("a.gal", "0 2 map code\n01 1\n02\n02 1\n01\n", "2 areas but ids= has 4"),
        ("a.txt", "list(num=c(1,1,0,0), adj=c(1,0))", "from 1 to 4"),
        ("a.txt", "list(num=c(1,2,0,0), adj=c(2,1))", "adds up to 3"),
        ("a.csv", "node1,node2\n1,2\n3,4\n", "positions=True"),
        ("a.csv", "from,to,km\n01,02,17\n", "not an edge list"),
        ("a.csv", "from,to,weight\n01,02,-1\n", "01 to 02"),
    ],
)
def test_faults_are_named(saved, name, text, words):
    with pytest.raises(InputError, match=words):
        read_graph(saved(text, name), ids=IDS)


def test_numbers_that_could_be_ids_or_positions_are_not_guessed(saved):
    path = saved("3\n1 1\n2\n2 1\n1\n3 0\n\n", "a.gal")
    with pytest.raises(InputError, match="positions="):
        read_graph(path, ids=[3, 1, 2])
    assert [read_graph(path, ids=[3, 1, 2], positions=p).isolates[0] for p in (False, True)] == ["3", "2"]


def test_one_way_links_are_read_with_a_notice_and_never_written(saved, tmp_path):
    with pytest.warns(DataNotice, match="a lists b"):
        graph = read_graph(saved("2\na 1\nb\nb 0\n\n", "a.gal"))
    with pytest.raises(InputError, match="a lists b"):
        write_graph(graph, tmp_path / "a.csv")


def test_written_files_follow_the_formats_and_the_order_asked_for(tmp_path):
    graph = graph_of(PATH_AND_ISLAND, IDS)
    write_graph(graph.to_W(), tmp_path / "a.graph", ids=sorted(IDS))
    write_graph(graph, tmp_path / "a.txt")
    assert (tmp_path / "a.graph").read_text() == "4\n1 2 2 3\n2 1 1\n3 1 1\n4 0\n"
    assert "".join((tmp_path / "a.txt").read_text().split()) == (
        "list(num=c(1,2,1,0),adj=c(2,1,3,2),weights=c(1,1,1,1),sumNumNeigh=4)"
    )


def test_weights_and_names_survive_or_are_refused(tmp_path):
    names = ["Doña Ana", "Smith, East", "=北京", "NA"]
    for name in ["a.csv", "a.bugs"]:
        write_graph(graph_of(PATH_AND_ISLAND * 2.5e-7, names), tmp_path / name)
        np.testing.assert_array_equal(read_graph(tmp_path / name, ids=names).sparse.toarray(), PATH_AND_ISLAND * 2.5e-7)
    for matrix, words in [(PATH_AND_ISLAND * 2, "no weights"), (PATH_AND_ISLAND, "spaces")]:
        with pytest.raises(InputError, match=words):
            write_graph(graph_of(matrix, names), tmp_path / "a.gal")


@settings(max_examples=30)
@given(st.lists(st.text("012ab北", min_size=1, max_size=3), min_size=1, max_size=7, unique=True), st.integers(0, 99))
def test_ids_and_islands_survive_a_round_trip(saved, ids, seed):
    upper = np.triu(np.random.default_rng(seed).random((len(ids), len(ids))) < 0.3, 1)
    matrix = (upper | upper.T).astype(float)
    for name, given_ids in [("a.gal", None), ("a.csv", None), ("a.graph", ids), ("a.txt", ids)]:
        path = saved("", name)
        write_graph(graph_of(matrix, ids), path)
        graph = read_graph(path, ids=given_ids)
        assert graph.unique_ids.tolist() == ids
        np.testing.assert_array_equal(graph.sparse.toarray(), matrix)


@settings(max_examples=200)
@given(st.lists(st.sampled_from([*'0012  \n\n,"a#)', "list(", "num=c(", "adj=", "NA"])), st.sampled_from([None, IDS]))
def test_any_text_gives_a_graph_or_a_message(saved, pieces, ids):
    path = saved("".join(pieces), "a.dat")
    for format in [None, "gal", "inla", "bugs", "edges"]:
        with contextlib.suppress(InputError):
            assert read_graph(path, ids=ids, format=format).n


@pytest.mark.parametrize(
    ("name", "areas", "links", "islands"),
    [
        ("ny_tracts.gal", 281, 761, 0),
        ("nc_cressie_chan.gal", 100, 197, 2),
        ("inla_scotland.graph", 56, 132, 0),
        ("geobugs_scotland_data.txt", 56, 117, 3),
        ("geobugs_yorkshire_data.txt", 126, 355, 0),
    ],
)
def test_real_files(shared, name, areas, links, islands):
    graph = read_graph(shared / "as_found" / name)
    assert (graph.n, graph.n_edges / 2, len(graph.isolates)) == (areas, links, islands)


@pytest.mark.parametrize(
    "text",
    [
        "Links of 2019\n\nfrom,to\na,b\nc,\n",
        "sep=;\nfrom;to\na;b\nc;\n",
        "# Exported: today\nfocal,neighbor\na,b\nc,\nSource: us\n",
    ],
)
def test_titles_and_notes_in_an_edge_list_are_not_areas(saved, text):
    assert read_graph(saved(text, "links.csv")).neighbors == {"a": ("b",), "b": ("a",), "c": ()}


def test_areas_with_the_names_of_columns_keep_the_links_above_them(saved):
    graph = read_graph(saved("h,i\ni,j\n", "links.csv"))
    assert graph.neighbors == {"h": ("i",), "i": ("h", "j"), "j": ("i",)}
