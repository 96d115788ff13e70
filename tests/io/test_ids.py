import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spatialbayes.errors import DataNotice, InputError
from spatialbayes.io.columns import as_numbers, find_column
from spatialbayes.io.ids import as_ids, match_ids


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([6037.0, 6038, " 06039\xa0"], ["6037", "6038", "06039"]),
        (["6037.0", "12.0"], ["6037", "12"]),
        (["101.0", "101.10", "101.1"], ["101.0", "101.10", "101.1"]),
        (["NA", "Don\u0303a"], ["NA", "Doña"]),
        (pd.Series([1, 2], dtype="Int64"), ["1", "2"]),
        (pd.Series(["b", "a", "b"], dtype="category"), ["b", "a", "b"]),
        (np.array([360610001001000.0]), ["360610001001000"]),
    ],
)
def test_ids_become_text(values, expected):
    assert as_ids(values).tolist() == expected


def test_blank_ids_are_named_by_row():
    with pytest.raises(InputError, match="rows 20, 30"):
        as_ids(pd.Series(["a", None, " "], index=[10, 20, 30]))


@pytest.mark.parametrize("values", [[1e17], np.array([36061000100], dtype=np.float32)])
def test_ids_that_have_lost_digits_are_refused(values):
    with pytest.raises(InputError, match="as text"):
        as_ids(values)


def test_lost_zeros_match_with_a_notice():
    with pytest.warns(DataNotice, match="6037 as 06037"):
        assert match_ids([48201, 6037.0], ["06037", "48201"]).tolist() == ["48201", "06037"]


@pytest.mark.parametrize(("ids", "known"), [(["1"], ["01", "001"]), (["1", "01"], ["01", "02"])])
def test_two_readings_are_never_guessed(ids, known):
    with pytest.raises(InputError, match="more than one reading"):
        match_ids(ids, known, unmatched="keep")


@pytest.mark.parametrize(
    ("id", "known", "words"),
    [
        ("北京", "北京市", "'北京' and '北京市'"),
        ("adams", "Adams", "'adams' and 'Adams'"),
        ("3.6E+10", "36", "scientific"),
    ],
)
def test_near_matches_are_offered_and_not_taken(id, known, words):
    with pytest.raises(InputError, match=words):
        match_ids([id], [known, "other"])


@given(st.lists(st.integers(0, 99999), min_size=1, unique=True), st.randoms())
def test_numbers_find_their_padded_codes_in_any_order(numbers, random):
    padded = [f"{number:05d}" for number in numbers]
    assert match_ids(numbers, random.sample(padded, len(padded))).tolist() == padded


def test_columns_are_found_exactly_first():
    frame = pd.DataFrame(columns=["Cases", "cases", " County  Code", "deprivatio"])
    assert [find_column(frame, name) for name in ["cases", "county code"]] == ["cases", " County  Code"]
    with pytest.raises(InputError, match="More than one"):
        find_column(frame, "CASES")
    with pytest.raises(InputError, match="Did you mean 'deprivatio'"):
        find_column(frame, "deprivation_index")


def test_numbers_keep_blanks_and_refuse_text():
    np.testing.assert_equal(as_numbers(pd.Series(["3", " ", None, 0.1]), what="x"), [3, np.nan, np.nan, 0.1])
    with pytest.raises(InputError, match=r"rows 1 \('<5'\), 2 \('1,234'\)"):
        as_numbers(pd.Series(["3", "<5", "1,234"]), what="x")
