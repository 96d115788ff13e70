"""The form that every kind of table file is first read into: cells under a header, labelled by row of the file."""

import datetime
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spatialbayes.errors import InputError, listing
from spatialbayes.io.columns import name_key, no_such_column
from spatialbayes.io.ids import id_text
from spatialbayes.io.numerals import is_number
from spatialbayes.io.output import unguard_text

_QUOTED_CODE = re.compile(r'="[0-9]+"')
HEAD_ROWS = 200
MOST_COLUMNS = 20_000
MOST_CELLS = 200_000_000

Rows = Sequence[Sequence[Any]]


@dataclass
class Grid:
    """Cells as found. A column of `body` is numeric, or a categorical of stripped text and of stored numbers."""

    header: list[str]
    body: pd.DataFrame
    decimal: str | None = None
    """The decimal mark that this kind of file implies, if any."""
    fields: np.ndarray | None = None
    """How many fields each row of a text file has, where some may have too few."""


def require_cells(path: Path, rows: int, columns: int, most: int = MOST_CELLS) -> None:
    """Refuse a table that is too large, before memory is set aside for it."""
    if columns > MOST_COLUMNS or rows * columns > most:
        raise InputError(
            f"{path.name} spans {rows:,} rows and {columns:,} columns, beyond the limit of {MOST_COLUMNS:,} columns "
            f"or {most:,} cells. Delete stray cells, and keep only the part that the study needs."
        )


def clean_cell(cell: Any) -> Any:
    """Give a cell as stripped text, a number, or None for a blank."""
    if isinstance(cell, str):
        # Most of a long table's distinct cells are plain codes.
        if cell.isascii() and cell.isalnum():
            return cell
        text = unicodedata.normalize("NFC", cell).strip()
        # Some exports write ="01001" so that Excel keeps the zero.
        return text[2:-1] if _QUOTED_CODE.fullmatch(text) else unguard_text(text) or None
    if isinstance(cell, bool | datetime.date | datetime.time | datetime.timedelta):
        return str(cell)
    return cell


def as_cells(column: pd.Series) -> pd.Series:
    """Clean a column of text or mixed cells, doing the work once for each distinct value."""
    if column.dtype.kind in "iuf":
        return column
    codes, distinct = pd.factorize(column.to_numpy() if column.dtype == object else column)
    merged, cells = pd.factorize(np.array([*map(clean_cell, distinct.tolist()), None], dtype=object))
    categories = pd.Categorical.from_codes(merged, pd.Index(cells, dtype=object))
    return pd.Series(categories.take(codes), index=column.index, copy=False)


def make_grid(header: Sequence[Any], body: pd.DataFrame, first_row: int, decimal: str | None = None) -> Grid:
    """Clean the cells, and number the rows from `first_row`."""
    cells = pd.DataFrame(dict(enumerate(as_cells(column) for _, column in body.items())), copy=False)
    cells.index = pd.RangeIndex(first_row, first_row + len(cells))
    return Grid([" ".join(id_text(clean_cell(cell)).split()) for cell in header], cells, decimal)


def rows_naming(head: Rows, id: str) -> list[int]:
    """Give the positions of the rows that hold the id column's name."""
    key = name_key(id)
    return [number for number, row in enumerate(head) if any(name_key(clean_cell(c) or "") == key for c in row)]


def find_header(head: Rows, id: str | None, path: Path, notes: list[str]) -> int:
    """Give the position of the row of column names among a file's first rows, and note what stands above it."""
    filled = [{place for place, cell in enumerate(row) if clean_cell(cell) is not None} for row in head]
    if not any(filled):
        raise InputError(f"{path.name} has no table in its first {HEAD_ROWS} rows. Check the file and the sheet.")
    if id is None:
        position = _first_full_row(head, filled)
        _question_header(head[position], position, path, notes)
    elif named := rows_naming(head, id):
        # The details of an export may name the column too, in a shorter row.
        position = max(named, key=lambda number: len(filled[number]))
    else:
        raise no_such_column(id, [id_text(cell) for cell in head[_first_full_row(head, filled)]])
    if titles := [quote_row(row) for row, cells in zip(head[:position], filled, strict=False) if cells]:
        notes.append(f"Left out what stands above the column names in row {position + 1}: {listing(titles, 3)}.")
    return position


def quote_row(row: Sequence[Any]) -> str:
    """Show the start of a row in a message."""
    text = " ".join(filter(None, map(id_text, row)))
    return repr(text if len(text) <= 60 else text[:57] + "...")


def column_names(header: Sequence[str], width: int) -> list[str]:
    """Name every column. None of several namesakes keeps the bare name, so that none is taken for the other."""
    counts = Counter(header)
    padded = [*header, *[""] * (width - len(header))]
    return [
        name if name and counts[name] == 1 else f"{name} (column {place})" if name else f"column {place}"
        for place, name in enumerate(padded, start=1)
    ]


def _first_full_row(head: Rows, filled: list[set[int]]) -> int:
    """Find the first row that spans the columns in use. The first column often has no name, so it need not count."""
    wide = [cells for cells in filled if len(cells) > 1] or [cells for cells in filled if cells]
    last = wide[len(wide) // 2 :]
    used = sorted(place for place, count in Counter(p for row in last for p in row).items() if count > len(last) / 2)
    needed = set(used[1:] if len(used) > 1 else used)
    first = next((n for n, cells in enumerate(filled) if cells and cells >= needed), filled.index(wide[0]))
    # If that row holds numbers and the one above nearly spans the table, some column simply has no name.
    nearly = first > 0 and len(filled[first - 1]) > max(1, len(used) / 2)
    return first - 1 if nearly and _numbers_in(head[first]) and not _numbers_in(head[first - 1]) else first


def _numbers_in(row: Sequence[Any]) -> list[str]:
    return [id_text(cell) for cell in row if is_number(clean_cell(cell))]


def _question_header(row: Sequence[Any], position: int, path: Path, notes: list[str]) -> None:
    """Ages and years make good column names, and count up in even steps. Other numbers suggest a row of data."""
    numbers = _numbers_in(row)
    steps = set(np.diff([float(text) for text in numbers])) if all(map(str.isdecimal, numbers)) else set()
    if numbers and not (len(steps) == 1 and min(steps) in (1, 5, 10)):
        notes.append(
            f"Took row {position + 1} of {path.name} as the column names, though it holds numbers: {quote_row(row)}. "
            "If it is data, add a row of names above it."
        )
