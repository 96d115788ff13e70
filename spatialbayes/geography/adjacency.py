"""Building the neighbour graph of a map."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import shapely

from spatialbayes.errors import InputError, listing, notify, require_choice
from spatialbayes.geography.contiguity import default_tolerance, gaps_around, near_miss_reach, queen_pairs, rook_pairs
from spatialbayes.geography.edits import Links, edited
from spatialbayes.geography.neighbours import Neighbours
from spatialbayes.geography.proximity import nearest_pairs, pairs_within
from spatialbayes.geography.ruler import Ruler
from spatialbayes.io.areas import as_areas

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from libpysal.graph import Graph

MOST_AREAS = 2_000_000
_OPTION_OF_RULE = {"queen": "tolerance", "rook": "tolerance", "knn": "k", "distance": "distance"}


def adjacency(
    areas: GeoDataFrame,
    *,
    id: str | None = None,
    rule: str = "queen",
    tolerance: float | None = None,
    k: int | None = None,
    distance: float | None = None,
    add: Links = (),
    remove: Links = (),
    join_islands: bool = False,
) -> Graph:
    """Find each area's neighbours, as a symmetric libpysal `Graph` with text ids, in the map's row order.

    Parameters
    ----------
    areas, id
        The map, and its id column unless the ids are in its index.
    rule
        ``"queen"`` links areas that meet anywhere, and ``"rook"`` those that share a stretch of border. ``"knn"`` links
        two areas if either is among the other's `k` nearest, and ``"distance"`` if they are at most `distance` metres
        apart. The last two measure between centroids.
    tolerance
        The widest gap, in metres, that still counts as meeting. The default is a thousandth of a typical area's
        width, and at most one metre. Overlapping areas always meet.
    add, remove
        Pairs of ids to link and to unlink.
    join_islands
        Link each area that is left with no neighbour to the nearest one, border to border.

    Examples
    --------
    >>> import geopandas, shapely
    >>> cells = [shapely.box(x, 0, x + 1000, 1000) for x in (0, 1000.001, 2500)]
    >>> areas = geopandas.GeoDataFrame({"code": ["a", "b", "c"]}, geometry=cells, crs=27700)
    >>> adjacency(areas, id="code").neighbors
    {'a': ('b',), 'b': ('a',), 'c': ()}
    """
    areas = as_areas(areas, id)
    size = _size_for(rule, {"tolerance": tolerance, "k": k, "distance": distance})
    return find_neighbours(areas, rule, size, add, remove, join_islands).to_graph(areas.index)


def find_neighbours(
    areas: GeoDataFrame,
    rule: str = "queen",
    size: float | None = None,
    add: Links = (),
    remove: Links = (),
    join_islands: bool = False,
) -> Neighbours:
    """Do the work of `adjacency` on a frame from `as_areas`, without libpysal. `size` is the rule's one option."""
    if len(areas) > MOST_AREAS:
        raise InputError(f"The map has {len(areas):,} areas, and the limit is {MOST_AREAS:,}. Split it into regions.")
    # In the order of the ids, ties between equally near areas fall the same way however the rows were sorted.
    areas = areas.sort_index()
    ruler = Ruler.of(areas)
    if rule == "knn":
        pairs = nearest_pairs(ruler, size)
    elif rule == "distance":
        pairs = pairs_within(ruler, ruler.require_length("distance", size))
    else:
        _require_polygons(ruler, areas.index)
        tolerance = default_tolerance(ruler) if size is None else ruler.require_length("tolerance", size)
        pairs = (queen_pairs if rule == "queen" else rook_pairs)(ruler, tolerance)
    neighbours = Neighbours.from_links(areas.index, *pairs)
    if rule == "queen" and size is None and not join_islands:
        return _question_islands(edited(neighbours, add, remove, None), neighbours.degrees == 0, ruler)
    return edited(neighbours, add, remove, ruler if join_islands else None)


def _size_for(rule: str, options: dict[str, Any]) -> float | None:
    """Pick the rule's own option. Ignoring another would give a graph that the user did not ask for."""
    require_choice("rule", rule, _OPTION_OF_RULE)
    for name, value in options.items():
        if value is not None and name != _OPTION_OF_RULE[rule]:
            owner = next(other for other, option in _OPTION_OF_RULE.items() if option == name)
            raise InputError(f"{name}= has no meaning with rule={rule!r}. Pass rule={owner!r}, or leave it out.")
    return options[_OPTION_OF_RULE[rule]]


def _require_polygons(ruler: Ruler, ids: pd.Index) -> None:
    flat = shapely.get_dimensions(ruler.shapes) < 2
    if flat.any():
        raise InputError(
            f"Only polygons have borders to share, but these areas are points or lines: {listing(ids[flat])}. "
            'Use sb.adjacency(areas, rule="knn", k=...) or rule="distance".'
        )


def _question_islands(neighbours: Neighbours, untouched: np.ndarray, ruler: Ruler) -> Neighbours:
    """Mention islands that lie so close to another area that the gap may be a fault in the map."""
    islands = np.flatnonzero(untouched & (neighbours.degrees == 0))
    doubtful = np.unique(gaps_around(ruler, islands, near_miss_reach(ruler))[0])
    if not len(doubtful):
        return neighbours
    note = (
        f"These areas have no neighbour, but almost touch another: {listing(neighbours.ids[doubtful])}. "
        "See the gaps with sb.audit(areas), and close any that are faults with sb.adjacency(areas, tolerance=...)."
    )
    notify(note)
    return replace(neighbours, notes=(*neighbours.notes, note))
