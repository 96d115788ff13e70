"""Whether a supplied graph belongs to its map, or has the right ids in the wrong order."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from spatialbayes.errors import InputError, listing, notify
from spatialbayes.geography.contiguity import default_tolerance
from spatialbayes.geography.edits import areas_in_order
from spatialbayes.geography.neighbours import Neighbours, Positions
from spatialbayes.geography.ruler import Lengths, Ruler

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

# Ferries and bridges added by hand stay below this share of a published graph's links.
_USUAL_DISTANT_SHARE = 0.1
_RANDOM_PAIRS = 4000


def check_agreement(neighbours: Neighbours, areas: GeoDataFrame) -> None:
    """Refuse a graph whose links are nearer to random pairs of `areas` than to pairs that lie close together.

    `areas` comes from `as_areas`. A link is close if the two bounding boxes meet, or if one end, having d neighbours,
    finds the other among its d nearest. Contiguity, k-nearest and distance graphs all pass. A graph that passes with
    more than a tenth of its links distant gets a notice.

    >>> import geopandas, pandas, shapely
    >>> ids = pandas.Index(["a", "b", "c"])
    >>> areas = geopandas.GeoDataFrame(geometry=[shapely.box(x, 0, x + 1, 1) for x in range(3)], index=ids)
    >>> check_agreement(Neighbours.from_links(ids, [0, 1], [1, 2]), areas)
    """
    distant, misordered = distant_links(neighbours, Ruler.of(areas_in_order(areas, neighbours)))
    if not misordered and distant.sum() <= max(_USUAL_DISTANT_SHARE * len(distant), 2):
        return
    examples = [f"{one} to {other}" for (one, other), far in zip(neighbours.links(), distant, strict=True) if far]
    found = f"{len(examples):,} of its {len(distant):,} links join areas that lie apart ({listing(examples, 3)})"
    if misordered:
        raise InputError(
            f"The graph hardly agrees with the map: {found}. It is probably misordered, numbering the areas in another "
            "order than the ids it was given. Give sb.read_graph the ids in the file's own order, or leave the graph "
            "out to build one from the map. If the links are meant, pass trust_graph=True (--trust-graph)."
        )
    notify(f"The graph only partly agrees with the map: {found}. Look at sb.audit(areas, graph).plot().")


def distant_links(neighbours: Neighbours, ruler: Ruler) -> tuple[NDArray[np.bool_], bool]:
    """Say which links are not close, and whether they are so many that the graph is misordered."""
    first, second, _ = neighbours.pairs()
    boxes = ruler.bounds + ruler.reach(default_tolerance(ruler))[:, None] * [-1, -1, 1, 1]
    if _boxes_meet(boxes, first, second).all():
        return np.zeros(len(first), dtype=bool), False
    centres = ruler.centres()
    radii = _radii(centres, neighbours.degrees)

    def apart(one: Positions, other: Positions) -> NDArray[np.bool_]:
        lengths = np.linalg.norm(centres[one] - centres[other], axis=1)
        return ~_boxes_meet(boxes, one, other) & (lengths > np.maximum(radii[one], radii[other]))

    distant = apart(first, second)
    # On a small map or a dense graph, even random pairs are often close.
    by_chance = apart(*_random_pairs(len(centres))).mean()
    return distant, bool(distant.mean() > max(by_chance / 2, 0.25))


def _boxes_meet(boxes: NDArray[np.float64], first: Positions, second: Positions) -> NDArray[np.bool_]:
    across, along = ((boxes[first, :2] <= boxes[second, 2:]) & (boxes[second, :2] <= boxes[first, 2:])).T
    return across & along


def _radii(centres: NDArray[np.float64], degrees: Positions) -> Lengths:
    """How far each area must reach to find as many others as it has neighbours."""
    tree, radii = KDTree(centres), np.zeros(len(centres))
    for degree in np.unique(degrees[degrees > 0]):
        radii[degrees == degree] = tree.query(centres[degrees == degree], [degree + 1])[0][:, 0]
    # The graph's maker may have used other centres, or another projection.
    return 1.1 * radii


def _random_pairs(count: int) -> tuple[Positions, Positions]:
    generator = np.random.default_rng(0)
    first = generator.integers(count, size=_RANDOM_PAIRS)
    return first, (first + generator.integers(1, count, size=_RANDOM_PAIRS)) % count
