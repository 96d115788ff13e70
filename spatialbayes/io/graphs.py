"""Neighbour files to libpysal graphs with text ids."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from spatialbayes.errors import InputError, listing, notify, require_choice
from spatialbayes.io import files
from spatialbayes.io.bugs import is_bugs_list
from spatialbayes.io.files import PathLike
from spatialbayes.io.graph_output import FORMATS, distinct_ids, format_by_suffix, one_way_pair, write_graph
from spatialbayes.io.ids import describe_unmatched, respell
from spatialbayes.io.links import Links, parse_bugs, parse_edges, parse_gal, parse_inla

if TYPE_CHECKING:
    from libpysal.graph import Graph

__all__ = ["read_graph", "write_graph"]


def read_graph(
    path: PathLike,
    *,
    ids: Iterable[Any] | None = None,
    format: str | None = None,
    positions: bool | None = None,
    encoding: str | None = None,
) -> Graph:
    """Read a neighbour graph, with text ids and with its islands.

    Parameters
    ----------
    ids
        The areas' ids, which the result follows in order and spelling. For a file that holds only positions, they
        must be in the file's order; without them, its numbers serve as ids.
    format
        ``"gal"``, ``"inla"``, ``"bugs"`` or ``"edges"``. Unless given, it is told from the suffix and the first line.
    positions
        Whether the numbers in a GAL file or an edge list are positions in `ids`, rather than ids themselves.
    encoding
        Detected unless given.

    Examples
    --------
    >>> graph = read_graph("counties.gal")  # doctest: +SKIP
    >>> graph = read_graph("scotland.graph", ids=areas.index)  # doctest: +SKIP
    """
    require_choice("format", format, [None, *FORMATS])
    file = files.local_file(path)
    known = None if ids is None else distinct_ids(ids)
    notes: list[str] = []
    text = files.as_text(files.read_bytes(file), file, encoding, notes)
    format = format or _find_format(text, file)
    if format == "edges":
        with files.readable(file, "an edge list", csv.Error):
            links = parse_edges(text, file, known, notes)
    else:
        links = {"gal": parse_gal, "inla": parse_inla, "bugs": parse_bugs}[format](text, file)
    if _holds_positions(links, known, positions, file):
        known, places = _place_by_position(links.labels, known, file, notes)
    else:
        known, places = _place_by_id(links.labels, known, file, notes)
    _check_absent(known, places, format, file, notes)
    graph = _build(links, known, places, file, notes)
    for note in notes:
        notify(note)
    return graph


def _find_format(text: str, file: Path) -> str:
    if is_bugs_list(text):
        return "bugs"
    if named := format_by_suffix(file):
        return named
    lines = [fields for line in text[:10_000].split("\n") if (fields := line.partition("#")[0].split())] or [[""]]
    if len(lines[0]) == 1 and lines[0][0].isdecimal():
        # GAL puts an area's neighbours on a line of their own.
        first = next((fields for fields in lines[1:] if fields[1:] != ["0"]), [])
        return "gal" if len(first) == 2 else "inla"
    return "gal" if len(lines[0]) >= 4 and lines[0][0] == "0" else "edges"


def _numbers(labels: pd.Index) -> np.ndarray | None:
    """Give the labels as integers, if that is all they are."""
    plain = all(map(re.compile(r"0|[1-9][0-9]{0,8}").fullmatch, labels.tolist()))
    return labels.astype(np.intp).to_numpy() if plain else None


def _holds_positions(links: Links, known: pd.Index | None, positions: bool | None, file: Path) -> bool:
    if positions is not None or links.positional is not None:
        return bool(links.positional if positions is None else positions)
    numbers = _numbers(links.labels)
    if numbers is None or numbers.min() > 1 or np.ptp(numbers) != len(numbers) - 1:
        return False
    if known is None:
        return True
    as_named = respell(links.labels, known, what=file.name)[0]
    if as_named.isin(known).all() and not np.array_equal(known.get_indexer(as_named), numbers - numbers.min()):
        raise InputError(
            f"The numbers in {file.name} could be the areas' ids or their positions in ids=, and the two give "
            "different graphs. Say which with positions=False or positions=True."
        )
    return True


def _place_by_position(
    labels: pd.Index, known: pd.Index | None, file: Path, notes: list[str]
) -> tuple[pd.Index, np.ndarray]:
    numbers = _numbers(labels)
    first = 0 if numbers is not None and numbers.min() == 0 else 1
    size = len(labels if known is None else known)
    if numbers is None or (known is None and numbers.max() - first >= size):
        raise InputError(f"{file.name} must number its areas in a run from 0 or 1, not as {listing(labels)}. Check it.")
    if known is None:
        known = pd.Index(np.arange(first, first + size).astype(str), dtype="str")
        notes.append(
            f"{file.name} holds positions and no ids, so its areas are called {first} to {known[-1]}. "
            "To name them, pass ids= in the file's order."
        )
    elif numbers.max() - first >= size:
        raise _wrong_count(file, numbers.max() - first + 1, size)
    elif first == 1 and numbers.max() < size:
        notes.append(f"Counted the positions in {file.name} from 1. Check that: neither 0 nor {size} appears in it.")
    return known, numbers - first


def _wrong_count(file: Path, found: int, given: int) -> InputError:
    return InputError(f"{file.name} has {found:,} areas but ids= has {given:,}. Give one id for each of its areas.")


def _place_by_id(labels: pd.Index, known: pd.Index | None, file: Path, notes: list[str]) -> tuple[pd.Index, np.ndarray]:
    if known is None:
        return labels, np.arange(len(labels))
    matched, respelled = respell(labels, known, what=file.name)
    places = known.get_indexer(matched)
    if (places < 0).any():
        hint = "" if _numbers(labels) is None else " If the file's numbers are positions in ids=, pass positions=True."
        raise InputError(f"{describe_unmatched(matched, known, what=file.name)} Correct them so that they agree.{hint}")
    notes += respelled
    return known, places


def _check_absent(known: pd.Index, places: np.ndarray, format: str, file: Path, notes: list[str]) -> None:
    """Only an edge list can leave an area out because it has no neighbours."""
    if len(places) < len(known) and format != "edges":
        raise _wrong_count(file, len(places), len(known))
    if len(places) < len(known):
        notes.append(f"These areas are not in {file.name}, and so are islands: {listing(known.delete(places))}.")


def _build(links: Links, ids: pd.Index, places: np.ndarray, file: Path, notes: list[str]) -> Graph:
    from libpysal.graph import Graph
    from scipy.sparse import csr_array

    table = pd.DataFrame({"focal": places[links.focal], "neighbour": places[links.neighbour], "weight": links.weights})
    table = table.drop_duplicates()
    wrong = ~np.isfinite(table.weight) | (table.weight < 0) | table.duplicated(["focal", "neighbour"])
    if wrong.any():
        pairs = [f"{ids[a]} to {ids[b]}" for a, b in table.loc[wrong, ["focal", "neighbour"]].head(10).to_numpy()]
        raise InputError(f"Each link in {file.name} needs one weight, not negative. Correct {listing(pairs)}.")
    table = table[table.weight > 0]
    if (loops := table.focal == table.neighbour).any():
        notes.append(f"Left out the links in {file.name} from an area to itself: {listing(ids[table.focal[loops]])}.")
        table = table[~loops]
    matrix = csr_array((table.weight, (table.focal, table.neighbour)), shape=(len(ids), len(ids)))
    if pair := one_way_pair(matrix, ids):
        notes.append(f"The graph in {file.name} is not symmetric, as a model needs it to be: {pair}.")
    return Graph.from_sparse(matrix, ids=ids.to_numpy(dtype=object))
