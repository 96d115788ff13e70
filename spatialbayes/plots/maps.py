"""Maps of one value for each area."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spatialbayes.errors import InputError
from spatialbayes.plots.polygons import OUTLINE, fill, hatch, require_polygons
from spatialbayes.plots.projection import project
from spatialbayes.plots.scales import NO_CLASS, Scale
from spatialbayes.plots.sheet import Sheet

if TYPE_CHECKING:
    from geopandas import GeoSeries
    from matplotlib.axes import Axes
    from matplotlib.patches import Patch

_NO_DATA_COLOUR = "#a6a6a6"
_NO_DATA_PATTERN = {"hatch": "xxxxxx", "edgecolor": "#e6e6e6", "hatch_linewidth": 0.3}
_PREDICTED_PATTERN = {"hatch": "//////", "edgecolor": "#262626", "hatch_linewidth": 0.35}


def choropleth(
    geometry: GeoSeries,
    values: ArrayLike,
    scale: Scale,
    *,
    title: str | None = None,
    note: str | None = None,
    predicted: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Colour each area by the class of its value, with a legend of every class.

    ``values`` are in the order of ``geometry``; NaN is drawn as no data. ``predicted`` is true for areas that have a
    value from the model but no observation, and they are hatched. ``note`` is a small caption under the map.

    Without ``ax`` the map gets a pyplot figure of its own shape, at 300 dots per inch, ready for
    ``ax.figure.savefig(path)``. Longitude and latitude are projected as by ``projection.project``.

    >>> import geopandas, shapely
    >>> from spatialbayes.plots.scales import ratio_scale
    >>> squares = geopandas.GeoSeries([shapely.box(x, 0, x + 1, 1) for x in range(3)])
    >>> ax = choropleth(squares, [0.7, 1.6, float("nan")], ratio_scale(label="Relative risk"))
    >>> ax.get_legend().get_texts()[-1].get_text()
    'No data'
    """
    classes = scale.classify(_one_each("values", values, geometry))
    unobserved = np.zeros(len(classes), bool) if predicted is None else _mask(predicted, geometry)
    require_polygons(geometry)
    geometry = project(geometry)
    sheet = Sheet(geometry, ax)
    paint(sheet, geometry, scale, classes, unobserved)
    return sheet.finish(legend_keys(scale, classes, unobserved), heading=scale.title, title=title, note=note)


def _patterns(classes: NDArray[np.intp], predicted: NDArray[np.bool_]) -> list[tuple[str, Any, str, dict[str, Any]]]:
    """The label, areas, background and style of each hatching that the map needs."""
    missing = classes == NO_CLASS
    patterns = [
        ("Predicted\n(no observation)", predicted & ~missing, "white", _PREDICTED_PATTERN),
        ("No data", missing, _NO_DATA_COLOUR, _NO_DATA_PATTERN),
    ]
    return [pattern for pattern in patterns if pattern[1].any()]


def paint(
    sheet: Sheet, geometry: GeoSeries, scale: Scale, classes: NDArray[np.intp], predicted: NDArray[np.bool_]
) -> None:
    fill(sheet, geometry, np.where(classes == NO_CLASS, _NO_DATA_COLOUR, np.array(scale.colours)[classes]))
    for _, areas, _, pattern in _patterns(classes, predicted):
        hatch(sheet, geometry[areas], pattern)


def legend_keys(scale: Scale, classes: NDArray[np.intp], predicted: NDArray[np.bool_]) -> list[Patch]:
    keys = [_key(label, colour) for label, colour in zip(scale.labels[::-1], scale.colours[::-1], strict=True)]
    return keys + [_key(label, colour, pattern) for label, _, colour, pattern in _patterns(classes, predicted)]


def _one_each(name: str, values: ArrayLike, geometry: GeoSeries) -> NDArray[np.float64]:
    """The values as floats, with NaN for any kind of missing value."""
    import pandas as pd

    if np.shape(values) != (len(geometry),):
        raise InputError(f"{name} must hold one entry for each of {len(geometry):,} areas, not {np.shape(values)}.")
    if isinstance(values, pd.Series) and not values.index.equals(geometry.index):
        raise InputError(
            f"The index of {name} differs from the geometry's, so areas could get each other's colours. "
            f"Use {name}.reindex(geometry.index), or pass an array in the geometry's order."
        )
    try:
        return pd.to_numeric(pd.Series(values)).to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers, or NaN where there is none: {error}.") from error


def _mask(predicted: ArrayLike, geometry: GeoSeries) -> NDArray[np.bool_]:
    flags = _one_each("predicted", predicted, geometry)
    if not np.isin(flags, (0, 1)).all():
        raise InputError("predicted must be True or False for every area.")
    return flags == 1


def _key(label: str, colour: str, pattern: dict[str, Any] | None = None) -> Patch:
    from matplotlib.patches import Patch

    return Patch(label=label, facecolor=colour, linewidth=0.4, **(pattern or {"edgecolor": OUTLINE}))
