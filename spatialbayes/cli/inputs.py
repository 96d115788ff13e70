"""From command-line options to the frames and graphs that the library takes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from spatialbayes.cli.options import Counts, Files, Links
from spatialbayes.errors import InputError
from spatialbayes.geography.adjacency import adjacency
from spatialbayes.geography.edits import edit_graph
from spatialbayes.io.boundaries import read_areas
from spatialbayes.io.graphs import read_graph
from spatialbayes.io.ids import as_ids
from spatialbayes.io.tables import read_table
from spatialbayes.rates.indirect import expected_counts

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


def names(values: Sequence[str]) -> list[str]:
    """Column names given one by one or with commas between them."""
    return [name.strip() for value in values for name in value.split(",") if name.strip()]


def input_paths(boundaries: Path, files: Files, *groups: Links | Counts) -> list[Path]:
    given = [value for group in (files, *groups) for value in asdict(group).values() if isinstance(value, Path)]
    return [boundaries, *given, *(Path(value) for value in files.recode if "=" not in value)]


def read_inputs(boundaries: Path, files: Files) -> tuple[GeoDataFrame, pd.DataFrame, str]:
    """The map, the table, and the name of the table's id column."""
    areas = read_areas(boundaries, id=files.id, layer=files.layer, encoding=files.areas_encoding, merge=files.merge)
    if files.data is None:
        return areas, pd.DataFrame(areas.drop(columns=areas.active_geometry_name)), files.id
    id = files.data_id or files.id
    options = {name: getattr(files, name) for name in ("sheet", "encoding", "decimal", "delimiter")}
    return areas, read_table(files.data, id=id, **options), id


def recoding(files: Files) -> pd.Series | None:
    pairs: list[Sequence[str]] = []
    for value in files.recode:
        if "=" in value:
            pairs.append(value.split("=", 1))
        elif (table := read_table(value)).shape[1] == 2:
            pairs += zip(*(as_ids(column, what=f"{name} in {value}") for name, column in table.items()), strict=True)
        else:
            raise InputError(f"{value} must have a header and two columns: the old ids, then the new ones.")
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
        return adjacency(areas, **rule, **edits)
    if Links(**rule) != Links():
        raise InputError("--graph gives the neighbours, so --rule, --tolerance, --k and --distance do not apply.")
    graph = read_graph(links.graph, ids=areas.index, positions=links.positions)
    return edit_graph(graph, areas=areas, **edits) if any(edits.values()) else graph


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


def stratified(table: pd.DataFrame, id: str, areas: GeoDataFrame, files: Files, counts: Counts) -> dict[str, Any]:
    """The arguments that indirect and direct standardisation share."""
    if counts.expected or (counts.cases is None) != counts.case_rows:
        raise InputError("--strata needs either --cases or --case-rows, and makes its own expected counts.")
    populations = None
    if counts.populations:
        their_id = counts.populations_id or id
        populations = read_table(counts.populations, id=their_id, sheet=counts.populations_sheet)
        populations = populations.rename(columns={their_id: id})
    columns = {"id": id, "cases": counts.cases, "population": counts.population}
    return columns | {
        "populations": populations,
        "areas": areas,
        "unmatched": files.unmatched,
        "recode": recoding(files),
    }


def standardised(table: pd.DataFrame, counts: Counts, shared: dict[str, Any]) -> pd.DataFrame:
    """One row for each area, with ``observed`` and ``expected``."""
    reference = read_table(counts.reference) if counts.reference else None
    return expected_counts(table, strata=names(counts.strata), reference=reference, **shared)


def refuse_stray_options(counts: Counts) -> None:
    if not counts.strata and (counts.populations or counts.reference or counts.case_rows):
        raise InputError("--populations, --reference and --case-rows are for standardising, and need --strata.")
