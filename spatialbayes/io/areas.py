"""Checking a frame of areas: one text id and one valid shape for each."""

from __future__ import annotations

from typing import TYPE_CHECKING, NoReturn

import numpy as np
import pandas as pd

from spatialbayes.errors import InputError, listing, notify
from spatialbayes.io.columns import find_column
from spatialbayes.io.ids import id_texts
from spatialbayes.io.wording import counted

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


def as_areas(frame: GeoDataFrame, id: str | None = None, *, merge: bool = False) -> GeoDataFrame:
    """Check any GeoDataFrame of areas, and return a copy with text ids in its index and in a column.

    The index is unnamed, so that grouping and merging by the column work; ``attrs["id"]`` names the column. Without
    `id`, the ids come from that column, or else from an index that is named or holds text. Invalid polygons are
    repaired, and polygons with no id are left out. Each such change is a notice, kept in ``attrs["notes"]``.
    ``merge=True`` joins the polygons that share an id.

    >>> import geopandas, shapely
    >>> frame = geopandas.GeoDataFrame({"code": [7.0]}, geometry=[shapely.box(0, 0, 1, 1)])
    >>> as_areas(frame, "code").index.tolist()
    ['7']
    """
    from geopandas import GeoDataFrame

    if not isinstance(frame, GeoDataFrame) or frame.active_geometry_name not in frame.columns:
        raise InputError(
            f"The areas must be a GeoDataFrame with a geometry column, not this {type(frame).__name__}. "
            "Read a boundary file with read_areas(path, id=...)."
        )
    if len(frame) == 0:
        raise InputError("The map has no areas. Check the file, and any filter applied to it.")
    column, ids = _find_ids(frame, id)
    areas = frame.copy(deep=False)
    areas[column] = ids.array
    areas.index = ids
    notes: list[str] = []
    areas = _drop_unnamed(areas, column, frame.index, notes)
    _cut_at_meridian(areas, notes)
    _repair(areas, notes)
    if not areas.index.is_unique:
        areas = _merge_parts(areas, column, notes) if merge else _refuse_repeats(areas, column)
    _require_shapes(areas)
    areas.attrs = {**frame.attrs, "id": column, "notes": [*frame.attrs.get("notes", []), *notes]}
    for note in notes:
        notify(note)
    return areas


def _find_ids(frame: GeoDataFrame, id: str | None) -> tuple[str, pd.Index]:
    index = frame.index
    if id is None and frame.attrs.get("id") in frame.columns:
        id = frame.attrs["id"]
    if id is not None and id in index.names and id not in frame.columns:
        return id, id_texts(index.get_level_values(id))
    if id is not None:
        column = find_column(frame, id)
        return column, id_texts(frame[column])
    # Unnamed integers are row numbers, even after sorting or filtering has made them look like codes.
    if index.nlevels > 1 or (index.name is None and index.inferred_type not in ("string", "categorical")):
        raise InputError(
            "Areas are matched by id, never by position, and this map does not say which column holds its ids. "
            f"Name one with id=, or make it the index. The columns are {listing(map(repr, frame.columns), 30)}."
        )
    ids = id_texts(index)
    column = "id" if index.name is None else str(index.name)
    while column in frame.columns and not id_texts(frame[column]).equals(ids):
        column += "_"
    return column, ids


def _drop_unnamed(areas: GeoDataFrame, column: str, rows: pd.Index, notes: list[str]) -> GeoDataFrame:
    blank = areas.index == ""
    if not blank.any():
        return areas
    if blank.mean() > 0.5:
        raise InputError(
            f"Column {column!r} cannot be the id: it is blank in most rows ({listing(rows[blank])}). "
            "Name another column with id=."
        )
    notes.append(
        f"Left out {blank.sum():,} of the map's polygons, whose {column!r} is blank: rows {listing(rows[blank])}. "
        "Give them ids if they are areas of the study."
    )
    return areas[~blank]


def _cut_at_meridian(areas: GeoDataFrame, notes: list[str]) -> None:
    from spatialbayes.io.meridian import cut_at_meridian

    # GeoJSON is labelled as degrees whatever it holds.
    if areas.crs is None or not areas.crs.is_geographic or np.abs(areas.total_bounds).max() > 180.001:
        return
    shapes = areas.geometry.to_numpy().copy()
    if cut := cut_at_meridian(shapes):
        shapes[list(cut)] = list(cut.values())
        _set_shapes(areas, shapes)
        notes.append(f"Cut {counted(len(cut), 'polygon')} at the 180th meridian: {listing(areas.index[list(cut)])}.")


def _repair(areas: GeoDataFrame, notes: list[str]) -> None:
    import shapely

    shapes = areas.geometry.to_numpy()
    invalid = ~shapely.is_valid(shapes) & ~shapely.is_missing(shapes)
    if not invalid.any():
        return
    shapes = shapes.copy()
    # The default method can return stray lines, and turns the overlap of two parts into a hole.
    shapes[invalid] = shapely.make_valid(shapes[invalid], method="structure", keep_collapsed=False)
    _set_shapes(areas, shapes)
    notes.append(
        f"Repaired {invalid.sum():,} of the map's polygons: {listing(areas.index[invalid].unique())}. "
        "An invalid outline, such as one that crosses itself, has no reliable border."
    )


def _set_shapes(areas: GeoDataFrame, shapes: np.ndarray) -> None:
    from geopandas import GeoSeries

    areas[areas.active_geometry_name] = GeoSeries(shapes, crs=areas.crs).array


def _refuse_repeats(areas: GeoDataFrame, column: str) -> NoReturn:
    repeated = areas.index[areas.index.duplicated()].unique()
    raise InputError(
        f"Each area needs its own id, but {column!r} has duplicates: {listing(repeated)}. If these polygons are parts "
        "of one area, such as its islands, merge them with read_areas(..., merge=True), or --merge on the command "
        "line. Otherwise name a column that tells them apart."
    )


def _merge_parts(areas: GeoDataFrame, column: str, notes: list[str]) -> GeoDataFrame:
    import shapely

    groups = pd.DataFrame(areas.drop(columns=areas.active_geometry_name)).groupby(level=0, sort=False)
    # Nothing says whether a number belongs to the part or is repeated from the whole, so none is added up.
    varying = [name for name, most in groups.nunique(dropna=False).max().items() if most > 1]
    merged = areas[~areas.index.duplicated()].drop(columns=varying)
    parts, rows = areas.geometry.to_numpy(), groups.indices
    shapes = [parts[rows[id][0]] if len(rows[id]) == 1 else shapely.union_all(parts[rows[id]]) for id in merged.index]
    _set_shapes(merged, np.array(shapes, dtype=object))
    lost = f" Left out the columns that differ between an area's parts: {listing(varying)}." if varying else ""
    notes.append(
        f"Merged {len(areas):,} polygons into {counted(len(merged), 'area')} by {column!r}. "
        f"A value that an area's parts share is kept once, not added up.{lost}"
    )
    return merged


def _require_shapes(areas: GeoDataFrame) -> None:
    import shapely

    shapes = areas.geometry.to_numpy()
    absent = shapely.is_missing(shapes) | shapely.is_empty(shapes)
    if absent.any():
        raise InputError(
            f"Every area needs a shape, but the geometry is missing or empty for {listing(areas.index[absent])}. "
            "Supply their boundaries, or remove them from the map."
        )
