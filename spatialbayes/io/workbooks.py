"""One sheet of a spreadsheet, as a grid of cells."""

import io
import re
import warnings
from pathlib import Path
from typing import Any

import pandas as pd

from spatialbayes.errors import InputError, listing
from spatialbayes.io import files
from spatialbayes.io.columns import name_key
from spatialbayes.io.grids import HEAD_ROWS, Grid, find_header, make_grid, require_cells, rows_naming

MOST_SHEET_CELLS = 50_000_000
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_DIMENSION = re.compile(rb'dimension ref="(?:[A-Z]+[0-9]+:)?([A-Z]{1,3})([0-9]{1,9})"')
_NO_VALUE = re.compile(
    rb'<c r="([A-Z]+[0-9]+)"(?: s="[0-9]+")?(?: t="e"|(?: t="n")?><f[^<>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>)'
)


def is_workbook(data: bytes) -> bool:
    """Go by the contents, because CDC WONDER and others name tab-separated text .xls."""
    return data.startswith((_ZIP, _OLD_EXCEL))


def workbook_grid(data: bytes, path: Path, id: str | None, sheet: str | int | None, notes: list[str]) -> Grid:
    """Read the stored values of a sheet. Formulas and macros are never run."""
    from python_calamine import CalamineError, CalamineWorkbook

    with files.readable(path, "a spreadsheet", CalamineError):
        if data.startswith(_ZIP):
            _check_archive(data, path, notes)
        with warnings.catch_warnings():
            # The option that it asks for does not exist in earlier releases.
            warnings.filterwarnings("ignore", ".*load_merged_cells", DeprecationWarning)
            book = CalamineWorkbook.from_filelike(io.BytesIO(data))
            name = _only_sheet(book, path, id, notes) if sheet is None else _named_sheet(book.sheet_names, sheet, path)
            rows = _rows(book, name)
    position = find_header(rows[:HEAD_ROWS], id, path, notes)
    body = pd.DataFrame(rows[position + 1 :], columns=range(len(rows[position])), dtype=object)
    return make_grid(rows[position], body, position + 2)


def _rows(book: Any, name: str, most: int | None = None) -> list[list[Any]]:
    sheet = book.get_sheet_by_name(name)
    return sheet.to_python(skip_empty_area=False, nrows=most) if sheet.height else []


def _check_archive(data: bytes, path: Path, notes: list[str]) -> None:
    with files.open_zip(path, io.BytesIO(data), files.MOST_BYTES) as archive:
        names = archive.namelist()
        if not any(name.startswith("xl/") or name == "content.xml" for name in names):
            raise InputError(f"{path.name} is a zip archive of {listing(names, 5)}. Unzip it and name the table.")
        for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, names):
            _check_sheet(archive.read(name), Path(name).stem, path, notes)


def _check_sheet(xml: bytes, name: str, path: Path, notes: list[str]) -> None:
    # The reader allocates a sheet's whole rectangle, which one stray cell can make enormous.
    if corner := _DIMENSION.search(xml[:4096]):
        columns = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(corner[1])))
        require_cells(path, int(corner[2]), columns, MOST_SHEET_CELLS)
    # It also gives a blank for an error such as #REF!, and for a formula that was never calculated.
    if lost := [cell.decode() for cell in _NO_VALUE.findall(xml)]:
        notes.append(
            f"In {path.name} ({name}), cells {listing(lost)} hold errors or uncalculated formulas, which read as "
            "blank. If the table uses them, mend them in a spreadsheet program and save the file again."
        )


def _named_sheet(names: list[str], sheet: str | int, path: Path) -> str:
    found = [name for name in names if name == str(sheet)] or [n for n in names if name_key(n) == name_key(sheet)]
    if not found and isinstance(sheet, int) and 0 <= sheet < len(names):
        return names[sheet]
    if len(found) != 1:
        raise InputError(f"{path.name} has no sheet {sheet!r}. Its sheets are {listing(map(repr, names), 30)}.")
    return found[0]


def _only_sheet(book: Any, path: Path, id: str | None, notes: list[str]) -> str:
    names = book.sheet_names
    if len(names) == 1:
        return names[0]
    heads = {name: head for name in names if (head := _rows(book, name, HEAD_ROWS))}
    naming = [name for name, head in heads.items() if id and rows_naming(head, id)]
    # A cover sheet has a line of text to a row.
    wide = [name for name, head in heads.items() if sum(len(row) - row.count("") > 1 for row in head) > 1]
    found = naming or wide or list(heads) or names[:1]
    if len(found) > 1:
        raise InputError(
            f"{path.name} has several sheets that could be the table: {listing(map(repr, found), 30)}. "
            "Choose one with sheet=."
        )
    if len(heads) > 1:
        notes.append(f"Read sheet {found[0]!r}, the only one in {path.name} that could be the table.")
    return found[0]
