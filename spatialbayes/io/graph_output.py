"""Graphs to neighbour files."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from spatialbayes.errors import InputError, listing, require_choice
from spatialbayes.io.areas import as_areas
from spatialbayes.io.bugs import format_vector
from spatialbayes.io.files import PathLike
from spatialbayes.io.ids import as_ids, match_ids
from spatialbayes.io.output import atomic_path, guard_text

if TYPE_CHECKING:
    from scipy.sparse import csr_array

FORMATS = ("gal", "inla", "bugs", "edges")
_SUFFIXES = {".gal": "gal", ".graph": "inla", ".inla": "inla", ".bugs": "bugs", ".csv": "edges"}


def write_graph(graph: Any, path: PathLike, *, format: str | None = None, ids: Iterable[Any] | None = None) -> None:
    """Write a symmetric libpysal ``Graph`` or ``W``, with its islands.

    Parameters
    ----------
    format
        ``"gal"``, ``"inla"``, ``"bugs"`` or ``"edges"``. Unless given, it follows the suffix: .gal, .graph, .txt or
        .bugs, and .csv.
    ids
        The order in which to write the areas, if not the graph's own. INLA and BUGS files hold only positions, so
        this should be the order of the data that will go with them.

    Examples
    --------
    >>> write_graph(graph, "districts.graph", ids=table["code"])  # doctest: +SKIP
    """
    file = Path(path)
    format = format or format_by_suffix(file) or ("bugs" if file.suffix.lower() == ".txt" else None)
    require_choice(f"The format of {file.name}", format, FORMATS)
    matrix, labels = _ordered_matrix(graph, ids)
    if pair := one_way_pair(matrix, labels):
        raise InputError(
            f"Only a symmetric graph can be written, but {pair}. Add the missing link, or undo row-standardisation "
            "with graph.transform('b')."
        )
    if format in ("gal", "inla") and (matrix.data != 1).any():
        raise InputError(
            f"The {format} format holds no weights. Write an edge list, or drop them with graph.transform('b')."
        )
    text = {"gal": _gal, "inla": _inla, "bugs": _bugs, "edges": _edges}[str(format)](matrix, labels.tolist())
    with atomic_path(file) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")


def format_by_suffix(file: Path) -> str | None:
    """Give the format that a file's name implies, if any."""
    return _SUFFIXES.get(Path(file.name.lower().removesuffix(".gz")).suffix)


def distinct_ids(ids: Iterable[Any]) -> pd.Index:
    """Give ids, or those of a frame of areas, as text, refusing repeats."""
    labels = as_areas(ids).index if isinstance(ids, pd.DataFrame) else as_ids(ids, what="ids=")
    if not labels.is_unique:
        raise InputError(f"Each area needs its own id. Remove the repeats of {listing(labels[labels.duplicated()])}.")
    return labels


def one_way_pair(matrix: csr_array, ids: pd.Index) -> str | None:
    """Describe a link that is not the same in both directions, if there is one."""
    rows, columns = (matrix > matrix.T).nonzero()
    if not len(rows):
        return None
    back = "has a smaller weight" if matrix[columns[0], rows[0]] else "is missing"
    return f"{ids[rows[0]]} lists {ids[columns[0]]} as a neighbour, and the link back {back}"


def _ordered_matrix(graph: Any, ids: Iterable[Any] | None) -> tuple[csr_array, pd.Index]:
    from libpysal.graph import Graph
    from libpysal.weights import W
    from scipy.sparse import csr_array

    if not isinstance(graph, Graph | W):
        raise InputError(f"The graph must be a libpysal Graph or W, not a {type(graph).__name__}.")
    labels = distinct_ids(graph.unique_ids if isinstance(graph, Graph) else graph.id_order)
    matrix = csr_array(graph.sparse, dtype=np.float64, copy=True)
    if ids is not None:
        wanted = distinct_ids(ids)
        if len(wanted) != len(labels):
            raise InputError(f"The graph has {len(labels):,} areas but ids= has {len(wanted):,}. List each area once.")
        order = labels.get_indexer(match_ids(wanted, labels, what="ids="))
        matrix, labels = matrix[order][:, order], wanted
    # libpysal stores an island as a link to itself with weight zero.
    matrix.eliminate_zeros()
    matrix.sort_indices()
    if (loops := matrix.diagonal() != 0).any():
        raise InputError(f"An area cannot be its own neighbour. Remove that link from {listing(labels[loops])}.")
    return matrix, labels


def _neighbours(matrix: csr_array) -> list[list[int]]:
    return [places.tolist() for places in np.split(matrix.indices, matrix.indptr[1:-1])]


def _gal(matrix: csr_array, ids: list[str]) -> str:
    if spaced := [repr(id) for id in ids if len(id.split()) > 1]:
        raise InputError(f"GAL cannot hold ids with spaces, such as {listing(spaced, 3)}. Write a .csv edge list.")
    # The long header tells readers that the labels are ids and not positions.
    lines = [f"0 {len(ids)} areas id"]
    for id, places in zip(ids, _neighbours(matrix), strict=True):
        lines += [f"{id} {len(places)}", " ".join(ids[place] for place in places)]
    return "\n".join(lines) + "\n"


def _inla(matrix: csr_array, ids: list[str]) -> str:
    records = [[n, len(places), *(p + 1 for p in places)] for n, places in enumerate(_neighbours(matrix), start=1)]
    return "".join(" ".join(map(str, record)) + "\n" for record in [[len(ids)], *records])


def _bugs(matrix: csr_array, ids: list[str]) -> str:
    vectors = {"num": np.diff(matrix.indptr), "adj": matrix.indices + 1, "weights": matrix.data}
    entries = [format_vector(name, values.tolist()) for name, values in vectors.items()]
    return "list(" + ",\n".join([*entries, f"sumNumNeigh = {matrix.nnz}"]) + ")\n"


def _edges(matrix: csr_array, ids: list[str]) -> str:
    """Write each link both ways round, and an island as an id with no partner, so that the areas keep their order."""
    width = 3 if (matrix.data != 1).any() else 2
    names, weights = [guard_text(id) for id in ids], iter(matrix.data.tolist())
    rows = [["focal", "neighbor", "weight"]]
    for name, places in zip(names, _neighbours(matrix), strict=True):
        rows += [[name, names[place], next(weights)] for place in places] or [[name, "", ""]]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(row[:width] for row in rows)
    return text.getvalue()
