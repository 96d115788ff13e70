"""What to know about a neighbour graph before fitting on it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import shapely
from scipy.sparse.csgraph import connected_components

from spatialbayes.errors import InputError, listing
from spatialbayes.geography.adjacency import find_neighbours
from spatialbayes.geography.agreement import check_agreement, distant_links
from spatialbayes.geography.contiguity import default_tolerance, gaps_around, near_miss_reach
from spatialbayes.geography.edits import areas_in_order
from spatialbayes.geography.neighbours import Neighbours, as_neighbours
from spatialbayes.geography.ruler import Ruler
from spatialbayes.io.areas import as_areas

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from matplotlib.axes import Axes

__all__ = ["Audit", "audit", "check_agreement"]


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """The findings of `audit`. Print it, or draw it with `plot`.

    Attributes
    ----------
    near_misses
        Pairs that are not linked though they touch or almost do: columns `first`, `second` and `gap`, in metres.
    repairs
        Sentences on what was mended in the map and the graph.
    distant_links, misordered
        Links between areas that lie apart, and whether they are so many that a fit would refuse the graph.
    unlisted
        Areas of the map that the graph leaves out.
    """

    neighbours: Neighbours
    repairs: list[str]
    areas: GeoDataFrame | None = None
    near_misses: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["first", "second", "gap"]))
    distant_links: list[tuple[str, str]] = field(default_factory=list)
    misordered: bool = False
    unlisted: list[str] = field(default_factory=list)
    unit: str = "m"

    @property
    def islands(self) -> list[str]:
        """The areas with no neighbour."""
        return self.neighbours.islands

    @property
    def components(self) -> list[list[str]]:
        """The ids in each connected piece of the graph, largest first. An island is a piece of its own."""
        labels = connected_components(self.neighbours.matrix, directed=False)[1]
        ids = self.neighbours.ids.to_numpy()[np.argsort(labels, kind="stable")]
        pieces = [piece.tolist() for piece in np.split(ids, np.bincount(labels).cumsum()[:-1])]
        return sorted(pieces, key=len, reverse=True)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the graph over the map, marking islands and near misses."""
        from spatialbayes.plots.graphs import draw_graph

        if self.areas is None:
            raise InputError("Drawing a graph needs its map. Call sb.audit(areas, graph).")
        missed = self.near_misses[["first", "second"]].to_numpy().tolist()
        return draw_graph(self.areas, self.neighbours.links(), marked=self.islands, near_misses=missed, ax=ax)

    def __repr__(self) -> str:
        degrees, sizes = self.neighbours.degrees, [f"{len(piece):,}" for piece in self.components]
        lines = [
            f"Areas: {len(degrees):,}. Links: {degrees.sum() // 2:,}. Neighbours of an area: "
            f"{np.min(degrees)} to {np.max(degrees)}, {degrees.mean():.1f} on average.",
            f"Components (connected pieces): {len(sizes):,}, of size {listing(sizes)}.",
            _finding("Islands (areas with no neighbour)", self.islands),
            *(self._against_the_map() if self.areas is not None else []),
            f"Repairs: {' '.join(self.repairs) or 'none.'}",
        ]
        return "\n".join(lines)

    def _against_the_map(self) -> list[str]:
        missed = [f"{one} and {other} ({gap:.3g} {self.unit})" for one, other, gap in self.near_misses.to_numpy()]
        lines = [_finding("Near misses (touching or almost, but not linked)", missed)]
        if self.distant_links:
            lines.append(_finding("Links between areas that lie apart", [" to ".join(p) for p in self.distant_links]))
        if self.misordered:
            lines.append("The graph hardly agrees with the map, and is probably misordered. A fit would refuse it.")
        if self.unlisted:
            lines.append(_finding("On the map but not in the graph", self.unlisted))
        return lines


