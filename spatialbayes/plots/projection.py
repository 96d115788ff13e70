"""Longitude and latitude to a plane on which areas keep their relative size."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from spatialbayes.errors import InputError

if TYPE_CHECKING:
    from geopandas import GeoSeries


def project(geometry: GeoSeries) -> GeoSeries:
    """The geometry as the maps draw it. Use the result's ``crs`` to add layers of your own to a map.

    Longitude and latitude get an equal-area projection about their own middle: Lambert's azimuthal, or Equal Earth
    when they reach more than halfway round the globe. Anything else, with a CRS or without, is left as it is.

    >>> import geopandas, shapely
    >>> fiji = geopandas.GeoSeries([shapely.box(179, -17, 180, -16), shapely.box(-180, -17, -179, -16)], crs=4326)
    >>> (project(fiji).total_bounds / 1000).round().tolist()
    [-107.0, -56.0, 107.0, 55.0]
    """
    import shapely

    if geometry.crs is None or not geometry.crs.is_geographic:
        return geometry
    west, south, east, north = geometry.total_bounds
    if max(-south, north) > 90.001 or max(-west, east) > 360.001:
        raise InputError(
            f"The map's CRS, {geometry.crs.name}, is in degrees, but x runs from {west:g} to {east:g} and y from "
            f"{south:g} to {north:g}. Give the true CRS with set_crs(..., allow_override=True)."
        )
    start, span = _shortest_arc(shapely.get_coordinates(geometry.array)[:, 0])
    if span > 180:
        return geometry.to_crs(f"+proj=eqearth +lon_0={(west + east) / 2} +datum=WGS84")
    middle = (start + span / 2 + 180) % 360 - 180
    return geometry.to_crs(f"+proj=laea +lon_0={middle} +lat_0={(south + north) / 2} +datum=WGS84")


def _shortest_arc(longitudes: NDArray[np.float64]) -> tuple[float, float]:
    """The western end and the length of the shortest arc that holds every longitude."""
    around = np.unique(longitudes % 360)
    gaps = np.diff(around, prepend=around[-1] - 360)
    return float(around[gaps.argmax()]), float(360 - gaps.max())
