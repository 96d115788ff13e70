"""Rows reach their areas by id, in whatever form they come, or the fit is refused before sampling."""

import geopandas
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import spatialbayes as sb

pytestmark = pytest.mark.filterwarnings("ignore::spatialbayes.ConvergenceWarning", "ignore::spatialbayes.DataNotice")

RESULTS = ["observed", "expected", "mean", "lower", "upper", "exceedance"]


def by_area(fit):
    return fit.risk().set_index("code")[RESULTS].sort_index()


def assert_same(one, other):
    pd.testing.assert_frame_equal(by_area(one), by_area(other), check_exact=True)


@pytest.fixture
def no_sampling(monkeypatch):
    monkeypatch.setattr("spatialbayes.study.run.sample", lambda *_, **__: pytest.fail("The fit began to sample."))


@settings(max_examples=8)
@given(orders=st.tuples(*[st.permutations(range(20))] * 3), term=st.sampled_from(["bym2", "leroux"]))
def test_shuffling_table_polygons_and_graph_changes_no_draw(quick, table, areas, orders, term):
    formula = f"cases ~ scale(x) + kind + iid(zone) + {term}(code)"
    options = {"expected": None, "population": "people"}
    rows, polygons, nodes = map(list, orders)
    graph = sb.adjacency(areas.iloc[nodes], id="code")
    shuffled = quick(formula, table.iloc[rows], areas=areas.iloc[polygons], graph=graph, **options)
    assert_same(shuffled, quick(formula, **options))
    assert shuffled.risk()["code"].tolist() == table["code"].iloc[rows].tolist()


def test_a_seed_gives_the_same_draws_on_any_number_of_threads(quick):
    assert_same(quick(chains=3, threads=1), quick(chains=3, threads=3))
    unseeded = quick(seed=None)
    assert_same(unseeded, quick(seed=unseeded.seed))


