import numpy as np
import pytest
import shapely
from geopandas import GeoDataFrame
from matplotlib.colors import to_hex

from spatialbayes.errors import InputError
from spatialbayes.plots.graphs import draw_graph

AREAS = GeoDataFrame(geometry=[shapely.box(x, 0, x + 1, 1) for x in (2, 0, 4, 1)], index=["c", "a", "d", "b"])


def labels(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_links_near_misses_and_islands_are_drawn_where_their_ids_are(colours_at):
    ax = draw_graph(AREAS, [("a", "b"), ("b", "a")], marked=["d"], near_misses=[("d", "c")])
    assert labels(ax) == ["Links (1)", "Near misses (1)", "Islands (1)"]
    link, near_miss, _ = (to_hex(key.get_color()) for key in ax.get_legend().legend_handles)

    def between(start, end):
        return set(colours_at(ax, [(x, 0.5) for x in np.linspace(start, end, 30)]))

    assert between(0.6, 1.4) == {link}
    assert not between(1.6, 2.4) & {link, near_miss}
    assert near_miss in between(2.6, 4.4)
    assert ax.lines[-1].get_xydata().tolist() == [[4.5, 0.5]]


def test_a_map_of_islands_only():
    assert labels(draw_graph(AREAS, [], marked=AREAS.index)) == ["Links (0)", "Islands (4)"]


def test_unknown_and_repeated_ids_are_named():
    with pytest.raises(InputError, match="not on the map: 'z'"):
        draw_graph(AREAS, [("a", "z")])
    with pytest.raises(InputError, match="repeat: a"):
        draw_graph(AREAS.rename(index={"b": "a"}), [])
