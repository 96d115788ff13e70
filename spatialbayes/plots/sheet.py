"""The page around a map: its figure, legend, title and note."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from geopandas import GeoSeries
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.legend import Legend

# In inches. With its legend, the largest map fills the width of a journal's page.
_LARGEST_MAP = (5.7, 6.0)
_NARROWEST_FIGURE = 3.5
_GAP = 0.1
_MARGIN = 0.06

LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
NOTE_STYLE: dict[str, Any] = {"fontsize": 7.5, "color": "0.3", **LITERAL}


class Sheet:
    """Axes framed on projected geometry, in a figure of their own unless ``ax`` is given.

    Draw on ``ax``, then call ``finish``. ``points_per_unit`` is the map's size on the page, for choosing line widths.

    >>> import geopandas, shapely
    >>> sheet = Sheet(geopandas.GeoSeries([shapely.box(0, 0, 2, 1)]), None)
    >>> sheet.finish(sheet.ax.plot([0, 2], [0, 1], label="Road"), title="Routes").get_title("left")
    'Routes'
    """

    def __init__(self, geometry: GeoSeries, ax: Axes | None) -> None:
        import matplotlib.pyplot as plt

        west, south, east, north = geometry.total_bounds
        margin = 0.01 * max(east - west, north - south)
        self._owns_figure = ax is None
        if ax is None:
            ax = plt.figure(figsize=_LARGEST_MAP, dpi=300, layout="none").add_subplot()
            ax.figure.subplots_adjust(0, 0, 1, 1)
        ax.set(xlim=(west - margin, east + margin), ylim=(south - margin, north + margin), aspect="equal")
        ax.set_axis_off()
        ax.apply_aspect()
        self.ax = ax
        self.inches = max(self._inches(ax))
        self.points_per_unit = 72 * self._inches(ax)[0] / (east - west + 2 * margin)

    def finish(
        self, keys: Sequence[Artist], *, heading: str | None = None, title: str | None = None, note: str | None = None
    ) -> Axes:
        """Add a legend of the labelled ``keys`` under ``heading``, a title above and a note below."""
        map_width, map_height = self._inches(self.ax)
        legend_width, legend_height = self._inches(add_legend(self.ax, keys, heading))
        width = max(map_width + _GAP + legend_width, _NARROWEST_FIGURE)
        title_width, title_height = self._add_title(title, width) if title else (0, 0)
        # The note keeps to the map's width, clear of a legend that reaches below it.
        note_width, note_height = self._add_note(note, max(map_width, _NARROWEST_FIGURE)) if note else (0, 0)
        if self._owns_figure:
            height = title_height + max(map_height + note_height, _GAP + legend_height)
            self._resize_figure(max(width, title_width, note_width), height)
        self._make_room(_GAP + legend_width)
        return self.ax

    def _inches(self, artist: Artist, gap: float = 0) -> tuple[float, float]:
        box = artist.get_window_extent()
        return box.width / self.ax.figure.dpi, box.height / self.ax.figure.dpi + gap

    def _add_title(self, title: str, width: float) -> tuple[float, float]:
        text = self.ax.set_title(wrap(title, int(11 * width)), loc="left", fontsize=11, pad=72 * _GAP, **LITERAL)
        return self._inches(text, gap=_GAP)

    def _add_note(self, note: str, width: float) -> tuple[float, float]:
        below: dict[str, Any] = {"xycoords": "axes fraction", "xytext": (0, -72 * _GAP), "textcoords": "offset points"}
        wrapped = wrap(note, int(16 * width))
        text = self.ax.annotate(wrapped, (0, 0), va="top", **below, **NOTE_STYLE)
        return self._inches(text, gap=_GAP)

    def _resize_figure(self, width: float, height: float) -> None:
        figure: Any = self.ax.figure
        figure.set_size_inches(width + 2 * _MARGIN, height + 2 * _MARGIN)
        # A layout engine also makes room for whatever the user adds later.
        figure.set_layout_engine("constrained", w_pad=_MARGIN, h_pad=_MARGIN)

    def _make_room(self, inches: float) -> None:
        """Keep the legend inside the space given to the axes, clear of the figure's edge and of other panels."""
        from mpl_toolkits.axes_grid1 import Size, make_axes_locatable

        available = self.ax.get_position(original=True).transformed(self.ax.figure.transSubfigure).width
        divider = make_axes_locatable(self.ax)
        divider.append_size("right", Size.Fixed(min(inches, 0.8 * available / self.ax.figure.dpi)))
        # Constrained layout clips the title of a map that floats in the middle of its space.
        divider.set_anchor("N")
        self.ax.set_anchor("N")
        self.ax.set_axes_locator(divider.new_locator(nx=0, ny=0))


def add_legend(ax: Axes, keys: Sequence[Artist], heading: str | None) -> Legend:
    from matplotlib.patches import Patch

    legend = ax.legend(
        handles=keys,
        title=heading and wrap(heading, 24),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        borderaxespad=72 * _GAP / 8,
        borderpad=0,
        frameon=False,
        alignment="left",
        fontsize=8,
        title_fontsize=8.5,
        handlelength=1.9,
        handleheight=1.3,
        labelspacing=0.3,
    )
    for text in (legend.get_title(), *legend.get_texts()):
        text.set(**LITERAL)
    # A legend's copies of its keys lose the width of their hatching.
    for key, copy in zip(keys, legend.legend_handles, strict=True):
        if isinstance(key, Patch) and isinstance(copy, Patch):
            copy.set_hatch_linewidth(key.get_hatch_linewidth())
    return legend


def wrap(text: str, characters: int) -> str:
    return "\n".join(textwrap.fill(line, characters) for line in text.splitlines())
