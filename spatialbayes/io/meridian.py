"""Polygons that step over the 180th meridian, which a flat map would draw the long way round the world."""

import numpy as np
import shapely
from numpy.typing import NDArray


def cut_at_meridian(shapes: NDArray[np.object_]) -> dict[int, shapely.Geometry]:
    """Give the position of each shape, in degrees, that has such a part, and the shape with that part cut in two."""
    bounds = shapely.bounds(shapes)
    cut = {}
    for position in np.flatnonzero((bounds[:, 0] < -90) & (bounds[:, 2] > 90)).tolist():
        parts = shapely.get_parts(shapes[position])
        if any(map(_steps_over, parts)):
            pieces = [_halves(part) if _steps_over(part) else _valid(part) for part in parts]
            cut[position] = shapely.union_all(pieces)
    return cut


def _steps_over(part: shapely.Geometry) -> bool:
    """A band or cap that really circles the globe has corners near Greenwich too, or only on the meridian itself."""
    longitudes = shapely.get_coordinates(part)[:, 0]
    is_far = shapely.get_dimensions(part) == 2 and (np.abs(longitudes) > 90).all() and (np.abs(longitudes) < 180).any()
    return bool(is_far and longitudes.min() < 0 < longitudes.max())


def _halves(part: shapely.Geometry) -> shapely.Geometry:
    whole = _valid(shapely.transform(part, lambda points: points + (points[:, :1] < 0) * [360, 0]))
    west, east = (_valid(shapely.clip_by_rect(whole, start, -91, start + 180, 91)) for start in (0, 180))
    return shapely.union(west, shapely.transform(east, lambda points: points - [360, 0]))


def _valid(shape: shapely.Geometry) -> shapely.Geometry:
    return shapely.make_valid(shape, method="structure", keep_collapsed=False)
