"""Boundary files to a frame of areas."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from spatialbayes.errors import InputError, notify
from spatialbayes.io import files
from spatialbayes.io.areas import as_areas
from spatialbayes.io.columns import find_column, name_key
from spatialbayes.io.files import PathLike
from spatialbayes.io.layers import SHAPEFILE_PARTS, read_geojson, read_layer
from spatialbayes.io.splus import is_splus, read_splus

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

__all__ = ["as_areas", "read_areas"]

_TEXT_SUFFIXES = (".geojson", ".json", ".map", ".txt", ".gz", "")


def read_areas(
    path: PathLike,
    *,
    id: str | None = None,
    layer: str | None = None,
    encoding: str | None = None,
    merge: bool = False,
) -> GeoDataFrame:
    """Read areas from a shapefile or GeoPackage (zipped or not), GeoJSON, or a GeoBUGS map in Splus format.

    The ids are text, in the index and in a column. Invalid polygons are repaired and polygons with no id are left out,
    each with a notice that is also kept in ``attrs["notes"]``. Nothing is written beside the file.

    Parameters
    ----------
    id
        The column of area ids, in any case; the result spells it as given here. For a GeoBUGS map, ``"id"`` takes
        the areas' numbers, and any other name, or none, takes their labels.
    layer
        Needed when a GeoPackage or an archive holds several layers of shapes.
    encoding
        That of the text in a shapefile or GeoJSON. Unless given, it is what the file declares, or else detected.
    merge
        Join polygons that share an id, such as an area's islands.

    Examples
    --------
    >>> areas = read_areas("districts.shp", id="code")  # doctest: +SKIP
    >>> provinces = read_areas("china.zip", id="NAME", merge=True)  # doctest: +SKIP
    """
    file = files.local_file(path)
    notes: list[str] = []
    if file.suffix.lower() in (*SHAPEFILE_PARTS, ".gpkg", ".zip"):
        frame = read_layer(file, layer, id, encoding, notes)
    else:
        frame = _read_text_map(file, id, encoding, notes)
    if id is not None and len(frame):
        frame = frame.rename(columns={find_column(frame, id): id})
    for name in frame.select_dtypes("str"):
        frame[name] = frame[name].str.normalize("NFC").str.strip()
    frame = _check_coordinates(frame, file, notes)
    for note in notes:
        notify(note)
    frame.attrs["notes"] = notes
    return as_areas(frame, id, merge=merge)


def _read_text_map(file: Path, id: str | None, encoding: str | None, notes: list[str]) -> GeoDataFrame:
    is_text = file.suffix.lower() in _TEXT_SUFFIXES
    text = files.as_text(files.read_bytes(file), file, encoding, notes) if is_text else ""
    if text.lstrip().startswith("{"):
        return read_geojson(text, file)
    if not is_splus(text):
        raise InputError(
            f"{file.name} is not a shapefile, GeoPackage, GeoJSON or GeoBUGS Splus map. Convert it to one of those, "
            "or read it with geopandas and pass the frame."
        )
    frame = read_splus(text, file)
    frame.attrs["id"] = "label"
    return frame if id is None or name_key(id) == "id" else frame.rename(columns={"label": id})


def _check_coordinates(frame: GeoDataFrame, file: Path, notes: list[str]) -> GeoDataFrame:
    """GeoJSON is taken to be in degrees by definition, though many files hold metres."""
    if getattr(frame, "crs", None) is None or not frame.crs.is_geographic or frame.empty:
        return frame
    west, south, east, north = frame.total_bounds
    if max(-south, north) > 90.5 or max(-west, east) > 360.5:
        notes.append(
            f"The coordinates in {file.name} are too large to be the degrees that it declares, so they are taken as "
            "planar, in unknown units. Give their projection with set_crs if distances matter."
        )
        return frame.set_crs(None, allow_override=True)
    return frame
