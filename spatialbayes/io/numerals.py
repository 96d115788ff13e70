"""Deciding which columns hold numbers, and reading them under either decimal mark without guessing."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from spatialbayes.errors import InputError
from spatialbayes.io.ids import id_text

# Dashes and dots are not here: agencies use them for zero and for suppressed counts as well as for "unknown".
_MISSING = {"na", "n/a", "#n/a", "nan", "null", "<na>"}
_CODE = re.compile(r"0[0-9]+(?:\.[0-9]+)?|[0-9]{16,}")
_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")
# Unicode's own folding would also turn the footnote mark in "12²" into a digit.
_TO_ASCII = {0xFF10 + digit: str(digit) for digit in range(10)} | {
    **dict.fromkeys([0x00A0, 0x2009, 0x202F], " "),
    **{0x2212: "-", 0xFF0D: "-", 0xFF0E: ".", 0xFF0C: ",", 0x2019: "'"},
}
_MOST_MARKERS = 50


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    groups = rf"[1-9]\d{{0,2}}([{thousands} '])\d{{3}}(?:\1\d{{3}})*"
    lakhs = rf"[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d{{3}}" if thousands == "," else "(?!)"
    plain = rf"(?:\d+(?:[{decimal}]\d+)?|[{decimal}]\d+)(?:[eE][+-]?\d{{1,3}})?"
    return re.compile(rf"[+-]?(?:{plain}|(?:{groups}|{lakhs})(?:[{decimal}]\d+)?)", re.ASCII)


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_PYTHON = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}


def spell(text: str, decimal: str) -> str | None:
    """Give a number in Python's spelling, or None if the text is not one under this decimal mark.

    >>> spell("1.234,5", ","), spell("1.234,5", ".")
    ('1234.5', None)
    """
    text = text if text.isascii() else text.translate(_TO_ASCII)
    return text.translate(_TO_PYTHON[decimal]) if _NUMBER[decimal].fullmatch(text) else None


def is_number(cell: Any) -> bool:
    """Say whether a cell is a number under either decimal mark."""
    return bool(spell(cell, ".") or spell(cell, ",")) if isinstance(cell, str) else bool(pd.notna(cell))


@dataclass
class _Readings:
    """A column's distinct cells under each decimal mark, and the cells that favour one mark or fit both."""

    spelled: dict[str, list[str | None]]
    evidence: dict[str, str] = field(default_factory=dict)
    ambiguous: str | None = None


def convert_columns(table: pd.DataFrame, decimal: str | None, usual: str | None, notes: list[str]) -> pd.DataFrame:
    """Turn each categorical column of cells into numbers or text.

    The decimal mark is `decimal` if given, else what the column's own cells show, else what the other columns show,
    else `usual`, the mark that the kind of file implies. If none of them settles it, that is an `InputError`.
    """
    cells = {name: column.cat.categories.tolist() for name, column in table.items() if column.dtype == "category"}
    readings = {name: reading for name, values in cells.items() if (reading := _read_both_ways(values))}
    shown = {mark for reading in readings.values() for mark in reading.evidence}
    borrowed = usual if not shown else shown.pop() if len(shown) == 1 else None
    converted = {}
    for name, column in table.items():
        if name in readings:
            mark = decimal or _choose_mark(column, readings[name], borrowed, notes)
            converted[name] = _expand(_values(cells[name], readings[name].spelled[mark]), column)
        elif name in cells:
            converted[name] = _expand(pd.array([*map(id_text, cells[name]), None], dtype="str"), column)
        else:
            converted[name] = _narrow(column.to_numpy()) if column.dtype == np.float64 else column.array
    return pd.DataFrame(converted, index=table.index, copy=False)


def _read_both_ways(cells: list[Any]) -> _Readings | None:
    """Give None for a column of names or codes."""
    if all(not isinstance(cell, str) or _PLAIN_INTEGER.fullmatch(cell) for cell in cells):
        plain: list[str | None] = [_native(cell) for cell in cells]
        return _Readings({".": plain, ",": plain})
    if any(isinstance(cell, str) and _CODE.fullmatch(cell) for cell in cells):
        return None
    reading = _Readings({mark: [spell(c, mark) if isinstance(c, str) else _native(c) for c in cells] for mark in ".,"})
    words = 0
    for cell, point, comma in zip(cells, reading.spelled["."], reading.spelled[","], strict=True):
        if point == comma:
            words += point is None and cell.casefold() not in _MISSING
        elif point and comma:
            reading.ambiguous = reading.ambiguous or cell
        else:
            reading.evidence.setdefault("." if point else ",", cell)
    has_numbers = any(reading.spelled["."]) or any(reading.spelled[","])
    is_text = words > max(_MOST_MARKERS, len(cells) / 2) or (words and not has_numbers)
    return None if is_text else reading


def _native(cell: Any) -> str:
    return str(cell).removesuffix(".0")


def _choose_mark(column: pd.Series, reading: _Readings, borrowed: str | None, notes: list[str]) -> str:
    def located(cell: str) -> str:
        return f"{cell!r} (row {(column == cell).idxmax()})"

    if len(reading.evidence) == 2:
        raise InputError(
            f"Column {column.name!r} mixes two ways of writing numbers: {located(reading.evidence['.'])} and "
            f"{located(reading.evidence[','])}. Correct the file, or name its decimal mark with decimal='.' or ','."
        )
    if reading.evidence or reading.ambiguous is None:
        return next(iter(reading.evidence), ".")
    cell = reading.ambiguous
    if borrowed is None:
        raise InputError(
            f"In column {column.name!r}, {located(cell)} is ambiguous: it could be {spell(cell, '.')} or "
            f"{spell(cell, ',')}, and nothing in the file settles it. Name the decimal mark with decimal='.' or ','."
        )
    if "." not in str(spell(cell, borrowed)):
        other = "," if borrowed == "." else "."
        notes.append(
            f"In column {column.name!r}, read {cell!r} as {spell(cell, borrowed)}, with a thousands separator. "
            f"If it is a decimal mark, pass decimal={other!r}."
        )
    return borrowed


def _values(cells: list[Any], spelled: list[str | None]) -> Any:
    """Give the value of each distinct cell, followed by that of a blank."""
    if all(number or cell.casefold() in _MISSING for cell, number in zip(cells, spelled, strict=True)):
        return np.array([*(number or "nan" for number in spelled), "nan"], dtype=object).astype(np.float64)
    texts = [n or (None if cell.casefold() in _MISSING else cell) for cell, n in zip(cells, spelled, strict=True)]
    return pd.array([*texts, None], dtype="str")


def _expand(values: Any, column: pd.Series) -> Any:
    expanded = values.take(column.cat.codes.to_numpy())
    return _narrow(expanded) if isinstance(expanded, np.ndarray) else expanded


def _narrow(numbers: np.ndarray) -> np.ndarray:
    """Whole numbers are integers whichever way the file stored them, so that a year is 2019 and not 2019.0."""
    whole = np.all(numbers == np.rint(numbers)) and np.all(np.abs(numbers) < 2**53)
    return numbers.astype(np.int64) if whole else numbers
