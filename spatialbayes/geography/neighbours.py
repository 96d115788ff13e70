"""A neighbour graph in the one form that models use, and the checks that get a user's graph there."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from spatialbayes.errors import InputError, listing, notify
from spatialbayes.io.ids import as_ids

if TYPE_CHECKING:
    from libpysal.graph import Graph

Positions = NDArray[np.intp]
Weights = NDArray[np.float64]

# Weights files print three or four decimals, so a standardised row may not quite sum to one.
_ROW_SUM_SLACK = 5e-3


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Which areas neighbour which.

    `ids` are text and sorted, so nothing depends on the order of the input. `matrix` is symmetric and in that order,
    with sorted indices, no diagonal and no stored zeros. `notes` say what was changed on the way.

    >>> pair = Neighbours.from_links(pd.Index(["b", "a", "c"]), [0], [1])
    >>> pair.links(), pair.islands
    ([('a', 'b')], ['c'])
    """

    ids: pd.Index
    matrix: sparse.csr_array
    notes: tuple[str, ...] = ()

    @classmethod
    def from_links(
        cls, ids: pd.Index, first: ArrayLike, second: ArrayLike, weights: ArrayLike = 1.0, notes: tuple[str, ...] = ()
    ) -> Neighbours:
        """Link distinct positions in `ids`, both ways. A repeated link counts once, with its first weight."""
        order = ids.argsort()
        rank = np.argsort(order)
        one, other = rank[np.asarray(first, dtype=np.intp)], rank[np.asarray(second, dtype=np.intp)]
        keys, kept = np.unique(np.minimum(one, other) * len(ids) + np.maximum(one, other), return_index=True)
        low, high = np.divmod(keys, len(ids))
        values = np.broadcast_to(np.asarray(weights, dtype=np.float64), one.shape)[kept]
        ends = np.concatenate([low, high]), np.concatenate([high, low])
        matrix = sparse.csr_array((np.tile(values, 2), ends), shape=(len(ids), len(ids)))
        matrix.sort_indices()
        return cls(ids[order].rename(None), matrix, notes)

    @property
    def degrees(self) -> Positions:
        """The number of neighbours of each area."""
        return np.diff(self.matrix.indptr).astype(np.intp)

    @property
    def islands(self) -> list[str]:
        """The areas with no neighbour."""
        return self.ids[self.degrees == 0].tolist()

    def pairs(self) -> tuple[Positions, Positions, Weights]:
        """Each link once, as the lower position, the higher position and the weight."""
        rows = np.repeat(np.arange(len(self.ids)), self.degrees)
        upper = rows < self.matrix.indices
        return rows[upper], self.matrix.indices[upper].astype(np.intp), self.matrix.data[upper]

    def links(self) -> list[tuple[str, str]]:
        """Each link once, as a pair of ids."""
        first, second, _ = self.pairs()
        return list(zip(self.ids[first].tolist(), self.ids[second].tolist(), strict=True))

    def to_graph(self, order: pd.Index | None = None) -> Graph:
        """Make a libpysal `Graph`, with its areas in `order` if given: libpysal matches data to areas by position."""
        from libpysal.graph import Graph

        ids = self.ids if order is None else order.rename(None)
        place = ids.get_indexer(self.ids)
        entries = self.matrix.tocoo()
        # libpysal stores an island as its own neighbour, with weight zero.
        alone = np.flatnonzero(self.degrees == 0)
        focal, neighbour = place[np.append(entries.row, alone)], place[np.append(entries.col, alone)]
        weights = np.append(entries.data, np.zeros(len(alone)))
        rows = np.argsort(focal.astype(np.int64) * len(ids) + neighbour)
        index = pd.MultiIndex([ids, ids], [focal[rows], neighbour[rows]], names=["focal", "neighbor"])
        return Graph(pd.Series(weights[rows], index=index, name="weight"), is_sorted=True)


def as_neighbours(graph: Any) -> Neighbours:
    """Check a libpysal `Graph` or `W`, which is left as it was, and give its `Neighbours`.

    A one-way link is refused. Row-standardised weights become plain links, since a CAR model divides by the row sums
    itself. Other symmetric positive weights are kept. Both come with a notice.

    >>> from libpysal.graph import Graph
    >>> as_neighbours(Graph.from_dicts({2: [1], 1: [2], 3: []})).links()
    [('1', '2')]
    """
    if isinstance(graph, Neighbours):
        return graph
    ids, focal, neighbour, weights = _entries(graph)
    _refuse_pairs(~np.isfinite(weights) | (weights < 0), ids, focal, neighbour, "Weights must be finite, not negative")
    links = (weights > 0) & (focal != neighbour)
    notes = []
    if (looped := focal[(weights > 0) & ~links]).size:
        notes.append(f"An area cannot neighbour itself, so those links were left out for {listing(ids[looped])}.")
    if (weights[links] != 1).any():
        if _is_row_standardised(focal, weights):
            weights = np.ones_like(weights)
            notes.append("The graph is row-standardised. Its links were used as plain neighbours, each of weight 1.")
        else:
            notes.append(
                f"The graph has weights from {weights[links].min():.3g} to {weights[links].max():.3g}, which were "
                'kept. For plain neighbours pass graph.transform("b").'
            )
    focal, neighbour, weights = focal[links], neighbour[links], weights[links]
    _require_symmetry(ids, focal, neighbour, weights)
    for note in notes:
        notify(note)
    return Neighbours.from_links(ids, focal, neighbour, weights, tuple(notes))


