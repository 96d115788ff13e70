"""What a neighbour file says, before its areas are given ids, and the parser of each format."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spatialbayes.errors import InputError, listing
from spatialbayes.io.bugs import parse_bugs_list
from spatialbayes.io.columns import as_numbers, name_key
from spatialbayes.io.delimited import find_delimiter, split_rows
from spatialbayes.io.grids import HEAD_ROWS, clean_cell, quote_row
from spatialbayes.io.ids import id_texts
from spatialbayes.io.margins import is_note
from spatialbayes.io.numerals import is_number

_END_NAME = re.compile(r"from|to|focal|neighbou?r|source|target|origin|destination|i|j|(?:node|id)[ _]?[12ijab]")
_MOST_FIELDS = 10
_WEIGHT_NAMES = ("weight", "weights", "w", "wij")


@dataclass
class Links:
    """Areas as the file labels them, and directed links between positions in that list."""

    labels: pd.Index
    focal: np.ndarray
    neighbour: np.ndarray
    weights: np.ndarray
    positional: bool | None
    """Whether the labels are only positions; None where the format allows either."""


def parse_gal(text: str, path: Path) -> Links:
    """Read GAL. The short header, with only a count, does not say whether areas are numbered or named."""
    first, _, rest = text.lstrip().partition("\n")
    header = first.split()
    count = header[1] if len(header) > 1 and header[0] == "0" else first.strip()
    return _parse_records(count, rest.split(), path, "GAL", positional=None if len(header) < 4 else False)


def parse_inla(text: str, path: Path) -> Links:
    """Read an INLA graph: a stream of integers, in which line breaks mean nothing."""
    count, *tokens = re.sub(r"#.*", "", text).split() or [""]
    return _parse_records(count, tokens, path, "INLA", positional=True)


def _parse_records(count: str, tokens: list[str], path: Path, kind: str, positional: bool | None) -> Links:
    """Both formats give each area's label, its number of neighbours, and their labels."""

    def fault(problem: str) -> InputError:
        return InputError(f"{path.name} is not a whole {kind} file: {problem}. Correct it, or name its format=.")

    if not re.fullmatch(r"[0-9]{1,9}", count):
        raise fault(f"it must begin with the number of areas, not {count[:40]!r}")
    labels, sizes, neighbours, position = [], [], [], 0
    while position < len(tokens):
        label, size = tokens[position], "".join(tokens[position + 1 : position + 2])
        if not re.fullmatch(r"[0-9]{1,9}", size) or position + 2 + int(size) > len(tokens):
            raise fault(f"area {label!r} is not followed by a count and that many neighbours")
        labels.append(label)
        sizes.append(int(size))
        neighbours += tokens[position + 2 : position + 2 + int(size)]
        position += 2 + int(size)
    texts = id_texts([*labels, *neighbours])
    areas, ends = texts[: len(labels)], texts[len(labels) :]
    if len(areas) != int(count) or not len(areas):
        raise fault(f"it promises {int(count):,} areas and lists {len(areas):,}")
    if not areas.is_unique:
        raise fault(f"it has more than one entry for {listing(areas[areas.duplicated()].unique())}")
    places = areas.get_indexer(ends)
    if (places < 0).any():
        raise fault(f"it has no entry for the neighbours {listing(ends[places < 0].unique())}")
    return Links(areas, np.repeat(np.arange(len(areas)), sizes), places, np.ones(len(places)), positional)


def parse_bugs(text: str, path: Path) -> Links:
    """Read adj, num and any weights from a BUGS data list."""
    arrays = {name: array.ravel() for name, array in parse_bugs_list(text, path).items()}
    if "adj" not in arrays or "num" not in arrays:
        raise InputError(f"The BUGS list in {path.name} needs adj and num, but has {listing(arrays)}. Rename them so.")
    sizes, places = arrays["num"], arrays["adj"]
    weights = arrays.get("weights", np.ones(len(places)))
    total = arrays.get("sumNumNeigh", np.array([len(places)]))
    rules = {
        "num must hold whole numbers, none negative": len(sizes) and np.all((sizes >= 0) & (sizes == np.rint(sizes))),
        f"num adds up to {sizes.sum():.0f} but adj has {len(places)} entries": sizes.sum() == len(places),
        f"sumNumNeigh is not {len(places)}, the length of adj": total.tolist() == [len(places)],
        f"adj must hold positions from 1 to {len(sizes)}": np.isin(places, np.arange(1, len(sizes) + 1)).all(),
        "weights must be as long as adj": len(weights) == len(places),
    }
    for rule, holds in rules.items():
        if not holds:
            raise InputError(f"In the BUGS list in {path.name}, {rule}. Correct it, or export it again.")
    focal = np.repeat(np.arange(len(sizes)), sizes.astype(np.intp))
    return Links(id_texts(np.arange(1, len(sizes) + 1)), focal, places.astype(np.intp) - 1, weights, positional=True)


