"""Neighbours by distance: the k nearest, all within a radius, and an island's nearest shore."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from spatialbayes.errors import InputError
from spatialbayes.geography.contiguity import gaps_around
from spatialbayes.geography.neighbours import Positions
from spatialbayes.geography.ruler import Ruler, chord

MOST_LINKS = 10_000_000


def nearest_pairs(ruler: Ruler, k: Any) -> tuple[Positions, Positions]:
    """Each area with each of the `k` whose centroids are nearest to its own."""
    count = len(ruler.shapes)
    if not isinstance(k, Integral) or not 1 <= int(k) < count:
        raise InputError(f"k must be a whole number from 1 to {count - 1:,}, one fewer than the areas, not {k!r}.")
    _require_few_links(count * int(k), "k")
    ruler.mention_guess()
    centres = ruler.true_centres()
    found = KDTree(centres).query(centres, int(k) + 1)[1]
    # Where centroids coincide, an area need not come first in its own list.
    others = found != np.arange(count)[:, None]
    others &= others.cumsum(axis=1) <= int(k)
    return np.nonzero(others)[0], found[others]


def pairs_within(ruler: Ruler, metres: float) -> tuple[Positions, Positions]:
    """Each pair of areas whose centroids are at most `metres` apart, once."""
    centres = ruler.true_centres()
    # The margin keeps rounding from deciding whether cells exactly one radius apart are linked.
    radius = (chord(metres) if centres.shape[1] == 3 else metres) * (1 + 1e-9)
    tree = KDTree(centres)
    _require_few_links((tree.count_neighbors(tree, radius) - len(centres)) // 2, "distance")
    first, second = tree.query_pairs(radius, output_type="ndarray").T
    return first, second


def nearest_shores(ruler: Ruler, islands: Positions, barred: set[tuple[int, int]]) -> pd.DataFrame:
    """For each `island`, the `nearest` shape, border to border, and the `gap`. Barred pairs are passed over."""
    corners = ruler.bounds.reshape(-1, 2)
    span = float(np.hypot(*np.ptp(corners, axis=0))) * ruler.unit
    metres, found = ruler.width or span / len(corners), []
    while True:
        island, nearest, gap = gaps_around(ruler, islands, metres)
        allowed = np.array([pair not in barred for pair in zip(island, nearest, strict=True)], dtype=bool)
        found.append(pd.DataFrame({"island": island, "nearest": nearest, "gap": gap})[allowed])
        islands = np.setdiff1d(islands, island[allowed])
        if not len(islands) or metres >= span:
            return pd.concat(found).sort_values(["island", "gap", "nearest"]).drop_duplicates("island")
        metres *= 2


def _require_few_links(links: int, option: str) -> None:
    if links > MOST_LINKS:
        raise InputError(f"That would make {links:,} links, and the limit is {MOST_LINKS:,}. Use a smaller {option}.")
