import json
import zipfile

import geopandas as gpd
import pandas as pd
import pytest
import shapely

from spatialbayes.errors import DataNotice, InputError
from spatialbayes.io import files
from spatialbayes.io.boundaries import as_areas, read_areas

CODES = ["01", "02", "03"]
SPLUS = "map:2\nXscale: 10\n2 core\n1 rim\n{}END\n"


@pytest.fixture
def frame():
    shapes = [shapely.box(x, 0, x + 1, 1) for x in range(3)]
    return gpd.GeoDataFrame({"code": CODES, "name": ["北京市", "天津市", "河北省"]}, geometry=shapes, crs=4326)


def square(label, low, high):
    return "".join(f"{label} {x} {y}\n" for x, y in [(low, low), (high, low), (high, high), (low, high)])


def test_the_id_works_as_index_and_as_column(frame, tmp_path):
    before = frame.copy()
    areas = as_areas(frame, "CODE")
    assert areas.index.tolist() == areas["code"].tolist() == CODES and areas.attrs == {"id": "code", "notes": []}
    assert len(areas.groupby("code").size()) == len(areas.merge(areas[["code"]], on="code")) == 3
    assert as_areas(areas.sort_values("code", ascending=False)).index.tolist() == CODES[::-1]
    areas.to_file(tmp_path / "areas.gpkg")
    pd.testing.assert_frame_equal(frame, before)
    assert frame.attrs == {}


def test_an_index_serves_unless_it_is_row_numbers(frame):
    assert as_areas(frame.set_index("code"))["code"].tolist() == CODES
    assert as_areas(frame.set_axis(list("xyz"))).attrs["id"] == "id"
    for unnamed in [frame, frame.iloc[[2, 0, 1]]]:
        with pytest.raises(InputError, match="never by position"):
            as_areas(unnamed)


def test_parts_merge_on_request(frame):
    frame = frame.assign(code=["b", "a", "b"], people=[5, 7, 5])
    with pytest.raises(InputError, match=r"duplicates: b.*merge=True"):
        as_areas(frame, "code")
    areas = as_areas(frame, "code", merge=True)
    assert areas["people"].to_dict() == {"b": 5, "a": 7} and shapely.area(areas.geometry).tolist() == [2, 1]
    assert "name" not in areas and "parts: name" in areas.attrs["notes"][0]


def test_repairs_and_blank_ids_are_recorded(frame):
    bow_tie = shapely.Polygon([(0, 0), (2, 2), (2, 0), (0, 2)])
    frame.loc[0, "geometry"], frame.loc[1, "code"] = bow_tie, None
    with pytest.warns(DataNotice):
        areas = as_areas(frame, "code")
    assert shapely.area(areas.geometry).to_dict() == {"01": 2, "03": 1} and frame.geometry[0] is bow_tie
    assert "rows 1" in areas.attrs["notes"][0] and "polygons: 01" in areas.attrs["notes"][1]
    assert as_areas(areas).attrs == areas.attrs


@pytest.mark.parametrize("shape", [None, shapely.Polygon()])
def test_an_absent_shape_is_named(frame, shape):
    frame.loc[1, "geometry"] = shape
    with pytest.raises(InputError, match="empty for 02"):
        as_areas(frame, "code")


@pytest.mark.parametrize("name", ["a.shp", "a.gpkg", "a.geojson"])
def test_formats(frame, tmp_path, name):
    frame.to_file(tmp_path / name)
    areas = read_areas(tmp_path / name, id="Code")
    assert areas["name"].to_dict() == dict(zip(CODES, frame["name"], strict=True)) and areas["Code"].tolist() == CODES
    assert areas.crs == frame.crs and shapely.equals(areas.geometry.array, frame.geometry.array).all()


@pytest.mark.parametrize(
    ("encoding", "names"),
    [("gbk", "北京市 天津市 河北省"), ("utf-8", "北京市 Łódź Köln"), ("latin1", "München Köln Düsseldorf")],
)
def test_a_bare_shapefile_is_read_without_writing_beside_it(frame, tmp_path, encoding, names):
    frame.assign(name=names.split()).to_file(tmp_path / "a.shp", encoding=encoding)
    for suffix in ["cpg", "prj", "shx"]:
        (tmp_path / f"a.{suffix}").unlink()
    (tmp_path / "a.dbf").rename(tmp_path / "a.DBF")
    for given in [None, encoding]:
        areas = read_areas(tmp_path / "a.shp", id="name", encoding=given)
        assert areas.index.tolist() == names.split() and areas.crs is None
    assert {path.name for path in tmp_path.iterdir()} == {"a.shp", "a.DBF"}


