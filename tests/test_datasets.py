import runpy
import shutil

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from spatialbayes import datasets
from spatialbayes.errors import InputError

SIDS_COLUMNS = [f"{stem}_{year}" for stem in ("sids", "births", "nonwhite_births") for year in (74, 79)]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "rows", "digits", "totals"),
    [
        ("nc_sids", 100, 5, {"sids_74": 667, "sids_79": 836, "births_74": 329_962}),
        ("st_louis", 78, 5, {"homicides_79_84": 2668, "homicides_84_88": 1864, "homicides_88_93": 2650}),
        ("ny_leukaemia", 281, 11, {"cases": 592, "population": 1_057_673}),
        ("german_oral_cancer", 544, 5, {"observed": 15_466, "expected": 15_466}),
    ],
)
def test_each_set_loads_without_notices_and_has_its_totals(name, rows, digits, totals):
    areas = getattr(datasets, name)()
    assert len(areas) == rows
    assert areas.index.tolist() == areas["id"].tolist()
    assert areas["id"].str.fullmatch(rf"\d{{{digits}}}").all()
    assert areas[list(totals)].sum().to_dict() == pytest.approx(totals)
    assert shapely.area(areas.geometry.array).sum() == pytest.approx(areas.union_all().area)


@pytest.mark.parametrize(
    ("name", "place", "id"), [("nc_sids", (-80.84, 35.23), "37119"), ("st_louis", (-90.23, 38.63), "29510")]
)
def test_charlotte_and_st_louis_lie_in_their_counties(name, place, id):
    areas = getattr(datasets, name)()
    assert areas.index[areas.contains(shapely.Point(place))].tolist() == [id]


@pytest.mark.parametrize(
    ("name", "folder", "columns"),
    [
        ("nc_sids", "nc_sids", {column: column for column in SIDS_COLUMNS}),
        ("st_louis", "us_counties", {}),
        ("ny_leukaemia", "ny_leukemia", {"cases": "cases", "population": "population", "tce_exposure": "exposure"}),
        ("german_oral_cancer", "germany", {"observed": "oral_observed", "expected": "oral_expected"}),
    ],
)
def test_counts_and_polygons_match_an_independent_copy(name, folder, columns, shared):
    areas = getattr(datasets, name)()
    table = pd.read_csv(shared / folder / "data.csv", dtype={"id": str}).set_index("id").loc[areas.index]
    # spData rounds New York's shared cases.
    np.testing.assert_allclose(areas[list(columns)], table[list(columns.values())], atol=0.015)
    shapes = gpd.read_file(shared / folder / "areas.gpkg").set_index("id").geometry.loc[areas.index]
    assert shapely.contains(shapes.make_valid().array, areas.representative_point().array).all()


def test_an_installed_package_finds_the_data_inside_itself(tmp_path):
    (tmp_path / "spatialbayes" / "data").mkdir(parents=True)
    installed = runpy.run_path(shutil.copy(datasets.__file__, tmp_path / "spatialbayes"))
    assert installed["path"]("nc_sids") == tmp_path.resolve() / "spatialbayes" / "data" / "nc_sids.gpkg"


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(InputError, match="'nc_sids'"):
        datasets.path("sids")