def audit(
    areas: GeoDataFrame | None = None, graph: Any = None, *, id: str | None = None, within: float | None = None
) -> Audit:
    """Report the islands, components, near misses and repairs of a map, a graph, or a graph on its map.

    `graph` defaults to ``adjacency(areas)``. A near miss is an unlinked pair with at most `within` metres of empty
    ground between them: by default a tenth of a typical area's width, and at most 100 metres.

    >>> import geopandas, shapely
    >>> cells = [shapely.box(x, 0, x + 1000, 1000) for x in (0, 1000, 2020, 3020)]
    >>> print(audit(geopandas.GeoDataFrame(geometry=cells, index=list("abcd"), crs=27700)))
    Areas: 4. Links: 2. Neighbours of an area: 1 to 1, 1.0 on average.
    Components (connected pieces): 2, of size 2, 2.
    Islands (areas with no neighbour): none.
    Near misses (touching or almost, but not linked): 1: b and c (20 m).
    Repairs: none.
    """
    if graph is None and areas is not None and not isinstance(areas, pd.DataFrame):
        areas, graph = None, areas
    if areas is None:
        if graph is None:
            raise InputError("There is nothing to audit. Pass a map, a graph or both.")
        neighbours = as_neighbours(graph)
        return Audit(neighbours, list(neighbours.notes))
    areas = as_areas(areas, id)
    # The audit reports doubtful islands itself, as near misses.
    neighbours = replace(find_neighbours(areas), notes=()) if graph is None else as_neighbours(graph)
    return _audit_on_map(areas, neighbours, within)


def _audit_on_map(areas: GeoDataFrame, neighbours: Neighbours, within: float | None) -> Audit:
    listed = areas_in_order(areas, neighbours)
    if not listed.index.equals(neighbours.ids):
        neighbours = Neighbours.from_links(listed.index, *neighbours.pairs(), neighbours.notes)
        listed = listed.sort_index()
    ruler = Ruler.of(listed)
    pairs = _close_pairs(
        ruler, neighbours, near_miss_reach(ruler) if within is None else ruler.require_length("within", within)
    )
    missed = pairs[~pairs["linked"] & pairs["clear"]].sort_values(["gap", "first", "second"], ignore_index=True)
    distant, misordered = distant_links(neighbours, ruler)
    return Audit(
        neighbours,
        [*areas.attrs["notes"], *neighbours.notes, *_mended_borders(pairs[pairs["linked"]], default_tolerance(ruler))],
        areas,
        missed[["first", "second", "gap"]],
        list(compress(neighbours.links(), distant)),
        misordered,
        areas.index.difference(listed.index).tolist(),
        "m" if ruler.crs is not None else "m, if the map is in degrees" if ruler.degrees else "map units",
    )


def _close_pairs(ruler: Ruler, neighbours: Neighbours, metres: float) -> pd.DataFrame:
    """Every pair within `metres`, with its gap and whether it is linked, overlaps, and has clear ground between."""
    count = len(ruler.shapes)
    first, second, gaps = gaps_around(ruler, np.arange(count), metres)
    once = first < second
    first, second, gaps = first[once], second[once], gaps[once]
    low, high, _ = neighbours.pairs()
    one, other, apart = ruler.prepared[first], ruler.shapes[second], gaps > 0
    # Two areas at the ends of a short border between two others are close, but nothing was missed.
    lines = shapely.shortest_line(one[apart], other[apart])
    middles = np.where(ruler.degrees & (shapely.length(lines) > 180), None, shapely.centroid(lines))
    clear = np.ones(len(first), dtype=bool)
    clear[np.flatnonzero(apart)[ruler.tree.query(middles, "dwithin", gaps[apart] / ruler.unit / 100)[0]]] = False
    columns = {"first": neighbours.ids[first], "second": neighbours.ids[second], "gap": gaps, "clear": clear}
    # Areas that meet across the 180th meridian have no gap, and no point in common on the plane either.
    overlap = shapely.intersects(one, other) & ~shapely.touches(one, other)
    linked = np.isin(first * count + second, low * count + high)
    return pd.DataFrame({**columns, "linked": linked, "overlap": overlap})


def _mended_borders(links: pd.DataFrame, tolerance: float) -> list[str]:
    faults = {"a digitising gap": (links["gap"] > 0) & (links["gap"] <= tolerance), "an overlap": links["overlap"]}
    names = links["first"] + " to " + links["second"]
    return [
        _finding(f"Links made across {fault}", names[rows].tolist()) for fault, rows in faults.items() if rows.any()
    ]


def _finding(title: str, items: list[str]) -> str:
    return f"{title}: {len(items):,}: {listing(items)}." if items else f"{title}: none."
