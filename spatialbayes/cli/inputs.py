"""From command-line options to the frames and graphs that the library takes."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from spatialbayes.cli.options import Counts, Files, Links
from spatialbayes.cli.wording import recorded_notices
from spatialbayes.errors import DataNotice, InputError
from spatialbayes.geography.adjacency import adjacency
from spatialbayes.geography.edits import edit_graph
from spatialbayes.io.boundaries import read_areas
from spatialbayes.io.columns import name_key
from spatialbayes.io.graphs import read_graph
from spatialbayes.io.tables import read_table

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


def names(values: Sequence[str]) -> list[str]:
    """Column names given one by one or with commas between them."""
    return [name.strip() for value in values for name in value.split(",") if name.strip()]


def _is_pair(recode: str) -> bool:
    return "=" in recode and not Path(recode).is_file()


def input_paths(boundaries: Path, files: Files, *groups: Links | Counts) -> list[Path]:
    given = [value for group in (files, *groups) for value in asdict(group).values() if isinstance(value, Path)]
    return [boundaries, *given, *(Path(value) for value in files.recode if not _is_pair(value))]


def read_by_id(path: Path, id: str, option: str, **options: Any) -> pd.DataFrame:
    """Read a table, pointing to the ``option`` that names its id column if that is not found."""
    try:
        return read_table(path, id=id, **options)
    except InputError as error:
        if str(error).startswith(f"There is no column {id!r}"):
            raise InputError(f"{error} Name the column of ids in {path.name} with {option}.") from None
        raise


def read_inputs(boundaries: Path, files: Files) -> tuple[GeoDataFrame, pd.DataFrame, str]:
    """The map, the table, and the name of the table's id column."""
    options = {name: getattr(files, name) for name in ("sheet", "encoding", "decimal", "delimiter")}
    if files.data is None and (stray := [name for name in ("data_id", *options) if getattr(files, name)]):
        raise InputError(f"{stray[0]}= describes a table, so name that with --data.")
    with recorded_notices(encoding="areas_encoding"):
        areas = read_areas(boundaries, id=files.id, layer=files.layer, encoding=files.areas_encoding, merge=files.merge)
    if files.data is None:
        return areas, pd.DataFrame(areas.drop(columns=areas.active_geometry_name)), files.id
    id = files.data_id or files.id
    # The options say which of the map's columns the table refers to, so a namesake of the table's must not compete.
    namesakes = [name for name in areas.columns if name_key(name) == name_key(id) != name_key(files.id)]
    return areas.drop(columns=namesakes), read_by_id(files.data, id, "--data-id", **options), id


def _read_recodes(path: str, known: pd.Index) -> list[tuple[str, str]]:
    table = read_table(path)
    if table.shape[1] != 2 or table.columns[1].lstrip("0") in known.str.lstrip("0"):
        raise InputError(f"{path} must have a header and two columns: the old ids, then the new ones.")
    with warnings.catch_warnings(action="ignore", category=DataNotice):
        # An id such as 1.10 keeps its spelling only when its column is named as the id.
        return list(zip(*(read_table(path, id=name)[name] for name in table.columns), strict=True))


def recoding(files: Files, known: pd.Index) -> pd.Series | None:
    """``--recode`` as new ids by old id."""
    pairs: list[Sequence[str]] = []
    for value in files.recode:
        pairs += [value.split("=", 1)] if _is_pair(value) else _read_recodes(value, known)
    return pd.Series([new for _, new in pairs], [old for old, _ in pairs]) if pairs else None


def _pairs(values: Sequence[str]) -> list[tuple[str, str]]:
    if wrong := [value for value in values if value.count(",") != 1]:
        raise InputError(f"A link is two ids with a comma between them, such as S06,S03, not {wrong[0]!r}.")
    return [(value.split(",")[0], value.split(",")[1]) for value in values]


def graph_for(areas: GeoDataFrame, links: Links) -> Any:
    """The graph that the options ask for, or None for the library's default."""
    if links == Links():
        return None
    edits: dict[str, Any] = {
        "add": _pairs(links.add),
        "remove": _pairs(links.remove),
        "join_islands": links.join_islands,
    }
    rule = {name: getattr(links, name) for name in ("rule", "tolerance", "k", "distance")}
    if links.graph is None:
        if links.positions is not None:
            raise InputError("--positions describes a neighbour file, so name that with --graph.")
        return adjacency(areas, **rule, **edits)
    if Links(**rule) != Links():
        raise InputError("--graph gives the neighbours, so --rule, --tolerance, --k and --distance do not apply.")
    graph = read_graph(links.graph, ids=areas.index, positions=links.positions)
    return edit_graph(graph, areas=areas, **edits) if any(edits.values()) else graph


def graph_options(areas: GeoDataFrame, links: Links) -> dict[str, Any]:
    """Only a graph from a file can be in the wrong order; one by distance need not resemble the borders."""
    return {"graph": graph_for(areas, links), "trust_graph": links.trust_graph or links.graph is None}


def hidden_ranges(values: Sequence[str]) -> Any:
    """``--suppressed`` as `fit` takes it."""
    ranges = {}
    for value in values:
        if not (match := re.fullmatch(r"(?:(.*)=)?(?:(\d+)[-,:](\d+)|missing)", value.strip())):
            raise InputError(f"--suppressed takes a range such as 0-9, or a marker and its range, not {value!r}.")
        ranges["" if match[1] == "blank" else match[1]] = match[2] and (int(match[2]), int(match[3]))
    if None in ranges and len(values) > 1:
        raise InputError("With several --suppressed ranges, each needs its marker, as in '*=1-4'.")
    return ranges.get(None, ranges) or None
