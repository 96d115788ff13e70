"""Which polygons touch, allowing for the gaps and overlaps that digitising leaves."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray
from scipy import sparse

from spatialbayes.errors import InputError
from spatialbayes.geography.neighbours import Positions
from spatialbayes.geography.ruler import Lengths, Ruler, Shapes

# Real maps have about ten. Far more means polygons stacked on each other, whose pairs grow as the square.
_MOST_CANDIDATES_EACH = 100
_SPARE_CANDIDATES = 500_000
_MOST_PAIRS_AT_ONCE = 20_000_000


def default_tolerance(ruler: Ruler) -> float:
    """The widest gap that closes, in metres: a thousandth of a typical area's width, and at most one metre."""
    return min(ruler.width / 1000, 1.0)


def near_miss_reach(ruler: Ruler) -> float:
    """The widest gap worth a second look, in metres: a tenth of a typical area's width, and at most 100 metres."""
    return min(ruler.width / 10, 100.0)


def queen_pairs(ruler: Ruler, tolerance: float) -> tuple[Positions, Positions]:
    """Each pair of shapes that touch, overlap or come within `tolerance` metres, once."""
    ruler, originals = ruler.unrolled(tolerance)
    return _between_originals(originals, *_meeting(ruler, tolerance))


def _meeting(ruler: Ruler, tolerance: float) -> tuple[Positions, Positions]:
    first, second = _candidates(ruler, np.arange(len(ruler.shapes)), tolerance)
    first, second = first[first < second], second[first < second]
    # Most neighbours share a vertex, and hashing finds those far sooner than geometry does.
    vertices, owners = _vertex_numbers(ruler.shapes)
    close = _have_in_common(vertices, owners, first, second, len(ruler.shapes))
    close[~close] = _gaps_within(ruler, first[~close], second[~close], tolerance) <= tolerance
    return first[close], second[close]


def rook_pairs(ruler: Ruler, tolerance: float) -> tuple[Positions, Positions]:
    """The queen pairs that share a stretch of border, not only a corner."""
    ruler, originals = ruler.unrolled(tolerance)
    first, second = _meeting(ruler, tolerance)
    segments, owners = _segment_numbers(ruler.shapes)
    border = _have_in_common(segments, owners, first, second, len(ruler.shapes))
    one, other = first[~border], second[~border]
    reach = ruler.reach(tolerance)
    border[~border] = _share_a_stretch(ruler.shapes[one], ruler.shapes[other], np.maximum(reach[one], reach[other]))
    return _between_originals(originals, first[border], second[border])


def _between_originals(originals: Positions, first: Positions, second: Positions) -> tuple[Positions, Positions]:
    """Turn pairs on an unrolled map into pairs of areas, once each."""
    if originals[-1] == len(originals) - 1:
        return first, second
    pairs = np.unique(np.sort([originals[first], originals[second]], axis=0), axis=1)
    first, second = pairs[:, pairs[0] != pairs[1]]
    return first, second


def gaps_around(ruler: Ruler, sources: Positions, metres: float) -> tuple[Positions, Positions, Lengths]:
    """Each source, each other shape within `metres` of it, and the gap between them."""
    ruler, originals = ruler.unrolled(metres)
    first, second = _candidates(ruler, np.flatnonzero(np.isin(originals, sources)), metres)
    distinct = originals[first] != originals[second]
    first, second = first[distinct], second[distinct]
    gaps = _gaps_within(ruler, first, second, metres)
    found = pd.DataFrame({"first": originals[first], "second": originals[second], "gap": gaps})[gaps <= metres]
    # A pair may be found both ways round the globe.
    found = found.groupby(["first", "second"], sort=False, as_index=False).min()
    return found["first"].to_numpy(), found["second"].to_numpy(), found["gap"].to_numpy()


def _candidates(ruler: Ruler, sources: Positions, metres: float) -> tuple[Positions, Positions]:
    """Pairs whose bounding boxes come within `metres`."""
    room = _SPARE_CANDIDATES + _MOST_CANDIDATES_EACH * len(ruler.shapes)
    found = [np.empty((2, 0), dtype=np.intp)]
    for pairs in _query_in_batches(ruler, sources, metres):
        room -= pairs.shape[1]
        if room < 0:
            raise InputError(
                f"The average area lies over or beside more than {_MOST_CANDIDATES_EACH} others, which is the limit. "
                "Keep one polygon for each area (not one for each year or stratum), or use a smaller tolerance."
            )
        found.append(pairs)
    first, second = np.hstack(found)
    return first, second


