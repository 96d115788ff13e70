"""The neighbour graph, drawn over its map."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from spatialbayes.errors import InputError, listing
from spatialbayes.plots.polygons import fill, require_polygons
from spatialbayes.plots.projection import project
from spatialbayes.plots.sheet import Sheet

if TYPE_CHECKING:
    from geopandas import GeoDataFrame, GeoSeries
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from pandas import Index

# Okabe and Ito's blue, orange and vermilion, which colour-blind readers can tell apart.
_LINK, _NEAR_MISS, _ISLAND = "#0072b2", "#e69f00", "#d55e00"
_LAND = "#f5f3ee"


def draw_graph(
    areas: GeoDataFrame,
    links: Iterable[Sequence[Hashable]],
    *,
    marked: Iterable[Hashable] = (),
    near_misses: Iterable[Sequence[Hashable]] = (),
    ax: Axes | None = None,
) -> Axes:
    """Draw a line between each pair of neighbours, with a legend that counts them.

    ``areas`` is indexed by id. ``links`` are pairs of ids, in either direction or both. ``near_misses`` are pairs
    that almost touch, and ``marked`` are the ids of islands, which are ringed.

    >>> import geopandas, shapely
    >>> squares = [shapely.box(x, 0, x + 1, 1) for x in (0, 1, 3)]
    >>> areas = geopandas.GeoDataFrame(geometry=squares, index=["a", "b", "c"])
    >>> ax = draw_graph(areas, [("a", "b")], marked=["c"])
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['Links (1)', 'Islands (1)']
    """
    linked, missed = _pairs(areas.index, links), _pairs(areas.index, near_misses)
    islands = np.unique(_positions(areas.index, marked))
    require_polygons(areas.geometry)
    geometry = project(areas.geometry)
    sheet = Sheet(geometry, ax)
    fill(sheet, geometry, np.full(len(geometry), _LAND))
    nodes = _nodes(geometry)
    width = float(np.clip(8 / np.sqrt(len(nodes)) ** 0.85, 0.1, 0.8))
    keys = [_lines(sheet.ax, nodes[linked], "Links", width, color=_LINK)]
    sheet.ax.plot(*nodes.T, linestyle="none", marker="o", markersize=3 * width, markeredgewidth=0, color=_LINK)
    if len(missed):
        keys.append(_lines(sheet.ax, nodes[missed], "Near misses", 1.5, color=_NEAR_MISS, linestyle=(0, (2, 1))))
    if len(islands):
        ring: dict[str, Any] = {"marker": "o", "markersize": 7, "markerfacecolor": "none", "markeredgewidth": 1.2}
        label = f"Islands ({len(islands):,})"
        keys += sheet.ax.plot(*nodes[islands].T, linestyle="none", color=_ISLAND, label=label, clip_on=False, **ring)
    return sheet.finish(keys)


def _positions(index: Index, ids: Iterable[Hashable]) -> NDArray[np.intp]:
    if not index.is_unique:
        raise InputError(
            f"Each area needs its own id, but these repeat: {listing(index[index.duplicated()].unique())}."
        )
    ids = list(ids)
    positions = index.get_indexer(ids)
    if (positions < 0).any():
        unknown = dict.fromkeys(repr(ids[place]) for place in np.flatnonzero(positions < 0))
        raise InputError(f"These ids are not on the map: {listing(unknown)}. Index the areas by the graph's ids.")
    return positions


def _pairs(index: Index, pairs: Iterable[Sequence[Hashable]]) -> NDArray[np.intp]:
    """The positions of each pair's two areas, once for both directions."""
    ends = _positions(index, (end for first, second in pairs for end in (first, second)))
    return np.unique(np.sort(ends.reshape(-1, 2)), axis=0)


def _nodes(geometry: GeoSeries) -> NDArray[np.float64]:
    """A point inside each area, which a centroid need not be. NaN for an area with no shape."""
    import shapely

    return shapely.bounds(shapely.point_on_surface(geometry.array))[:, :2]


def _lines(ax: Axes, segments: NDArray[np.float64], name: str, width: float, **style: Any) -> Artist:
    """Draw the segments, and return a legend key that stays visible however fine they are."""
    from matplotlib.collections import LineCollection
    from matplotlib.lines import Line2D

    # Pen lifts between segments let a thousand share one path, which is far quicker than a path each.
    strokes = np.concatenate([segments, np.full((len(segments), 1, 2), np.nan)], axis=1).reshape(-1, 2)
    paths = [strokes[start : start + 3000] for start in range(0, len(strokes), 3000)]
    ax.add_collection(LineCollection(paths, linewidth=width, zorder=2, **style), autolim=False)
    return Line2D([], [], label=f"{name} ({len(segments):,})", linewidth=max(width, 0.8), **style)