FORMS = {
    "duplicate index": lambda table: table.set_axis([7] * 20),
    "text index": lambda table: table.set_axis(list("tsrqponmlkjihgfedcba")),
    "dates as index": lambda table: table.set_axis(pd.date_range("2020", periods=20)),
    "ids as index": lambda table: table.set_index("code"),
    "ids in both": lambda table: table.set_index("code", drop=False),
    "two levels": lambda table: table.set_index(["kind", "code"]),
    "nullable": lambda table: table.convert_dtypes(),
    "arrow": lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda table: table.astype(object),
    "categories": lambda table: table.astype({"code": "category", "cases": "category", "kind": "category"}),
    "lost zeros": lambda table: table.astype({"code": float}),
    "upper case": lambda table: table.rename(columns={"cases": "CASES ", "e": "E"}),
    "stray shapes": lambda table: table.assign(home=geopandas.points_from_xy(table["x"], table["x"])),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_the_table_gives_the_same_fit_before_and_after_saving(quick, table, form, tmp_path):
    formula, data = "cases ~ x + kind + bym2(code)", FORMS[form](table).iloc[1:]
    before = data.copy()
    fit = quick(formula, data)
    assert_same(fit, quick(formula, table.iloc[1:]))
    pd.testing.assert_frame_equal(data, before)
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(sb.load(tmp_path / "fit.nc").risk(), fit.risk(), check_index_type=False)


def test_any_form_of_the_map_gives_the_same_fit(quick, table, areas, tmp_path):
    areas.merge(table).to_file(tmp_path / "all.gpkg")
    whole, graph, usual = geopandas.read_file(tmp_path / "all.gpkg"), sb.adjacency(areas, id="code"), quick()
    assert_same(usual, quick(data=whole, areas=None))
    assert_same(usual, quick(areas=areas.set_index("code").rename_geometry("shape")))
    assert_same(usual, quick(areas=sb.read_areas(tmp_path / "all.gpkg", id="code").rename(columns={"x": "y"})))
    assert_same(usual, quick(areas=None, graph=graph.to_W()))
    assert quick("cases ~ iid(code)", whole, areas=None).risk().columns[:2].tolist() == ["code", "observed"]
    assert quick("cases ~ x", whole, areas=None).risk().geometry.equals(whole.geometry)


def test_a_map_with_two_possible_id_columns_is_never_guessed(quick, areas):
    def read_with(other):
        frame = areas.assign(other=other)
        frame.attrs["id"] = "other"
        return frame

    assert_same(quick(), quick(areas=read_with([str(n) for n in range(15, 35)])))
    with pytest.raises(sb.InputError, match="matches two of the map's columns"):
        quick(areas=read_with(areas["code"].array[::-1]))


def test_areas_with_no_information_stay_in_the_graph_and_add_no_likelihood(quick, table):
    formula, is_first = "cases ~ bym2(code)", table.index == 0
    absent = quick(formula, table[~is_first])
    empty = quick(formula, table.assign(cases=table["cases"] * ~is_first, e=table["e"] * ~is_first))
    blank = quick(formula, table.assign(cases=table["cases"].mask(is_first)))
    assert absent.risk()["code"].iloc[-1] == "00"
    assert by_area(absent)["mean"].notna().all()
    assert by_area(absent)["mean"].equals(by_area(empty)["mean"])
    assert by_area(absent)["mean"].equals(by_area(blank)["mean"])
    assert quick(data=table[~is_first]).risk().iloc[-1][RESULTS].isna().all()


@pytest.mark.parametrize("name", ["risk", "mean", "id", "row", "chain", "scale", "a b"])
def test_a_covariate_may_have_any_name(quick, table, name, tmp_path):
    fit = quick(f"cases ~ `{name}` + bym2(code)", table.rename(columns={"x": name}))
    assert_same(fit, quick())
    fit.save(tmp_path / "fit.nc")
    assert sb.load(tmp_path / "fit.nc").summary().equals(fit.summary())
    assert fit.to_arviz().posterior["risk"].shape == (2, 50, 20)


def test_merged_areas_fit_as_if_the_table_had_been_added_up(quick, table, areas):
    parts = pd.DataFrame({"code": ["old", "00"], "cases": [2, 3], "e": [1.0, 3.0], "x": [4.0, 0.0]})
    whole = pd.DataFrame({"code": ["00"], "cases": [5], "e": [4.0], "x": [1.0]})
    fit = quick(data=pd.concat([parts, table[1:]]), recode={"old": "00"})
    assert_same(fit, quick(data=pd.concat([whole, table[1:]])))
    assert "Recoded 1 id, with 2 of" in fit.notes[0]


def test_a_hidden_part_leaves_the_merged_count_hidden(quick, table):
    data = table.assign(cases=["1-4", "20", *table["cases"][2:]])
    first = quick("cases ~ bym2(code)", data, recode={"01": "00"}).risk().iloc[0]
    np.testing.assert_equal(first[["observed", "observed_min", "observed_max"]].tolist(), [np.nan, 21, 24])


@pytest.mark.parametrize("term", ["C(zone)", "iid(zone)", "I(zone == 2)", "kind"])
def test_categories_are_not_averaged_when_areas_merge(quick, term, no_sampling):
    with pytest.raises(sb.InputError, match="differ in the category"):
        quick(f"cases ~ {term} + bym2(code)", recode={"01": "00"})


@pytest.mark.parametrize("repeated", ["raise", "keep"])
def test_gaussian_responses_are_not_added_up(quick, repeated, no_sampling):
    with pytest.raises(sb.InputError, match="add up Gaussian"):
        quick("x ~ bym2(code)", family="gaussian", expected=None, recode={"01": "00"}, repeated=repeated)


def test_repeated_rows_are_fitted_only_on_request(quick, table):
    twice = pd.concat([table, table])
    with pytest.raises(sb.InputError, match="repeated='keep'"):
        quick(data=twice)
    assert len(quick(data=twice, repeated="keep").risk()) == 40


def test_the_rows_of_a_long_table_are_told_apart(quick, table):
    long = pd.concat([table.assign(year=1.5), table.assign(year=2.5)])
    assert quick("cases ~ year + bym2(code)", long).risk().columns[:3].tolist() == ["code", "year", "observed"]


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("code", "99", r"Not on the map \(1, with \d+ of \d+ cases\): 99\. On the map[^.]*: 03\. Correct"),
        ("code", None, "blank in rows 3"),
        ("cases", -1, r"negative, but are in rows 3 \(03\)"),
        ("cases", 2.5, r"whole numbers, but are not in rows 3 \(03\).*fractional=True"),
        ("cases", "Suppressed", r"rows 3 \(03\).*suppressed="),
        ("e", 0, r"cases although the expected count is 0 in rows 3 \(03\)"),
        ("e", None, r"missing, negative or infinite in rows 3 \(03\)"),
        ("x", None, r"missing in rows 3 \(03\)"),
    ],
)
def test_a_bad_cell_is_named(quick, table, column, value, message, no_sampling):
    data = table.astype({column: object})
    data.loc[3, column] = value
    with pytest.raises(sb.InputError, match=message):
        quick(data=data)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formula": "cases ~ x + I(2 * x) + bym2(code)"}, "collinear"),
        ({"formula": "cases ~ offset(log(e)) + bym2(code)"}, "exposure once"),
        ({"formula": "cases ~ 0", "id": "code"}, "nothing to fit"),
        ({"expected": None}, "where people live"),
        ({"expected": np.ones(20)}, "never matched to rows by position"),
        ({"areas": None}, "needs to know the neighbours"),
        ({"family": "binomial"}, "does not use expected="),
        ({"draws": 1.5}, "whole number"),
        ({"unmatched": "ignore"}, "must be one of"),
    ],
)
def test_a_bad_request_is_explained(quick, options, message, no_sampling):
    with pytest.raises(sb.InputError, match=message):
        quick(**options)


def test_a_duplicate_polygon_id_is_refused(quick, areas, no_sampling):
    with pytest.raises(sb.InputError, match="duplicates: 00"):
        quick(areas=areas.replace({"code": {"01": "00"}}))


def test_an_export_without_its_suppressed_rows_is_refused(quick, table, no_sampling):
    data = table[1:]
    data.attrs["omits_suppressed"] = True
    with pytest.raises(sb.InputError, match="Show Suppressed"):
        quick(data=data)