def _query_in_batches(ruler: Ruler, sources: Positions, metres: float) -> Iterator[NDArray[np.intp]]:
    boxes = ruler.bounds + ruler.reach(metres)[:, None] * [-1, -1, 1, 1]
    size = max(1, _MOST_PAIRS_AT_ONCE // len(ruler.shapes))
    for start in range(0, len(sources), size):
        batch = sources[start : start + size]
        asked, found = ruler.tree.query(shapely.box(*boxes[batch].T))
        yield np.array([batch[asked], found])


def _gaps_within(ruler: Ruler, first: Positions, second: Positions, metres: float) -> Lengths:
    """Each pair's gap, or infinity where a quick test shows that it is over `metres`."""
    gaps = np.full(len(first), np.inf)
    one, other = ruler.prepared[first], ruler.shapes[second]
    close = np.flatnonzero(shapely.dwithin(one, other, ruler.reach(metres)[first]))
    gaps[close] = 0
    apart = close[~shapely.intersects(one[close], other[close])]
    gaps[apart] = ruler.gaps(first[apart], second[apart])
    return gaps


def _vertex_numbers(shapes: Shapes) -> tuple[Positions, Positions]:
    """Number the vertices, equal points alike, and say which shape each belongs to."""
    points, owners = shapely.get_coordinates(shapes, return_index=True)
    return pd.factorize(points.view(np.complex128).ravel())[0], owners


def _segment_numbers(shapes: Shapes) -> tuple[Positions, Positions]:
    """Number the segments, whichever way they run, and say which shape each belongs to."""
    parts, shape_of_part = shapely.get_parts(shapes, return_index=True)
    rings, part_of_ring = shapely.get_rings(parts, return_index=True)
    vertices, ring = _vertex_numbers(rings)
    real = (ring[:-1] == ring[1:]) & (vertices[:-1] != vertices[1:])
    start, end = vertices[:-1][real], vertices[1:][real]
    keys = np.minimum(start, end) * len(vertices) + np.maximum(start, end)
    return pd.factorize(keys)[0], shape_of_part[part_of_ring[ring[:-1][real]]]


def _have_in_common(
    items: Positions, owners: Positions, first: Positions, second: Positions, count: int
) -> NDArray[np.bool_]:
    """Whether the two shapes of each pair own an item with the same number."""
    holdings = sparse.csr_array((np.ones(len(items), dtype=bool), (owners, items)), shape=(count, len(items) + 1))
    sharing = (holdings @ holdings.T).tocoo()
    return pd.Index(first * count + second).isin(sharing.row.astype(np.int64) * count + sharing.col)


def _share_a_stretch(one: Shapes, other: Shapes, reach: Lengths) -> NDArray[np.bool_]:
    """Whether two shapes meet along more than the few tolerances that a badly drawn corner can span."""
    stretch = shapely.length(shapely.intersection(one, other)) > 6 * reach
    rest = ~stretch
    # Outlines are snapped, not polygons, because snapping can make a polygon invalid.
    outline, facing = (
        _outline_near(one[rest], other[rest], reach[rest]),
        _outline_near(other[rest], one[rest], reach[rest]),
    )
    outline = shapely.snap(outline, facing, reach[rest])
    facing = shapely.snap(facing, outline, reach[rest])
    stretch[rest] = shapely.length(shapely.intersection(outline, facing)) > 2 * reach[rest]
    return stretch


def _outline_near(shapes: Shapes, others: Shapes, reach: Lengths) -> Shapes:
    """The part of each outline inside the other shape's box, since snapping compares every vertex with every other."""
    boxes = shapely.bounds(others) + 10 * reach[:, None] * [-1, -1, 1, 1]
    outlines, long = shapely.boundary(shapes), (shapely.get_num_coordinates(shapes) > 100) & (reach > 0)
    outlines[long] = shapely.intersection(outlines[long], shapely.box(*boxes[long].T))
    return outlines
