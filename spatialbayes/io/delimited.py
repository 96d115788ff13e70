"""CSV and its relatives, from text to a grid of cells."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from spatialbayes.errors import InputError
from spatialbayes.io.columns import name_key
from spatialbayes.io.files import readable
from spatialbayes.io.grids import HEAD_ROWS, Grid, Rows, find_header, make_grid, require_cells
from spatialbayes.io.numerals import spell

_SAMPLE_CHARACTERS = 10_000
_LINE = re.compile(r".*\n|.+")
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\n', re.IGNORECASE)
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?")
_MANY_ROWS = 20_000


def find_delimiter(text: str) -> str | None:
    """Give the character between fields, or None if there seems to be one field to a line."""
    import clevercsv

    if hint := _EXCEL_HINT.match(text):
        return hint[1]
    sample = text if len(text) <= _SAMPLE_CHARACTERS else text[:_SAMPLE_CHARACTERS].rsplit("\n", 1)[0]
    dialect = clevercsv.Detector().detect(sample, delimiters=",;\t|")
    return (dialect.delimiter or None) if dialect else None


def split_rows(text: str, delimiter: str) -> Iterator[list[str]]:
    """Split text into rows of fields, lazily."""
    return csv.reader((line[0] for line in _LINE.finditer(text)), delimiter=delimiter, skipinitialspace=True)


def delimited_grid(
    text: str, path: Path, id: str | None, delimiter: str | None, decimal: str | None, notes: list[str]
) -> Grid:
    """Read delimited text: the first rows one by one, to find the header, and the rest in one call to pandas."""
    delimiter = delimiter or find_delimiter(text) or ","
    with readable(path, "a table with paired quotes and equally long rows", csv.Error, pd.errors.ParserError):
        head = list(islice(split_rows(text, delimiter), HEAD_ROWS))
        position = find_header(head, id, path, notes)
        # A footnote's unquoted commas can make it wider than the table.
        tail = [line.count(delimiter) + 1 for line in text[-_SAMPLE_CHARACTERS:].split("\n") if '"' not in line]
        width, lines = max([*map(len, head), *tail]), text.count("\n") + 1
        require_cells(path, lines, width)
        fast = lines > _MANY_ROWS and delimiter == "," and decimal != ","
        quantities = _quantities(head[position], head[position + 1 :], id) if fast else set()
        body = _read_body(text, delimiter, position, width, quantities)
        grid = make_grid(head[position], body, position + 2, "." if delimiter == "," else None)
        _refuse_swallowed_rows(grid, delimiter, path)
        if _may_be_short(grid):
            grid.fields = np.fromiter(map(len, split_rows(text, delimiter)), dtype=np.intp)[position + 1 :]
    return grid


def _quantities(header: list[str], rows: Rows, id: str | None) -> set[int]:
    """Pick the columns that pandas may parse itself: plain numbers of varying width, which padded codes never have."""
    rows = [row for row in rows if len(row) == len(header)]
    if any("," in cell and spell(cell, ",") for row in rows for cell in row):
        return set()
    return {
        place
        for place, (name, *cells) in enumerate(zip(header, *rows, strict=True))
        if name_key(name) != name_key(id or "")
        and all(map(_PLAIN_NUMBER.fullmatch, filter(None, cells)))
        and len({len(cell) for cell in cells if cell}) > 1
    }


def _read_body(text: str, delimiter: str, header: int, width: int, quantities: set[int]) -> pd.DataFrame:
    rows = split_rows(text, delimiter)
    lines = sum(1 + sum(cell.count("\n") for cell in row) for row in islice(rows, header + 1))
    # Blank lines in place of the header keep the line numbers in pandas' messages true.
    data = ("\n" * (header + 1) + "".join(text.split("\n", lines)[lines:])).encode()
    body = pd.read_csv(
        io.BytesIO(data),
        sep=delimiter,
        names=range(width),
        header=None,
        # Not "category": pandas 3.1 reads the categories as numbers, and drops their leading zeros.
        dtype={place: object for place in range(width) if place not in quantities},
        keep_default_na=False,
        na_values=[""],
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
    )
    return body.iloc[header + 1 :]


def _refuse_swallowed_rows(grid: Grid, delimiter: str, path: Path) -> None:
    """Two stray quotes make everything between them one cell, and the rows in it would vanish."""
    for _, column in grid.body.select_dtypes("category").items():
        for cell in column.cat.categories.tolist():
            if "\n" in cell and cell.count(delimiter) >= max(len(grid.header) - 1, 2):
                raise InputError(
                    f"A quotation mark in row {(column == cell).idxmax()} of {path.name} is closed only on a later "
                    f"line, so that rows have run together: {cell[:60]!r}. Remove or close the quotation mark."
                )


def _may_be_short(grid: Grid) -> bool:
    """pandas pads a short row with blanks, so only a row of data that ends in a blank can have been short."""
    named = max(place for place, name in enumerate(grid.header) if name)
    suspects = grid.body[grid.body[named].isna()]
    return bool((suspects.notna().sum(axis=1) > 1).any())
