import contextlib
import csv
import gzip
import io
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyogrio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spatialbayes.errors import DataNotice, InputError
from spatialbayes.io import delimited, files
from spatialbayes.io.tables import read_table

CLEAN = "code,name,cases,expected\n01001,Adams,12,10.25\n01003,Bibb,0,1143.5\n01005,NA,1250,0.125\n"
HEADER, _, ROWS = CLEAN.partition("\n")
EXPECTED = pd.DataFrame(
    {
        "code": ["01001", "01003", "01005"],
        "name": ["Adams", "Bibb", "NA"],
        "cases": [12, 0, 1250],
        "expected": [10.25, 1143.5, 0.125],
    }
)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1250", "1.250").replace("1143", "1.143"),
    "thousands spaces": EUROPEAN.replace("1250", "1\u202f250").replace("1143", "1\xa0143"),
    "thousands commas": CLEAN.replace("1250", '"1,250"').replace("1143.5", '"1,143.5"'),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "spaces": CLEAN.replace(",", " , "),
    "trailing delimiters": CLEAN.replace("\n", ",\n") + ",,,,\n",
    "empty rows": CLEAN.replace("\n", "\n\n"),
    "separator line": "sep=;\n" + EUROPEAN,
    "titles": '"Deaths,\nby county"\nCode,all\nYear,2019\n\n' + CLEAN,
    "two-row header": "Area,,Counts,\n" + CLEAN,
    "units": f"{HEADER}\n,,-,(n)\n{ROWS}",
    "pasted together": CLEAN.replace("01005", f"{HEADER}\n01005"),
    "footnotes": CLEAN + "\nSource: Registry, 2019, table 3, part 1, page 4\nProvisional\n",
    "prose": CLEAN + "Figures may not add exactly\n",
    "total": CLEAN + "Total,,1262,1153.875\n",
    "total in another column": CLEAN + "99999,Total,1262,1153.875\n",
    "codes as formulas": CLEAN.replace("01001", '="01001"'),
    "gzip": gzip.compress(CLEAN.encode()),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
}


def workbook(saved, **sheets):
    book, data = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(data)
    return saved(data.getvalue(), "book.xlsx")


@pytest.mark.parametrize("id", ["code", None])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_table(saved, form, id):
    pd.testing.assert_frame_equal(read_table(saved(FORMS[form]), id=id), EXPECTED)


def test_a_clean_table_has_no_notes_and_rows_left_out_have_one_each(saved):
    assert read_table(saved(CLEAN), id="code").attrs["notes"] == []
    with pytest.warns(DataNotice):
        notes = read_table(saved(f"Deaths\n{CLEAN},,1262,\nSource: us\n"), id="CODE").attrs["notes"]
    assert "'Deaths'" in notes[0] and "rows 7" in notes[1] and "totals, in rows 6" in notes[2]


@pytest.mark.parametrize(
    "last", ["La Paz de Santa Cruz,,", "Totland,3,1", "ALL,3,1", "*Flagged,3,1", "Prince of Wales Island,*,*"]
)
def test_odd_rows_of_data_are_kept(saved, last):
    table = read_table(saved(f"area,cases,expected\nAdams,1,2\nBibb,4,2\n{last}\n"), id="area")
    assert table["area"].tolist() == ["Adams", "Bibb", last.partition(",")[0]]


def test_totals_over_sex_are_kept_and_questioned(saved):
    table = read_table(saved("id,sex,y\na,F,1\na,M,2\na,Total,3\nb,F,1\nb,M,1\nb,Total,2\n"), id="id")
    assert len(table) == 6 and "counted twice" in table.attrs["notes"][0]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("id;n\na;1.234\nb;12\n", r"'1.234' \(row 2\) is ambiguous.*decimal="),
        ("id\tn\na\t1,234\nb\t12\n", "ambiguous"),
        ("id;n\na;1,5\nb;2.5\n", "mixes two ways"),
        ("id,n,m\na,1,2\n,7,3\nc,2,1\n", "blank in rows 3"),
        ("id,n,m\na,1,2\nb,1,234,5\n", "rows 3 have more fields"),
        ('id,n,m\na,1,2\n"b,1,2\nc,3,4\n', "row 3 is never closed"),
        ('id,n,m\na,1,2\nb,"1,2\nc,3,4\nd,5",6\n', "run together"),
        ("id,n,m\n,*,Suppressed\na,1,2\n", "blank in rows 2"),
        ("ids,n\na,1\n", "Did you mean 'ids'"),
        ("id,n\n", "no rows"),
        (" \n", "empty"),
        (gzip.compress(CLEAN.encode())[:-9], "whole"),
    ],
)
def test_faults_are_named(saved, text, words):
    with pytest.raises(InputError, match=words):
        read_table(saved(text), id="id")


def test_short_rows_and_a_missing_header_are_questioned(saved):
    assert "Rows 3 " in read_table(saved("id,n,m\na,1,2\nb,3\nc,4,\n"), id="id").attrs["notes"][0]
    assert "add a row of names" in read_table(saved("a,17,2\nb,3,4\n")).attrs["notes"][0]


