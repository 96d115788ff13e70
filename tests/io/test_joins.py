import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spatialbayes.errors import DataNotice, InputError
from spatialbayes.io.joins import align_table


def align(table, known, keep=(), **options):
    return align_table(table, "id", pd.Index(known), cases="y", sums=["y", "e"], keep=keep, weight="e", **options)


@pytest.fixture
def table():
    columns = {"id": ["a", "b", "c"], "y": [1, 2, 4], "e": [1.0, 5.0, 3.0], "x": [10, 0, 30], "kind": ["u", "u", "v"]}
    return pd.DataFrame(columns, index=[7, 5, 9])


def test_a_clean_table_is_unchanged(table):
    result, notes = align(table, ["c", "d", "b", "a"])
    pd.testing.assert_frame_equal(result, table)
    assert notes == []


def test_unmatched_ids_are_listed_from_both_sides_with_their_cases(table):
    table["id"] = ["北京", "天津市", "上海市"]
    with pytest.raises(
        InputError, match=r"1 of 7 cases\): 北京\..*: 北京市, 重庆市.*'北京' and '北京市'.*unmatched='drop'"
    ):
        align(table, ["北京市", "天津市", "上海市", "重庆市"])


def test_dropped_rows_are_recorded(table):
    with pytest.warns(DataNotice, match="with 2 of 7 cases: b"):
        result, notes = align(table, ["a", "c"], unmatched="drop")
    assert (result.index.tolist(), len(notes)) == ([7, 9], 1)
    with pytest.raises(InputError, match="No id matches"):
        align(table, ["z"], unmatched="drop")


def test_merged_areas_add_counts_and_average_covariates_by_exposure(table):
    before = table.copy()
    result, notes = align(table, ["b", "new"], keep=["x"], recode={"a": "new", "c": "new"})
    assert result[["id", "y", "e", "x"]].to_dict("split") == {
        "index": [7, 5],
        "columns": ["id", "y", "e", "x"],
        "data": [["new", 5, 4.0, 25.0], ["b", 2, 5.0, 0.0]],
    }
    assert result["kind"].isna().tolist() == [True, False]
    assert "5 of 7 cases" in notes[0] and "mean of x weighted by e" in notes[1]
    pd.testing.assert_frame_equal(table, before)


def test_a_missing_part_makes_the_sum_and_the_mean_missing(table):
    result, _ = align(table.assign(y=[np.nan, 2, 4], x=[1, 2, np.nan]), ["b", "c"], keep=["x"], recode={"a": "c"})
    np.testing.assert_equal(result[["y", "x"]].to_numpy(), [[np.nan, np.nan], [2, 2]])


def test_merged_areas_must_agree_in_categories(table):
    assert align(table, ["b", "c"], keep=["kind"], recode={"a": "b"})[0]["kind"].tolist() == ["u", "v"]
    with pytest.raises(InputError, match="category 'kind', into c"):
        align(table, ["b", "c"], keep=["kind"], recode={"a": "c"})


def test_a_long_table_merges_within_periods():
    table = pd.DataFrame({"id": list("aabb"), "year": [1, 2, 2, 3], "y": [1, 2, 4, 8], "e": 1.0})
    result, _ = align(table, ["b"], keep=["year"], recode={"a": "b"})
    assert result[["year", "y", "e"]].to_numpy().tolist() == [[1, 1, 1], [2, 6, 2], [3, 8, 1]]


def test_recode_swaps_and_mends_lost_zeros(table):
    assert align(table, ["a", "b", "c"], recode={"a": "b", "b": "a"})[0]["id"].tolist() == ["b", "a", "c"]
    result, _ = align(table.assign(id=[1, 2, 3]), ["02", "03"], recode={"01": 2})
    assert result[["id", "y"]].to_numpy().tolist() == [["02", 3], ["03", 4]]


def test_an_area_cannot_be_split(table):
    with pytest.raises(InputError, match="several for a"):
        align(table, ["b", "c"], recode={"a": ["b", "c"]})


@pytest.mark.parametrize("recode", [None, {"a": "c"}])
def test_repeated_rows_are_questioned_even_when_recoding(table, recode):
    table["id"] = ["a", "a", "c"]
    with pytest.raises(InputError, match=r"even by kind: a \(rows 7, 5\).*expected_counts"):
        align(table, ["a", "c"], keep=["kind"], recode=recode)


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 50)), min_size=1, max_size=12), st.randoms())
def test_recoding_conserves_each_new_areas_cases_in_any_order(parts, random):
    rows = [(f"old{n}", year, cases + year, 1.0) for n, (_, cases) in enumerate(parts) for year in (1, 2)]
    table = pd.DataFrame(random.sample(rows, len(rows)), columns=["id", "year", "y", "e"])
    recode = {f"old{n}": f"new{target}" for n, (target, _) in enumerate(parts)}
    result, _ = align(table, [f"new{n}" for n in range(4)], keep=["year"], recode=recode)
    expected = table.groupby([table["id"].map(recode), "year"])["y"].sum()
    assert result.set_index(["id", "year"])["y"].sort_index().equals(expected)


def test_numbered_categories_are_not_averaged(table):
    with pytest.raises(InputError, match="category 'x', into c"):
        align(table, ["b", "c"], keep=["x"], categories=["x"], recode={"a": "c"})


def test_codes_that_differ_by_a_digit_are_not_near_matches(table):
    with pytest.raises(InputError) as error:
        align(table.assign(id=["13001", "13003", "13005"]), ["13001", "13003", "13007"])
    assert "Near matches" not in str(error.value)
