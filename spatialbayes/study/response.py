"""A column of counts in which some are hidden, read as the least and the most that each can be."""

import re
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from spatialbayes.arrays import Floats
from spatialbayes.errors import InputError, listing
from spatialbayes.io.columns import name_key
from spatialbayes.io.ids import id_text
from spatialbayes.io.rows import RowNames

Range = tuple[float, float]
Suppressed = Range | Mapping[Any, Range | None] | None

WIDEST_RANGE = 1000

_UNKNOWN = (np.nan, np.nan)
_MISSING_WORDS = {"", "na", "n/a", "nan", "null", "missing", "not available", "not applicable"}
_BETWEEN = re.compile(r"(\d+) ?(?:-|\u2013|to) ?(\d+)")
_UNDER = re.compile(r"(<=?|≤) ?(\d+)")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")


def _checked(limits: Any, what: str) -> Range:
    is_pair = isinstance(limits, tuple | list) and len(limits) == 2 and all(isinstance(end, Real) for end in limits)
    if not (is_pair and 0 <= limits[0] <= limits[1] <= limits[0] + WIDEST_RANGE and not any(end % 1 for end in limits)):
        raise InputError(
            f"A hidden count's range is two whole numbers from 0 up, the least first and at most {WIDEST_RANGE:,} "
            f"apart, such as (0, 9). {what} is {limits!r}."
        )
    return float(limits[0]), float(limits[1])


def _stated(text: str, least: int) -> Range | None:
    """The range that a cell states by itself."""
    if _NUMBER.fullmatch(text):
        return float(text), float(text)
    if between := _BETWEEN.fullmatch(text):
        return _checked((int(between[1]), int(between[2])), f"The range {text!r}")
    if under := _UNDER.fullmatch(text):
        most = int(under[2]) - (under[1] == "<")
        return _checked((min(least, most), most), f"The range {text!r}")
    return _UNKNOWN if text in _MISSING_WORDS else None


def _by_marker(suppressed: Suppressed, markers: list[str], gaps: list[str]) -> dict[str, Range]:
    if isinstance(suppressed, Mapping):
        keyed = {name_key(id_text(marker)): limits for marker, limits in suppressed.items()}
        return {key: _UNKNOWN if ends is None else _checked(ends, f"That of {key!r}") for key, ends in keyed.items()}
    if suppressed is None:
        return {}
    limits = _checked(suppressed, "suppressed")
    if gaps and not markers:
        raise InputError(
            f"suppressed= gives a range, but no count is marked as hidden, and {gaps[0] or 'blank'} cells are taken as "
            f"missing. If those are the hidden ones, say so with suppressed={{{gaps[0]!r}: {tuple(suppressed)}}}."
        )
    # Several markers may mean different things, and one with digits in it may be a mistyped count.
    return {markers[0]: limits} if len(markers) == 1 and not re.search(r"\d", markers[0]) else {}


def read_counts(column: pd.Series, labels: RowNames, suppressed: Suppressed) -> tuple[Floats, Floats]:
    """The lower and upper limit of each row's count, both NaN where it is missing."""
    if column.dtype.kind in "biuf" and suppressed is None:
        values = column.to_numpy(dtype=float, na_value=np.nan)
        return values, values
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    texts = [name_key(id_text(value)) for value in distinct]
    # A table that shows its zeros hides only counts from 1 up.
    least = int(any(_NUMBER.fullmatch(text) and float(text) == 0 for text in texts))
    stated = {text: _stated(text, least) for text in texts}
    gaps = sorted(_MISSING_WORDS.intersection(stated))
    stated |= _by_marker(suppressed, [text for text, limits in stated.items() if limits is None], gaps)
    if unread := [index for index, text in enumerate(texts) if stated[text] is None]:
        markers = [distinct[index] for index in unread]
        raise InputError(
            f"The counts in {column.name!r} include {listing(map(repr, markers))}, in rows "
            f"{listing(labels[np.isin(codes, unread)])}. If that marks a hidden count, give its range, as in "
            f"suppressed={{{markers[0]!r}: (0, 9)}}, or suppressed=(0, 9) for a single marker; None in place of a "
            "range means missing. Otherwise correct those cells."
        )
    lower, upper = np.array([stated[text] for text in texts], dtype=float)[codes].T
    return lower, upper