def graph_order(graph: Any) -> pd.Index:
    """Give a graph's ids as text, in the graph's own order."""
    if isinstance(graph, Neighbours):
        return graph.ids
    ids, focal, neighbour, _ = _entries(graph)
    return ids[pd.unique(np.append(focal, neighbour))]


def _entries(graph: Any) -> tuple[pd.Index, Positions, Positions, Weights]:
    """List the ids and every stored (focal, neighbour, weight), without libpysal's slow conversions."""
    table = _table_of(graph)
    if table.empty:
        raise InputError("The graph has no areas. Build one with sb.adjacency or read one with sb.read_graph.")
    # A subgraph's levels still hold the areas that were cut out.
    index = table.index.remove_unused_levels()
    if min(codes.min() for codes in index.codes) < 0:
        raise InputError("Every area in the graph needs an id, but one is missing. Rebuild the graph with its ids.")
    labels = np.concatenate([level.to_numpy(dtype=object) for level in index.levels])
    codes, distinct = pd.factorize(labels)
    ids = as_ids(distinct, what="the graph's id")
    if ids.has_duplicates:
        raise InputError(f"The graph spells some ids in two ways: {listing(ids[ids.duplicated()])}. Use one spelling.")
    focal, neighbour = codes[index.codes[0]], codes[len(index.levels[0]) :][index.codes[1]]
    return ids, focal, neighbour, table.to_numpy(dtype=np.float64)


def _table_of(graph: Any) -> pd.Series:
    if isinstance(getattr(graph, "adjacency", None), pd.Series):
        return graph.adjacency
    if not hasattr(graph, "id_order"):
        raise InputError(
            f"graph must be a libpysal Graph or W, not {type(graph).__name__}. Read a file with sb.read_graph, or "
            "label a sparse matrix with libpysal.graph.Graph.from_sparse(matrix, ids)."
        )
    rows = {area: list(graph.neighbors[area]) for area in graph.id_order}
    focal = [area for area, others in rows.items() for _ in others or [area]]
    neighbour = list(chain.from_iterable(others or [area] for area, others in rows.items()))
    weights = list(chain.from_iterable(graph.weights[area] if others else [0] for area, others in rows.items()))
    return pd.Series(weights, index=pd.MultiIndex.from_arrays([focal, neighbour]), dtype=np.float64)


def _is_row_standardised(focal: Positions, weights: Weights) -> bool:
    sums = np.bincount(focal, weights)
    return bool(np.abs(sums[sums > 0] - 1).max() < _ROW_SUM_SLACK)


def _require_symmetry(ids: pd.Index, focal: Positions, neighbour: Positions, weights: Weights) -> None:
    forward, backward = focal * len(ids) + neighbour, neighbour * len(ids) + focal
    order = np.argsort(forward)
    mirror = order[np.searchsorted(forward[order], backward).clip(max=len(order) - 1)]
    one_way = forward[mirror] != backward
    if one_way.any():
        area, other = ids[focal[one_way][0]], ids[neighbour[one_way][0]]
        raise InputError(
            f"Neighbours must be symmetric, but {area} lists {other} and {other} does not list {area} (one-way links: "
            f'{one_way.sum():,}). Add the missing direction; sb.adjacency(areas, rule="knn", k=...) is symmetric.'
        )
    unequal = np.abs(weights[mirror] - weights) > 1e-9 * weights
    _refuse_pairs(unequal, ids, focal, neighbour, "Weights must be symmetric, the same in both directions")


def _refuse_pairs(wrong: NDArray[np.bool_], ids: pd.Index, focal: Positions, neighbour: Positions, rule: str) -> None:
    if wrong.any():
        pairs = [f"{area} to {other}" for area, other in zip(ids[focal[wrong]], ids[neighbour[wrong]], strict=True)]
        raise InputError(f'{rule}. See {listing(pairs, 4)}. Correct them, or pass graph.transform("b").')
