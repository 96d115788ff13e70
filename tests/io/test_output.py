import geopandas as gpd
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from spatialbayes.errors import InputError
from spatialbayes.io.boundaries import read_areas
from spatialbayes.io.output import atomic_path, staged_folder, write_table
from spatialbayes.io.tables import read_table


def contents(folder):
    return {path.name: path.is_file() and path.read_text() for path in folder.iterdir()}


def test_a_file_is_replaced_only_on_success(tmp_path):
    with atomic_path(tmp_path / "a.txt") as draft:
        draft.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_path(tmp_path / "a.txt") as draft:
        draft.write_text("new")
        raise KeyboardInterrupt
    assert contents(tmp_path) == {"a.txt": "old"}


def test_a_folder_appears_only_on_success_and_keeps_other_files(tmp_path):
    out = tmp_path / "study" / "out"
    with pytest.raises(RuntimeError), staged_folder(out, inputs=[]) as folder:
        (folder / "a").write_text("half")
        raise RuntimeError
    assert contents(tmp_path) == {}
    for names in ["ab", "bc"]:
        with staged_folder(out, inputs=[None]) as folder:
            for name in names:
                (folder / name).write_text(names)
    assert contents(out) == {"a": "ab", "b": "bc", "c": "bc"}


@pytest.mark.parametrize(("name", "words"), [("input", "overwrite the input"), ("taken", "Cannot write")])
def test_a_clash_leaves_everything_as_it_was(tmp_path, name, words):
    (tmp_path / "earlier").write_text("old")
    (tmp_path / "input").write_text("cases")
    (tmp_path / "taken").mkdir()
    inputs = [tmp_path / "taken" / ".." / "input"]
    with pytest.raises(InputError, match=words), staged_folder(tmp_path, inputs=inputs) as folder:
        for file in ["added", "earlier", name]:
            (folder / file).write_text("new")
    assert contents(tmp_path) == {"earlier": "old", "input": "cases", "taken": False}


def test_csv_text_stays_text(tmp_path):
    frame = pd.DataFrame({"id": ["01", "北京", "=1+1"], "@n": ["1-9", "-3", "-a"], "x": [-1.5, 0.1, 2]})
    write_table(frame, tmp_path / "a.csv")
    assert (
        tmp_path / "a.csv"
    ).read_bytes().decode() == "\ufeffid,'@n,x\r\n01,1-9,-1.5\r\n北京,-3,0.1\r\n'=1+1,'-a,2.0\r\n"
    pd.testing.assert_frame_equal(read_table(tmp_path / "a.csv", id="id"), frame)


def test_an_index_of_labels_is_written_once(tmp_path):
    frame = pd.DataFrame({"id": ["a"], "x": [1]}, index=["a"])
    for table, header in [(frame, "id,x"), (frame.set_index("id"), "id,x"), (frame[["x"]], "index,x")]:
        write_table(table, tmp_path / "a.csv")
        assert (tmp_path / "a.csv").read_text("utf-8-sig").split() == [header, "a,1"]


def test_geopackages_keep_ids_and_long_names(tmp_path):
    columns = {"fid": ["02", "北京"], "relative_risk_upper": [1.5, 0.25]}
    frame = gpd.GeoDataFrame(columns, geometry=[shapely.box(0, 0, 1, 1), shapely.box(1, 0, 2, 1)], crs=3857)
    write_table(frame, tmp_path / "risk.gpkg")
    write_table(frame, tmp_path / "risk.csv")
    pd.testing.assert_frame_equal(read_areas(tmp_path / "risk.gpkg", id="fid").reset_index(drop=True), frame)
    assert read_table(tmp_path / "risk.csv").to_dict("list") == columns
    assert gpd.list_layers(tmp_path / "risk.gpkg")["name"].tolist() == ["risk"]


@settings(max_examples=60)
@given(st.lists(st.text("01a北=+-@',;\"", min_size=1, max_size=5), min_size=1, max_size=6), st.floats(-1e300, 1e300))
def test_what_is_written_is_read_back(saved, ids, number):
    path = saved("")
    write_table(pd.DataFrame({"id": ids, "x": number}), path)
    assert read_table(path, id="id").to_dict("list") == {"id": ids, "x": [number] * len(ids)}