def test_a_damaged_shapefile_is_refused(frame, tmp_path):
    frame.to_file(tmp_path / "a.shp")
    frame[:2].to_file(tmp_path / "b.shp")
    table = tmp_path / "a.dbf"
    for content, words in [(table.read_bytes()[:-50], "cut short"), ((tmp_path / "b.dbf").read_bytes(), "paired")]:
        table.write_bytes(content)
        with pytest.raises(InputError, match=words):
            read_areas(tmp_path / "a.shp", id="code")
    table.unlink()
    with pytest.raises(InputError, match=r"no \.dbf"):
        read_areas(tmp_path / "a.shp", id="code")


def test_layers_are_chosen_and_never_guessed(frame, tmp_path, monkeypatch):
    for name, rows in [("all", frame), ("some", frame[:2])]:
        rows.to_file(tmp_path / f"{name}.shp")
        rows.to_file(tmp_path / "maps.gpkg", layer=name)
    with zipfile.ZipFile(tmp_path / "maps.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for part in [*tmp_path.glob("all.*"), *tmp_path.glob("some.*")]:
            archive.write(part, f"maps/{part.name}")
            archive.writestr(f"__MACOSX/maps/._{part.name}", " " * 5000)
    for path in [tmp_path / "maps.zip", tmp_path / "maps.gpkg"]:
        assert len(read_areas(path, id="code", layer="some")) == 2
        with pytest.raises(InputError, match=r"2 layers.*layer="):
            read_areas(path, id="code")
    monkeypatch.setattr(files, "MOST_BOUNDARY_BYTES", 20_000)
    with pytest.raises(InputError, match="limit"):
        read_areas(tmp_path / "maps.zip", id="code", layer="some")


def test_geojson_in_metres_is_not_taken_for_degrees(frame, saved):
    metres = frame.set_crs(None, allow_override=True)
    metres.geometry = metres.translate(500_000, 4_000_000)
    assert read_areas(saved(metres.to_json(), "a.json"), id="code").crs is None


def test_a_misspelled_feature_is_not_lost(frame, saved):
    collection = json.loads(frame.to_json())
    collection["features"][0]["type"] = "feature."
    with pytest.raises(InputError, match="3 features, but only 2"):
        read_areas(saved(json.dumps(collection), "a.geojson"), id="code")


@pytest.mark.parametrize("name", ["a.shp", "a.gpkg", "a.geojson", "a.zip", "a.vrt"])
def test_other_contents_are_refused_whatever_the_name(saved, name):
    with pytest.raises(InputError, match=name):
        read_areas(saved("<Layers></Layers>", name), id="code")


def test_splus_maps_have_scales_holes_and_two_kinds_of_id(saved):
    rings = "NA NA NA\n".join([square("rim", 0, 3), square("core", 1, 2), square("rim", 1, 2), square("rim", 5, 6)])
    path = saved(SPLUS.format(rings), "a.map")
    assert shapely.area(read_areas(path).geometry).to_dict() == {"rim": 90, "core": 10}
    assert read_areas(path, id="id")["label"].to_dict() == {"1": "rim", "2": "core"}
    with pytest.raises(InputError, match="line 5"):
        read_areas(saved(SPLUS.format(square("stray", 0, 1)), "a.map"))


def test_real_files(shared):
    folder = shared / "as_found"
    china = read_areas(folder / "china_provinces_gbk" / "bou2_4p.shp", id="NAME", merge=True)
    assert len(china) == 33 and china.loc["北京市", "ADCODE99"] == 110000
    tracts = read_areas(folder / "ny_tracts_invalid" / "NY8_utm18.shp", id="AREAKEY")
    assert len(tracts) == 281 and tracts.is_valid.all() and "Repaired 5" in tracts.attrs["notes"][0]
    assert read_areas(folder / "geobugs_splus.map").area.tolist() == [5e6, 2e6, 1e6]


def test_a_wrongly_declared_encoding_can_be_overruled(frame, tmp_path):
    frame.to_file(tmp_path / "a.shp", encoding="gbk")
    (tmp_path / "a.cpg").write_text("UTF-8")
    with pytest.raises(InputError, match="encoding="):
        read_areas(tmp_path / "a.shp", id="name")
    assert read_areas(tmp_path / "a.shp", id="name", encoding="gbk").index[0] == "北京市"


@pytest.mark.parametrize(
    ("declared", "encoding"),
    [("", "utf-8"), ("65001", "utf-8"), ("System", "utf-8"), ("ANSI 1250", "cp1250"), ("88592", "iso8859-2")],
)
def test_every_spelling_of_a_declared_encoding(frame, tmp_path, declared, encoding):
    names = ["Łódź", "Kraków", "Śląskie"]
    frame.assign(name=names).to_file(tmp_path / "a.shp", encoding=encoding)
    (tmp_path / "a.cpg").write_text(declared)
    areas = read_areas(tmp_path / "a.shp", id="name")
    assert areas.index.tolist() == names and areas.attrs["notes"] == []
