"""GeoBUGS maps in the Splus format."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from spatialbayes.errors import InputError

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

_START = re.compile(r"\s*map\s*:\s*([0-9]{1,9})\s", re.IGNORECASE)
_SCALE = re.compile(r"^[ \t]*([xy])scale[ \t]*:[ \t]*([0-9]+\.?[0-9]*(?:e[+-]?[0-9]{1,2})?)", re.I | re.MULTILINE)

Lines = list[tuple[int, list[str]]]


def is_splus(text: str) -> bool:
    """Say whether the text begins as a GeoBUGS map does."""
    return _START.match(text) is not None


def read_splus(text: str, path: Path) -> GeoDataFrame:
    """Give the areas in the order of their numbers, with the columns id and label, scaled to metres."""
    from geopandas import GeoDataFrame

    count = int(_START.findall(text[: text.index(":") + 200])[0])
    scales = {axis.lower(): float(factor) for axis, factor in _SCALE.findall(text)}
    numbered = enumerate(_SCALE.sub("", text).split("\n"), start=1)
    lines = [(number, fields) for number, line in numbered if (fields := line.split())][1:]
    if not lines or lines[-1][1][0].upper() != "END":
        raise InputError(f"The GeoBUGS map {path.name} does not finish with END, so it may be cut short. Check it.")
    labels = _labels(lines[:count], count, path)
    rings: dict[str, list[np.ndarray]] = {label: [] for label in labels}
    for label, ring in _rings(lines[count:-1], set(labels), path):
        rings[label].append(ring * [scales.get("x", 1), scales.get("y", 1)])
    columns = {"id": np.arange(1, count + 1), "label": labels}
    return GeoDataFrame(columns, geometry=[_shape(rings[label]) for label in labels])


def _labels(lines: Lines, count: int, path: Path) -> list[str]:
    labels = {int(fields[0]): fields[1] for _, fields in lines if len(fields) == 2 and fields[0].isdecimal()}
    if len(set(labels.values())) != count or sorted(labels) != list(range(1, count + 1)):
        raise InputError(
            f"The GeoBUGS map {path.name} must begin with {count:,} lines of a number and a label, numbered from 1, "
            "with no label used twice. Correct that list, or the count after 'map:'."
        )
    return [labels[number] for number in sorted(labels)]


def _rings(lines: Lines, labels: set[str], path: Path) -> Iterator[tuple[str, np.ndarray]]:
    for label, group in groupby(lines, key=lambda line: None if set(line[1]) == {"NA"} else line[1][0]):
        if label is None:
            continue
        ring = list(group)
        points = [_point(fields) if label in labels else None for _, fields in ring]
        if None in points or len(points) < 3:
            number, fields = ring[points.index(None) if None in points else 0]
            raise InputError(
                f"Cannot read line {number:,} of {path.name}: {' '.join(fields)[:60]!r}. A ring is three or more lines "
                "of a listed label, x and y. Only the Splus format is read: GeoBUGS exports it from any map."
            )
        yield label, np.array(points)


def _point(fields: list[str]) -> tuple[float, float] | None:
    try:
        x, y = map(float, fields[1:])
    except ValueError:
        return None
    return (x, y) if isfinite(x + y) else None


def _shape(rings: list[np.ndarray]) -> Any:
    """The format has no mark for a hole, so a ring inside an odd number of the area's other rings is one."""
    import shapely

    polygons = [shapely.Polygon(ring) for ring in rings]
    if len(polygons) < 2:
        return polygons[0] if polygons else None
    inner, outer = shapely.STRtree(polygons).query(polygons, predicate="within")
    areas = shapely.area(polygons)
    nested = areas[inner] < areas[outer]
    depth = np.bincount(inner[nested], minlength=len(rings))
    holes: dict[int, list[np.ndarray]] = {shell: [] for shell in range(len(rings)) if depth[shell] % 2 == 0}
    for hole, shell in zip(inner.tolist(), outer.tolist(), strict=True):
        if shell in holes and depth[hole] == depth[shell] + 1:
            holes[shell].append(rings[hole])
    return shapely.MultiPolygon([shapely.Polygon(rings[shell], inside) for shell, inside in holes.items()])
