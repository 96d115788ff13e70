"""Reading age bands from their labels, and finding the bands that several tables can share."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from math import inf

from spatialbayes.errors import InputError, listing, notify

# From the first age in the band to the first age beyond it.
Band = tuple[float, float]

_OLDEST = 130
_FILLER = re.compile(r"(?<![a-z])(?:aged?|ages|years?|yrs?|y|old|of age|jahre|ans|años|anos)(?![a-z])|岁|歲|歳")
_AGE = r"([0-9]{1,3})(?:\.0)?"
# Each pattern, with the band that its numbers give.
_FORMS: list[tuple[str, Callable[..., Band]]] = [
    (rf"{_AGE}", lambda age: (age, age + 1)),
    (rf"{_AGE} ?(?:[-\u2010-\u2015~ ]|to|bis|a|à) ?{_AGE}", lambda low, high: (low, high + 1)),
    (rf"{_AGE} ?(?:\+|plus|及?以上|(?:and|or|&) (?:over|older|above|more|up))", lambda low: (low, inf)),
    (rf"(?:>=|≥) ?{_AGE}", lambda low: (low, inf)),
    (rf"> ?{_AGE}", lambda low: (low + 1, inf)),
    (rf"(?:<|under|less than) ?{_AGE}", lambda high: (0, high)),
    (rf"(?:<=|≤) ?{_AGE}", lambda high: (0, high + 1)),
    (rf"\[{_AGE}, ?{_AGE}\)", lambda low, high: (low, high)),
    (rf"\[{_AGE}, ?inf\)", lambda low: (low, inf)),
]


def parse_band(label: object) -> Band | None:
    """Read a label as a band of whole years, or give None.

    >>> [parse_band(label) for label in ("5-9 years", "85+", "Under 1", 40.0, "unknown")]
    [(5, 10), (85, inf), (0, 1), (40, 41), None]
    """
    text = " ".join(_FILLER.sub(" ", str(label).casefold().replace("_", " ")).split())
    for pattern, band in _FORMS:
        if match := re.fullmatch(pattern, text):
            low, high = band(*map(int, match.groups()))
            return (low, high) if low < high and low <= _OLDEST else None
    return None


def common_bands(column: str, tables: Mapping[str, Sequence[str]], partial: str) -> dict[str, dict[str, str]]:
    """For each table, map its age labels to the narrowest bands that every table can be added up to.

    `tables` holds each table's labels by its name. Only the table named `partial` may leave out part of a band, as a
    list of cases does. A column that does not hold ages gives empty maps.
    """
    bands = {name: _read_bands(labels, column, name) for name, labels in tables.items()}
    given = {band for own in bands.values() for band in own.values()}
    if not all(bands.values()):
        return {name: {} for name in tables}
    _refuse_lower_bounds(bands, column)
    merged = _merge_overlaps(given)
    if crossed := sorted(set(merged.values()) - given):
        inside = [
            f"{listing([label for label, band in own.items() if merged[band] == crossed[0]], 4)} in {name}"
            for name, own in bands.items()
            if crossed[0] in map(merged.get, own.values())
        ]
        raise InputError(
            f"The bands of {column!r} must nest within each other, but these cross: {'; '.join(inside)}. "
            "Regroup one table so that their boundaries meet."
        )
    for name, own in bands.items():
        if name != partial:
            _require_full_bands(set(own.values()), merged, column, name)
    return {name: {label: band_name(merged[band]) for label, band in own.items()} for name, own in bands.items()}


def band_name(band: Band) -> str:
    """Spell a band as ``40``, ``40-44`` or ``85+``."""
    low, high = band
    return f"{low}+" if high == inf else f"{low}" if high == low + 1 else f"{low}-{high - 1}"


def _read_bands(labels: Sequence[str], column: str, table: str) -> dict[str, Band]:
    bands = {label: band for label in labels if (band := parse_band(label))}
    if 2 * len(bands) < len(labels):
        return {}
    steps = list(pairwise(sorted(set(bands.values()))))
    if steps and all(high == low + 1 and high - start > 1 for (start, high), (low, _) in steps):
        # 0-5, 5-10, 10-15: each label names the first age beyond its band.
        return {label: (low, max(high - 1, low + 1)) for label, (low, high) in bands.items()}
    if overlaps := [f"{band_name(one)} and {band_name(other)}" for one, other in steps if one[1] > other[0]]:
        raise InputError(
            f"The bands of {column!r} in {table} overlap, so people would be counted twice: {listing(overlaps, 4)}. "
            "Keep one set of bands."
        )
    return bands


def _refuse_lower_bounds(bands: Mapping[str, Mapping[str, Band]], column: str) -> None:
    """0, 5, 10 and so on probably name bands, which must not be matched to single years of age."""
    stepwise = {
        name: all(high in (low + 1, inf) and (low % 5 == 0 or low == 1) for low, high in own.values())
        for name, own in bands.items()
    }
    for name, own in bands.items():
        if stepwise[name] and len(own) >= 4 and not all(stepwise.values()):
            raise InputError(
                f"In {name}, {column!r} is {listing(own, 5)}, which could be single years or the starts of bands. "
                'Write bands with both ends, such as "0-4" and "85+".'
            )


def _merge_overlaps(bands: set[Band]) -> dict[Band, Band]:
    runs: list[list[Band]] = []
    end = -inf
    for band in sorted(bands):
        if band[0] >= end:
            runs.append([])
        runs[-1].append(band)
        end = max(end, band[1])
    return {band: (run[0][0], max(high for _, high in run)) for run in runs for band in run}


def _require_full_bands(own: set[Band], merged: Mapping[Band, Band], column: str, table: str) -> None:
    for whole in sorted({merged[band] for band in own}):
        parts = sorted(band for band in own if merged[band] == whole)
        unbroken = parts[0][0] == whole[0] and all(one[1] == other[0] for one, other in pairwise(parts))
        if unbroken and parts[-1][1] == whole[1]:
            continue
        if not (unbroken and whole[1] == inf and parts[-1][1] > 85):
            raise InputError(
                f"The band {band_name(whole)} of {column!r} is only partly covered by {table}, which has "
                f"{listing(map(band_name, parts))}. Add the missing ages, or leave that band out of every table."
            )
        notify(f"The oldest {column!r} in {table}, {band_name(parts[-1])}, was taken to include everyone older.")
