"""One sheet of a spreadsheet, as a grid of cells."""

import io
import posixpath
import re
import warnings
from pathlib import Path
from string import ascii_uppercase
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile

import pandas as pd

from spatialbayes.errors import InputError, listing
from spatialbayes.io import files
from spatialbayes.io.columns import name_key
from spatialbayes.io.grids import HEAD_ROWS, Grid, find_header, make_grid, require_cells, rows_naming

MOST_SHEET_CELLS = 50_000_000
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_DIMENSION = re.compile(rb'dimension ref="(?:[A-Z]+[0-9]+:)?([A-Z]{1,3})([0-9]{1,9})"')
_NO_VALUE = re.compile(rb'<c r="([A-Z]+[0-9]+)"(?: s="[0-9]+")?(?: t="n")?><f[^<>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


def is_workbook(data: bytes) -> bool:
    """Go by the contents, because CDC WONDER and others name tab-separated text .xls."""
    return data.startswith((_ZIP, _OLD_EXCEL))


def workbook_grid(data: bytes, path: Path, id: str | None, sheet: str | int | None, notes: list[str]) -> Grid:
    """Read the stored values of a sheet. Formulas and macros are never run."""
    from python_calamine import CalamineError, CalamineWorkbook

    with files.readable(path, "a spreadsheet", CalamineError, ElementTree.ParseError, KeyError):
        uncalculated = _check_archive(data, path) if data.startswith(_ZIP) else {}
        with warnings.catch_warnings():
            # The option that it asks for does not exist in earlier releases.
            warnings.filterwarnings("ignore", ".*load_merged_cells", DeprecationWarning)
            book = CalamineWorkbook.from_filelike(io.BytesIO(data))
            name = _only_sheet(book, path, id, notes) if sheet is None else _named_sheet(book.sheet_names, sheet, path)
            rows = _rows(book, name, errors=True)
    if lost := [*_blank_errors(rows), *uncalculated.get(name, [])]:
        notes.append(
            f"In sheet {name!r} of {path.name}, errors or uncalculated formulas were read as blank: {listing(lost)}. "
            "If the table uses those cells, mend them in a spreadsheet program and save the file again."
        )
    position = find_header(rows[:HEAD_ROWS], id, path, notes)
    body = pd.DataFrame(rows[position + 1 :], columns=range(len(rows[position])), dtype=object)
    return make_grid(rows[position], body, position + 2)


def _rows(book: Any, name: str, most: int | None = None, *, errors: bool = False) -> list[list[Any]]:
    sheet = book.get_sheet_by_name(name)
    return sheet.to_python(skip_empty_area=False, nrows=most, preserve_errors=errors) if sheet.height else []


def _blank_errors(rows: list[list[Any]]) -> list[str]:
    """Empty the cells that hold an error such as #REF!, and name them."""
    from python_calamine import CellError

    places = [(n, place) for n, row in enumerate(rows) for place, cell in enumerate(row) if type(cell) is CellError]
    for number, place in places:
        rows[number][place] = ""
    return [f"{_column_letters(place)}{number + 1}" for number, place in places]


def _column_letters(place: int) -> str:
    return (_column_letters(place // 26 - 1) if place >= 26 else "") + ascii_uppercase[place % 26]


def _check_archive(data: bytes, path: Path) -> dict[str, list[str]]:
    """Check a zipped workbook's size, and name each sheet's uncalculated formulas, which the reader gives as blanks."""
    with files.open_zip(path, io.BytesIO(data), files.MOST_BYTES) as archive:
        names = archive.namelist()
        if not any(name.startswith("xl/") or name == "content.xml" for name in names):
            raise InputError(f"{path.name} is a zip archive of {listing(names, 5)}. Unzip it and name the table.")
        uncalculated = {}
        for sheet, member in _sheet_members(archive).items():
            xml = archive.read(member)
            _require_small(xml, path)
            uncalculated[sheet] = [cell.decode() for cell in _NO_VALUE.findall(xml)]
    return uncalculated


def _sheet_members(archive: ZipFile) -> dict[str, str]:
    """Give the file that holds each sheet of an xlsx workbook."""
    if "xl/workbook.xml" not in archive.namelist():
        return {}
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    members = {link.get("Id"): posixpath.join("/xl", link.get("Target", ""))[1:] for link in links}
    return {
        sheet.attrib["name"]: members[link]
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        for key, link in sheet.items()
        if key.endswith("}id") and members.get(link) in archive.namelist()
    }


def _require_small(xml: bytes, path: Path) -> None:
    # The reader allocates a sheet's whole rectangle, which one stray cell can make enormous.
    if corner := _DIMENSION.search(xml[:4096]):
        columns = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(corner[1])))
        require_cells(path, int(corner[2]), columns, MOST_SHEET_CELLS)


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