def test_the_decimal_mark_can_be_named_or_follows_the_kind_of_file(saved):
    path = saved("id;n\na;1.234\n")
    assert [read_table(path, decimal=mark)["n"][0] for mark in ".,"] == [1.234, 1234]
    table = read_table(saved('id,n,m\na,1.234,"1,234"\n'))
    assert table.iloc[0].tolist() == ["a", 1.234, 1234] and "thousands" in table.attrs["notes"][0]


def test_markers_stay_text_among_normalised_numbers(saved):
    cells = ["1.234,5", "Suppressed", "<5", "1-9", "*", "-", "12²", "", "NA"]
    table = read_table(saved("id;n;m\n" + "".join(f"a{n};{cell};NA\n" for n, cell in enumerate(cells))), id="id")
    assert table["n"].fillna("blank").tolist() == ["1234.5", *cells[1:-2], "blank", "blank"]


def test_namesake_columns_are_not_taken_for_each_other(saved):
    assert read_table(saved("id,n,n\na,1,2\n")).columns.tolist() == ["id", "n (column 2)", "n (column 3)"]


@pytest.mark.parametrize(
    ("names", "encoding"), [("北京市 天津市 河北省", "gbk"), ("München Köln Düsseldorf", "cp1252")]
)
def test_old_encodings_are_detected_with_a_notice(saved, names, encoding):
    path = saved("name,n\n" + "".join(f"{name},1\n" for name in names.split()), encoding=encoding)
    table = read_table(path)
    assert table["name"].tolist() == names.split() and "encoding=" in table.attrs["notes"][0]
    assert read_table(path, encoding=encoding).attrs["notes"] == []
    with pytest.raises(InputError, match="line 2"):
        read_table(path, encoding="utf-8")


@pytest.mark.parametrize(("shown", "omits"), [("True", None), ("False", True)])
def test_wonder_subtotals_and_footer(saved, shown, omits):
    text = (
        '"Notes"\t"County Code"\t"Year"\tDeaths\n\t"01001"\t"2019"\t12\n\t"01001"\t"2020"\t15\n'
        '"Total"\t"01001"\t\t27\n"Total"\t\t\t27\n"---"\n'
        f'"Show Zero Values: {shown}"\n"Show Suppressed: {shown}"\n"---"\n'
    )
    table = read_table(saved(text, "export.xls"), id="County Code")
    assert table["Deaths"].tolist() == [12, 15]
    assert table.attrs.get("omits_suppressed") == table.attrs.get("omits_zeros") == omits


def test_spreadsheets(saved):
    rows = [["Title"], [], EXPECTED.columns.tolist(), *EXPECTED.to_numpy().tolist()]
    pd.testing.assert_frame_equal(read_table(workbook(saved, About=[["x"]], Data=rows)), EXPECTED)
    path = workbook(saved, Men=rows, Women=[["code", "n"], [6037, 1.234], [6038, "#REF!"], [6039, "=1+1"]])
    with pytest.raises(InputError, match=r"'Men', 'Women'.*sheet="):
        read_table(path, id="code")
    table = read_table(path, id="code", sheet="women")
    assert table.iloc[0].tolist() == ["6037", 1.234] and "B3, B4" in table.attrs["notes"][0]


def test_parquet_and_dbf(tmp_path):
    EXPECTED.set_index("code").to_parquet(tmp_path / "t.parquet")
    pyogrio.write_dataframe(EXPECTED, tmp_path / "t.dbf")
    for name in ["t.parquet", "t.dbf"]:
        pd.testing.assert_frame_equal(read_table(tmp_path / name, id="code"), EXPECTED, check_like=True)


@pytest.mark.parametrize(("delimiter", "mark"), [(",", "."), ("\t", "."), (";", ",")])
@pytest.mark.parametrize("late", ["7", "<5", "", "1 234", "1.000"])
def test_the_path_for_long_files_agrees_with_the_careful_one(saved, monkeypatch, delimiter, mark, late):
    rows = [[f"{n:04d}", f"{n % 12:02d}", str(n), str(n / 4).replace(".", mark)] for n in range(250)]
    rows = [["id", "month", "n", "e"], *rows, ["x", "01", late, "1"], ["Total", "", "1", "1"], ["Source: us"]]
    path = saved("\n".join(map(delimiter.join, rows)))
    careful = read_table(path, id="id")
    monkeypatch.setattr(delimited, "_MANY_ROWS", 0)
    pd.testing.assert_frame_equal(read_table(path, id="id"), careful)


def test_size_limits_apply_after_decompression(saved, monkeypatch):
    with pytest.raises(InputError, match="20,000 columns"):
        read_table(saved("id" + ",x" * 20_001 + "\n1,2\n"))
    monkeypatch.setattr(files, "MOST_BYTES", 10_000)
    for path in [saved(gzip.compress(CLEAN.encode() * 1000)), workbook(saved, Data=[["id", "n"]] * 200)]:
        assert path.stat().st_size < 10_000
        with pytest.raises(InputError, match="limit"):
            read_table(path)


