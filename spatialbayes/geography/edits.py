"""Adding and removing links by id, and joining islands."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from spatialbayes.errors import InputError, listing, notify
from spatialbayes.geography.neighbours import Neighbours, Positions, as_neighbours, graph_order
from spatialbayes.geography.proximity import nearest_shores
from spatialbayes.geography.ruler import Ruler
from spatialbayes.io.areas import as_areas
from spatialbayes.io.ids import match_ids

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from libpysal.graph import Graph

Links = Iterable[tuple[Any, Any]]


def edit_graph(
    graph: Any,
    *,
    add: Links = (),
    remove: Links = (),
    join_islands: bool = False,
    areas: GeoDataFrame | None = None,
    id: str | None = None,
) -> Graph:
    """Return a copy of a libpysal `Graph` or `W` with links added and removed, in both directions.

    `add` and `remove` hold pairs of ids, and a new link has weight 1. ``join_islands=True`` then links each area that
    still has no neighbour to the nearest of `areas`, border to border.

    >>> from libpysal.graph import Graph
    >>> graph = Graph.from_dicts({"a": ["b"], "b": ["a"], "c": []})
    >>> edit_graph(graph, add=[("b", "c")], remove=[("a", "b")]).isolates.tolist()
    ['a']
    """
    neighbours, ruler = as_neighbours(graph), None
    if join_islands:
        if areas is None:
            raise InputError("Joining islands needs their shapes. Pass areas=, or name the links with add=.")
        ruler = Ruler.of(areas_in_order(as_areas(areas, id), neighbours))
    return edited(neighbours, add, remove, ruler).to_graph(graph_order(graph))


def areas_in_order(areas: GeoDataFrame, neighbours: Neighbours) -> GeoDataFrame:
    """The rows of a checked map for a graph's areas, in the graph's order."""
    if areas.index.equals(neighbours.ids):
        return areas
    return areas.loc[match_ids(neighbours.ids, areas.index, what="the graph")]


def edited(neighbours: Neighbours, add: Links, remove: Links, ruler: Ruler | None) -> Neighbours:
    """Apply the edits, and join islands if given a `ruler` whose shapes are in the graph's order."""
    ids = neighbours.ids
    added, removed = _positions(add, ids, "add"), _positions(remove, ids, "remove")
    if both := set(map(tuple, added)) & set(map(tuple, removed)):
        raise InputError(f"A link cannot be both added and removed: {_named(ids, sorted(both))}. Choose one.")
    if len(removed):
        neighbours = _without(neighbours, removed)
    if len(added):
        neighbours = _with(neighbours, added, f"Added links: {_named(ids, added)}.")
    if ruler is not None and neighbours.islands:
        neighbours = _with_islands_joined(neighbours, ruler, removed)
    return neighbours


def _positions(links: Links, ids: pd.Index, option: str) -> Positions:
    """The two positions of each link, the lower first."""
    pairs = list(links.to_numpy() if isinstance(links, pd.DataFrame) else links)
    if wrong := [repr(pair) for pair in pairs if np.shape(pair) != (2,)]:
        raise InputError(f'{option} takes pairs of ids, as in [("a", "b"), ("a", "c")], but it holds {listing(wrong)}.')
    if not pairs:
        return np.empty((0, 2), dtype=np.intp)
    ends = match_ids([end for pair in pairs for end in pair], ids, what=f"the links to {option}")
    positions = np.sort(ids.get_indexer(ends).reshape(-1, 2))
    if len(looped := positions[positions[:, 0] == positions[:, 1]]):
        raise InputError(f"A link needs two different areas, but {option} holds {_named(ids, looped)}. Correct it.")
    return positions


def _named(ids: pd.Index, pairs: Iterable[Any]) -> str:
    return listing([f"{ids[one]} to {ids[other]}" for one, other in pairs])


def _without(neighbours: Neighbours, removed: Positions) -> Neighbours:
    ids, (first, second, weights) = neighbours.ids, neighbours.pairs()
    present, unwanted = first * len(ids) + second, removed @ [len(ids), 1]
    if len(absent := removed[~np.isin(unwanted, present)]):
        raise InputError(
            f"Only existing links can be removed, and these are not: {_named(ids, absent)}. Check the ids."
        )
    kept = ~np.isin(present, unwanted)
    notes = (*neighbours.notes, f"Removed links: {_named(ids, removed)}.")
    return Neighbours.from_links(ids, first[kept], second[kept], weights[kept], notes)


def _with(neighbours: Neighbours, added: Positions, note: str) -> Neighbours:
    first, second, weights = neighbours.pairs()
    ends = np.append(first, added[:, 0]), np.append(second, added[:, 1])
    weights = np.append(weights, np.ones(len(added)))
    return Neighbours.from_links(neighbours.ids, *ends, weights, (*neighbours.notes, note))


def _with_islands_joined(neighbours: Neighbours, ruler: Ruler, removed: Positions) -> Neighbours:
    barred = {(one, other) for pair in removed.tolist() for one, other in (pair, pair[::-1])}
    shores = nearest_shores(ruler, np.flatnonzero(neighbours.degrees == 0), barred)
    if shores.empty:
        return neighbours
    ruler.mention_guess()
    added = shores[["island", "nearest"]].to_numpy()
    note = f"Joined each island to its nearest area: {_named(neighbours.ids, added)}."
    notify(note)
    return _with(neighbours, added, note)
