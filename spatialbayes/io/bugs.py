"""BUGS data lists, parsed as data and never evaluated."""

import re
from collections import Counter
from math import prod
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spatialbayes.errors import InputError, listing

MOST_NUMBERS = 20_000_000
_COMMENT = re.compile(r"#.*")
_START = re.compile(r"(?:\s|#.*+)*+(?:[\w.]++\s*+(?:<-|=)\s*+)?(?:structure\s*+\(\s*+)?list\s*+\(")
_VECTOR = r"(?:c\s*+\([^()]*+\)|[^\s,()]++(?:\s*+:\s*+[^\s,()]++)?)"
_ENTRY = re.compile(
    rf"""[\s,]*+["'`]?(?P<name>[\w.]++)["'`]?\s*+=\s*+
    (?:structure\s*+\(\s*+(?P<by_row>\.Data\s*+=\s*+)?(?P<data>{_VECTOR})\s*+,
       \s*+(?:\.Dim|dim)\s*+=\s*+(?P<shape>{_VECTOR})\s*+\)
    |(?P<vector>{_VECTOR}))\s*+(?=[,)])""",
    re.VERBOSE,
)
_END = re.compile(r"[\s,]*+\)")
_GRAPH_NAMES = ("adj", "num", "weights")

Arrays = dict[str, NDArray[np.float64]]


def is_bugs_list(text: str) -> bool:
    """Say whether the text begins as a BUGS data list does."""
    return _START.match(text) is not None


def parse_bugs_list(text: str, path: Path) -> Arrays:
    """Give each entry of a data list as an array.

    >>> parse_bugs_list("list(N = 2, O = c(4, NA))", Path("data.txt"))
    {'N': array([2.]), 'O': array([ 4., nan])}
    """
    text = _COMMENT.sub("", text)
    start = _START.match(text)
    if start is None:
        raise InputError(f"{path.name} is not a BUGS data list, which begins with 'list('. Check its format.")
    arrays: Arrays = {}
    position, room = start.end(), MOST_NUMBERS
    while not (end := _END.match(text, position)):
        entry = _ENTRY.match(text, position)
        if entry is None or entry["name"] in arrays:
            raise InputError(
                f"Cannot read the BUGS list in {path.name} at {text[position : position + 40].strip(', ')!r}. Each "
                "entry needs its own name and a number, c(...) or structure(...), and the list must end with ')'."
            )
        arrays[entry["name"]] = _array(entry, path, room)
        position, room = entry.end(), room - arrays[entry["name"]].size
    if re.search(r"\blist\s*\(", text[end.end() :]):
        raise InputError(f"{path.name} holds more than one list. Save the data list in a file of its own.")
    return arrays


def bugs_table(text: str, path: Path, id: str, notes: list[str]) -> pd.DataFrame:
    """Tabulate the entries that have a value for each area; a matrix Y gives the columns Y_1, Y_2 and so on."""
    arrays = parse_bugs_list(text, path)
    data = {name: array for name, array in arrays.items() if name not in _GRAPH_NAMES and array.size > 1}
    lengths = Counter(len(array) for array in data.values()).most_common(2)
    if not lengths or ("num" not in arrays and len(lengths) == 2 and lengths[0][1] == lengths[1][1]):
        raise InputError(
            f"The BUGS list in {path.name} has no set of vectors that clearly holds one value for each area. "
            f"Its entries are {listing(arrays)}. Keep just the areas' vectors, or include num."
        )
    size = len(arrays["num"]) if "num" in arrays else lengths[0][0]
    used = {name: array for name, array in data.items() if len(array) == size}
    columns = {
        "_".join([name, *(str(place + 1) for place in places)]): array[:, *places]
        for name, array in used.items()
        for places in np.ndindex(array.shape[1:])
    }
    if len(columns) != sum(array.size // size for array in used.values()):
        raise InputError(f"In {path.name}, a vector has the name of a matrix's column, such as Y_1. Rename it.")
    if unused := [name for name in arrays if name not in used]:
        notes.append(f"Left out the entries of {path.name} that are not columns of data: {listing(unused)}.")
    if id not in columns:
        notes.append(f"A BUGS list has no ids, so column {id!r} numbers its areas from 1 to {size:,}.")
        columns = {id: np.arange(1.0, size + 1), **columns}
    return pd.DataFrame(columns)


def format_vector(name: str, values: list[int] | list[float]) -> str:
    """Write one entry of a data list, in short lines. BUGS wants a point and a capital E in an exponent's number."""
    texts = [f"{value:.16E}" if "e" in repr(value) else repr(value).removesuffix(".0") for value in values]
    lines = [", ".join(texts[start : start + 15]) for start in range(0, len(texts), 15)]
    return f"{name} = c(" + ",\n  ".join(lines) + ")"


def _array(entry: re.Match[str], path: Path, room: int) -> NDArray[np.float64]:
    try:
        values = _numbers(entry["vector"] or entry["data"], room)
        if entry["shape"] is None:
            return values
        shape = [int(length) for length in _numbers(entry["shape"], 32)]
        if prod(shape) != len(values):
            raise ValueError(f"it has {len(values):,} values for the dimensions {shape}")
        # BUGS, which always names .Data, fills a matrix by row. R's dput does not name it, and fills by column.
        return values.reshape(shape, order="C" if entry["by_row"] else "F")
    except (ValueError, OverflowError) as error:
        raise InputError(f"Cannot read {entry['name']} in {path.name}: {error}. Correct that entry.") from None


def _numbers(vector: str, room: int) -> NDArray[np.float64]:
    inside = vector.partition("(")[2][:-1] if vector.endswith(")") else vector
    values: list[float] = []
    for item in inside.split(",") if inside.strip() else []:
        first, colon, last = (part.strip().removesuffix("L") for part in item.partition(":"))
        count = abs(int(last) - int(first)) + 1 if colon else 1
        if len(values) + count > room:
            raise ValueError(f"a list may hold at most {MOST_NUMBERS:,} numbers")
        if colon:
            values.extend(np.linspace(int(first), int(last), count).round().tolist())
        else:
            values.append(np.nan if first in ("NA", "NA_real_", "NA_integer_") else float(first))
    return np.array(values, dtype=np.float64)
