"""CSV and its relatives, from text to a grid of cells."""

import csv
import io
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from spatialbayes.errors import InputError
from spatialbayes.io.columns import name_key
from spatialbayes.io.files import readable
from spatialbayes.io.grids import HEAD_ROWS, Grid, Rows, find_header, make_grid, require_cells
from spatialbayes.io.numerals import is_number, spell

_SAMPLE_CHARACTERS = 20_000
_LINE = re.compile(r".*\n|.+")
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\n', re.IGNORECASE)
_MANY_ROWS = 20_000


def find_delimiter(text: str) -> str | None:
    """Give the character between fields, or None if there seems to be one field to a line."""
    import clevercsv

    if hint := _EXCEL_HINT.match(text):
        return hint[1]
    start = text if len(text) <= _SAMPLE_CHARACTERS else text[:_SAMPLE_CHARACTERS].rsplit("\n", 1)[0]
    sample = "".join(line[0] for line in islice(_LINE.finditer(start), HEAD_ROWS))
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
    with readable(path, "a table", csv.Error, pd.errors.ParserError):
        head = list(islice(split_rows(text, delimiter), HEAD_ROWS))
        position = find_header(head, id, path, notes)
        # A footnote's unquoted commas can make it wider than the table.
        tail = [line.count(delimiter) + 1 for line in text[-_SAMPLE_CHARACTERS:].split("\n") if '"' not in line]
        width, lines = max([*map(len, head), *tail]), text.count("\n") + 1
        require_cells(path, lines, width)
        names, sample = head[position], head[position + 1 :]
        mark = "." if delimiter == "," else None
        shown = decimal or _decimal_shown(sample, mark)
        quantities = _quantities(names, sample, id, shown) if lines > _MANY_ROWS else set()
        read = partial(_read_body, text, head[: position + 1], width, delimiter, shown)
        body = _keeping_text(read, set(range(width)) - quantities, _wordy(sample))
        # Columns that pandas has parsed no longer show their decimal mark.
        grid = make_grid(names, body, position + 2, shown if quantities else mark)
        _refuse_swallowed_rows(grid, delimiter, path)
        if _may_be_short(grid):
            grid.fields = np.fromiter(map(len, split_rows(text, delimiter)), dtype=np.intp)[position + 1 :]
    return grid


def _decimal_shown(rows: Rows, usual: str | None) -> str | None:
    cells = {cell for row in rows for cell in row if "." in cell or "," in cell}
    shown = [
        mark for mark, other in [(".", ","), (",", ".")] if any(spell(c, mark) and not spell(c, other) for c in cells)
    ]
    return usual if not shown else shown[0] if len(shown) == 1 else None


def _quantities(header: list[str], rows: Rows, id: str | None, decimal: str | None) -> set[int]:
    """Pick the columns that pandas may parse itself: plain numbers of varying width, which padded codes never have."""
    fraction = rf"(?:[{decimal}][0-9]+)?" if decimal else ""
    plain = re.compile(rf"-?(?:0|[1-9][0-9]{{0,14}}){fraction}(?:[eE][+-]?[0-9]+)?")
    return {
        place
        for place, (name, *cells) in enumerate(zip(header, *(r for r in rows if len(r) == len(header)), strict=True))
        if name_key(name) != name_key(id or "")
        and all(map(plain.fullmatch, filter(None, cells)))
        and len({len(cell) for cell in cells if cell}) > 1
    }


def _wordy(rows: Rows) -> set[int]:
    """Pick the columns whose first cells are all words."""
    columns = enumerate(zip(*filter(None, rows), strict=False))
    return {place for place, cells in columns if all(cell and not is_number(cell) for cell in cells)}


def _keeping_text(read: Callable[[set[int]], pd.DataFrame], texts: set[int], wordy: set[int]) -> pd.DataFrame:
    """Read with `texts` as text. pandas is twice as quick where it finds that out for itself, so `wordy` ones try."""
    body = read(texts - wordy)
    return body if all(body[place].dtype == "str" for place in texts & wordy) else read(texts)


def _read_body(
    text: str, above: Rows, width: int, delimiter: str, decimal: str | None, texts: set[int]
) -> pd.DataFrame:
    lines = sum(1 + "".join(row).count("\n") for row in above)
    source = io.BytesIO(text.encode())
    source.seek(sum(len(line[0].encode()) for line in islice(_LINE.finditer(text), lines)))
    with _rows_counted_from(len(above)), warnings.catch_warnings():
        # A column that mixes parsed numbers with text is what a spreadsheet gives too.
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        body = pd.read_csv(
            source,
            sep=delimiter,
            # pandas cuts the first row of each chunk to size without a word, so a spare column catches the excess.
            names=range(width + 1),
            header=None,
            # Not "category": pandas 3.1 reads the categories as numbers, and drops their leading zeros.
            dtype=dict.fromkeys(texts, object),
            # While the mark is unknown, one that never occurs leaves any column with a point or comma as text.
            decimal=decimal or "\x01",
            keep_default_na=False,
            na_values=[""],
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    return body if body[width].notna().any() else body.drop(columns=width)


@contextmanager
def _rows_counted_from(skipped: int) -> Iterator[None]:
    """Reword pandas' complaints, which count rows from where it began to read."""
    try:
        yield
    except pd.errors.ParserError as error:
        if long := re.search(r"in line (\d+)", str(error)):
            raise csv.Error(f"row {skipped + int(long[1])} has more fields than there are column names") from error
        if unclosed := re.search(r"starting at row (\d+)", str(error)):
            raise csv.Error(f"a quotation mark in row {skipped + int(unclosed[1]) + 1} is never closed") from error
        raise


def _refuse_swallowed_rows(grid: Grid, delimiter: str, path: Path) -> None:
    """Two stray quotes make everything between them one cell, and the rows in it would vanish."""
    for _, column in grid.body.select_dtypes("category").items():
        for cell in column.cat.categories.tolist():
            if "\n" in str(cell) and cell.count(delimiter) >= max(len(grid.header) - 1, 2):
                raise InputError(
                    f"A quotation mark in row {(column == cell).idxmax()} of {path.name} is closed only on a later "
                    f"line, so that rows have run together: {cell[:60]!r}. Remove or close the quotation mark."
                )


def _may_be_short(grid: Grid) -> bool:
    """pandas pads a short row with blanks, so only a row of data that ends in a blank can have been short."""
    named = max(place for place, name in enumerate(grid.header) if name)
    suspects = grid.body[grid.body[named].isna()]
    return bool((suspects.notna().sum(axis=1) > 1).any())