def test_bugs_matrices_fill_by_row_and_those_from_r_by_column(saved):
    text = """# data
    list(N = 3L, O = c(4, NA, 1.5E+1), Y = structure(.Data = c(1, 2, 3, 4, 5, 6), .Dim = c(3, 2)),
         Z = structure(1:6, dim = 3:2), num = c(1, 1, 0), adj = c(2, 1))"""
    table = read_table(saved(text, "data.txt"), id="area")
    assert table.columns.tolist() == ["area", "O", "Y_1", "Y_2", "Z_1", "Z_2"]
    assert table["area"].tolist() == ["1", "2", "3"]
    np.testing.assert_equal(table.iloc[:, 1:].to_numpy(), [[4, 1, 2, 1, 4], [np.nan, 3, 4, 2, 5], [15, 5, 6, 3, 6]])


@pytest.mark.parametrize("entry", ["O = rep(1, 3))", "O = c(1, x))", "O = c(1, 2", "O = 1:999999999999)"])
def test_a_bugs_list_is_only_data(saved, entry):
    with pytest.raises(InputError, match="Cannot read"):
        read_table(saved(f"list({entry}"))


@settings(max_examples=50)
@given(
    st.lists(st.tuples(st.integers(0, 10**8), st.integers(-(10**8), 10**8)), min_size=1, max_size=8),
    st.sampled_from([(",", ".", ","), ("\t", ".", ""), (";", ",", "."), (";", ",", "\xa0"), (";", ".", "'")]),
    st.sampled_from(["", "A title\n\n"]),
)
def test_numbers_survive_every_convention(saved, rows, convention, title):
    delimiter, mark, thousands = convention
    style, text = str.maketrans({".": mark, ",": thousands}), io.StringIO()
    cells = [[f"0{n}", f"{a:,}".translate(style), f"{b / 100:,.2f}".translate(style)] for n, (a, b) in enumerate(rows)]
    csv.writer(text, delimiter=delimiter).writerows([["id", "n", "x"], *cells])
    table = read_table(saved(title + text.getvalue()), id="id")
    assert table.to_numpy().tolist() == [[f"0{n}", a, b / 100] for n, (a, b) in enumerate(rows)]


@settings(max_examples=200)
@given(st.lists(st.sampled_from([*',,;\t\n\n"01.* é', "id", "Total", "NA", "list(", "=c(", ")"])), st.booleans())
def test_any_text_gives_a_table_or_a_message(saved, pieces, named):
    with contextlib.suppress(InputError):
        assert len(read_table(saved("id,n\n" * named + "".join(pieces)), id="id" if named else None))


def test_real_files(shared):
    folder = shared / "as_found"
    wonder = read_table(folder / "wonder_breast_cancer_by_county.txt", id="County Code")
    assert (len(wonder), (wonder["Deaths"] == "Suppressed").sum()) == (3147, 202)
    assert wonder["Population"].sum() == 2763799988 and "omits_suppressed" not in wonder.attrs
    people = read_table(folder / "ons_mid2019_population.xls", id="Code", sheet="MYE2 - Persons")
    assert len(people) == 426 and people.iloc[0, 4:].sum() == people["All ages"][0] == 66796807
    assert read_table(folder / "geobugs_scotland_data.txt")["O"].sum() == 536
    assert read_table(folder / "geobugs_yorkshire_data.txt").loc[1, ["Y_1", "Y_2"]].tolist() == [3, 160]


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        ("Ávila", "cp1252"),
        ("Doña-Ana Adams Bibb", "cp1252"),
        ("Forlì Cantù", "cp1252"),
        ("Málaga León Cádiz", "mac-roman"),
        ("Łódź Kraków Gdańsk Poznań", "cp1250"),
        ("Москва Тверь Казань", "cp1251"),
        ("北京 上海", "gbk"),
        ("北海道 青森県 岩手県", "cp932"),
    ],
)
def test_a_few_names_do_not_pass_for_a_rare_encoding(saved, names, encoding):
    rows = "".join(f"0100{number},{name},12,10.25\n" for number, name in enumerate(names.split()))
    assert read_table(saved(f"{HEADER}\n{rows}", encoding=encoding))["name"].tolist() == names.split()


@pytest.mark.parametrize("late", ["007", "1.50", "TRUE"])
def test_codes_keep_their_spelling_far_below_words(saved, late):
    # Enough rows for pandas to meet a whole chunk with no word in it.
    table = read_table(saved("id,n\n" + "a,1\n" * 300 + f"{late},2\n" * 600_000), id="id")
    assert table["id"].value_counts().to_dict() == {late: 600_000, "a": 300}


def test_only_the_errors_of_the_sheet_that_is_read_are_named(saved):
    path = workbook(saved, Sums=[["#DIV/0!", "=1+1"]], Data=[["code", "n"], ["a", 1]])
    assert read_table(path, id="code", sheet="Data").attrs["notes"] == []


def test_error_cells_in_an_old_workbook_are_named():
    table = read_table(Path(__file__).with_name("error_cell.xls"), id="code")
    np.testing.assert_equal(table["cases"].to_numpy(), [4, np.nan, 6])
    assert "read as blank: B3." in table.attrs["notes"][0]
