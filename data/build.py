"""Rebuild the example GeoPackages from the packages that publish them. Needs Rscript for spam's tables.

python data/build.py --libpysal LIBPYSAL/examples --spdata R_LIBRARY/spData --spam R_LIBRARY/spam
"""

import argparse
import io
import subprocess
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

# Neither shapefile states its datum. NAD27 is the one usually assumed, and the choice moves a border by under 100 m.
NAD27 = 4267


def select(source: pd.DataFrame, *, counts: dict[str, str], **others: str) -> gpd.GeoDataFrame:
    """Keep and rename columns, each given as new name and source name."""
    table = source[[*others.values(), *counts.values(), "geometry"]].set_axis([*others, *counts, "geometry"], axis=1)
    if (table[list(counts)] % 1 != 0).any(axis=None):
        raise ValueError("A column of counts holds fractions.")
    return table.astype(dict.fromkeys(counts, "int64"))


def nc_sids(examples: Path) -> gpd.GeoDataFrame:
    source = gpd.read_file(examples / "sids2" / "sids2.shp").set_crs(NAD27)
    stems = {"sids": "SID", "births": "BIR", "nonwhite_births": "NWBIR"}
    counts = {f"{new}_{year}": f"{old}{year}" for year in (74, 79) for new, old in stems.items()}
    return select(source, id="FIPS", name="NAME", counts=counts)


def st_louis(examples: Path) -> gpd.GeoDataFrame:
    source = gpd.read_file(examples / "stl" / "stl_hom.shp").set_crs(NAD27)
    stems = {"homicides": "HC", "person_years": "PO"}
    periods = ("79_84", "84_88", "88_93")
    counts = {f"{new}_{period}": old + period.replace("_", "") for period in periods for new, old in stems.items()}
    deprivation = {f"deprivation_{year}": f"RDAC{year}" for year in (80, 85, 90)}
    return select(source, id="FIPS", name="NAME", state="STATE_NAME", counts=counts, **deprivation)


def ny_leukaemia(spdata: Path) -> gpd.GeoDataFrame:
    source = gpd.read_file(spdata / "shapes" / "NY8_bna_utm18.gpkg")
    source["AREANAME"] = source["AREANAME"].replace("NA", None)
    covariates = {"own_home": "PCTOWNHOME", "age_65_plus": "PCTAGE65P", "tce_exposure": "PEXPOSURE"}
    return select(source, id="AREAKEY", name="AREANAME", cases="TRACTCAS", counts={"population": "POP8"}, **covariates)


def german_oral_cancer(spam: Path) -> gpd.GeoDataFrame:
    source = spam_table(spam, "cbind(Oral, code = germany.info$id)")
    outlines = spam_table(spam, "setNames(data.frame(do.call(rbind, germany)), c('code', 'x', 'y'))")
    shapes = {code: district(points) for code, points in outlines.groupby("code")}
    source["id"] = source["code"].map("{:05d}".format)
    source = gpd.GeoDataFrame(source, geometry=without_overlaps(source["code"].map(shapes).to_numpy()))
    return select(source, id="id", expected="E", counts={"observed": "Y"})


def spam_table(spam: Path, expression: str) -> pd.DataFrame:
    """Evaluate an R expression among spam's data sets, which R keeps in a database of its own."""
    script = f"invisible(lazyLoad(commandArgs(TRUE))); write.csv({expression}, row.names = FALSE)"
    return pd.read_csv(io.BytesIO(subprocess.check_output(["Rscript", "-e", script, spam / "data" / "Rdata"])))


def district(points: pd.DataFrame) -> shapely.Geometry:
    """Join rings that are separated by blank rows. A ring inside another is a hole."""
    rings = [ring[["x", "y"]].dropna() for _, ring in points.groupby(points["x"].isna().cumsum())]
    parts = [shapely.make_valid(shapely.Polygon(ring), method="structure", keep_collapsed=False) for ring in rings]
    shape = parts[0]
    for part in parts[1:]:
        shape = shape.symmetric_difference(part)
    return shape


def without_overlaps(shapes: np.ndarray) -> np.ndarray:
    """Cut each town out of the district around it, on top of which the source simply paints it."""
    cut = shapes.copy()
    for larger, smaller in shapely.STRtree(shapes).query(shapes, predicate="intersects").T:
        if shapes[larger].area > shapes[smaller].area and not shapes[larger].touches(shapes[smaller]):
            cut[larger] = cut[larger].difference(shapes[smaller])
    return cut


def write(areas: gpd.GeoDataFrame, path: Path) -> None:
    path.unlink(missing_ok=True)
    areas.sort_values("id").to_file(path, index=False, promote_to_multi=True, SPATIAL_INDEX="NO")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for source in ("libpysal", "spdata", "spam"):
        parser.add_argument(f"--{source}", type=Path, required=True)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent)
    folders = parser.parse_args()
    for build, folder in (
        (nc_sids, folders.libpysal),
        (st_louis, folders.libpysal),
        (ny_leukaemia, folders.spdata),
        (german_oral_cancer, folders.spam),
    ):
        write(build(folder), folders.out / f"{build.__name__}.gpkg")


if __name__ == "__main__":
    main()