def parse_edges(text: str, path: Path, known: pd.Index | None, notes: list[str]) -> Links:
    """Read pairs of ids, with weights in any third column. An id with no partner is an area with no link there."""
    delimiter = find_delimiter(text) or " "
    rows = [cells for row in split_rows(text, delimiter) if any(cells := [clean_cell(cell) for cell in row])]
    rows = _without_margins(rows, path, notes)
    width = max(map(len, rows), default=0)
    if not 0 < width <= _MOST_FIELDS:
        raise _not_edges(path)
    rows = [row + [None] * (width - len(row)) for row in rows]
    table = _without_header(pd.DataFrame(rows, dtype=object), path, known, notes).dropna(axis=1, how="all")
    if table.empty or table.shape[1] > 3 or table.iloc[:, 0].isna().any():
        raise _not_edges(path)
    table = table.set_axis(range(table.shape[1]), axis=1).reindex(columns=range(max(table.shape[1], 2)))
    ends = id_texts([*table[0], *table[1]])
    labels = ends[ends != ""].unique()
    focal, neighbour = labels.get_indexer(ends).reshape(2, -1)
    weights = as_numbers(table[2], what=f"the weights in {path.name}") if 2 in table else np.ones(len(table))
    linked = (neighbour >= 0) & (weights != 0)
    if not linked.any():
        notes.append(f"{path.name} has no row with two ids, so every area is an island.")
    focal, neighbour, weights = focal[linked], neighbour[linked], weights[linked]
    # A list in which no pair appears both ways round gives each link once.
    if not np.isin((focal * len(labels) + neighbour)[focal != neighbour], neighbour * len(labels) + focal).any():
        focal, neighbour, weights = np.append(focal, neighbour), np.append(neighbour, focal), np.tile(weights, 2)
    return Links(labels, focal, neighbour, weights, positional=False)


def _without_margins(rows: list[list[Any]], path: Path, notes: list[str]) -> list[list[Any]]:
    """Leave out titles above the column names, and footnotes, which would pass for areas."""
    start = next((number for number, row in enumerate(rows[:HEAD_ROWS]) if _names_ends(row)), 0)
    # Areas may be called "i", "j" or "id1", so such short names head the columns only if no row above could be a link.
    if any(any(row[1:]) for row in rows[:start]) and min(map(len, rows[start][:2])) <= 3:
        start = 0
    end = len(rows)
    while end > start and is_note(rows[end - 1][0] or "") and not any(rows[end - 1][1:]):
        end -= 1
    if margins := [*rows[:start], *rows[end:]]:
        notes.append(f"Left out the titles and notes in {path.name}: {listing(map(quote_row, margins), 3)}.")
    return rows[start:end]


def _names_ends(row: list[Any]) -> bool:
    return len(row) > 1 and all(_END_NAME.fullmatch(name_key(cell)) for cell in row[:2])


def _not_edges(path: Path) -> InputError:
    return InputError(
        f"{path.name} is not an edge list, in which each row has two ids and perhaps a third column named weight. "
        "Remove any other columns, or name the file's format=."
    )


def _without_header(table: pd.DataFrame, path: Path, known: pd.Index | None, notes: list[str]) -> pd.DataFrame:
    if pd.isna(table.iloc[0, 0]) and table.shape[1] > 2:
        # R and pandas put row numbers first, under no name.
        table = table.iloc[:, 1:]
    first = table.iloc[0].dropna().tolist()
    elsewhere = {*table.iloc[1:, :2].to_numpy().ravel(), *([] if known is None else known)}
    is_named = _names_ends(first)
    seen = [cell in elsewhere for cell in first[:2]]
    is_link = all(seen) if is_named else any(seen) or any(map(is_number, first)) or len(first) < 2 or len(table) == 1
    if is_link:
        return table
    if len(first) > 2 and name_key(first[2]) not in _WEIGHT_NAMES:
        raise _not_edges(path)
    if not is_named:
        notes.append(f"Took the first row of {path.name}, {listing(first)}, as column names and not as a link.")
    return table.iloc[1:]
