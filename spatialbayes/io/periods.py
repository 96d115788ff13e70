"""Periods as places on a line of time, whatever their spelling. An order is never guessed from the alphabet."""

import re
from numbers import Real

import numpy as np
import pandas as pd

from spatialbayes.arrays import Floats, Integers
from spatialbayes.errors import InputError, listing
from spatialbayes.io.ids import as_ids

MOST_STEPS = 20_000

_BAND = re.compile(r"(\d+) ?(?:(?:-|\u2013|/|to) ?\d+|\+)")
_YEAR_AND_PART = re.compile(r"(\d{4})[-/](\d\d?)")
_QUARTER = re.compile(r"(\d{4})[- ]?Q([1-4])", re.IGNORECASE)
_ISO_DATE = re.compile(r"\d{4}[-/]\d\d?[-/]\d\d?([ T]00:00:00)?")


def _from_dates(dates: pd.DatetimeIndex) -> Floats:
    """In months if all fall on the same day of the month, or its last, since months and years vary in length."""
    dates = dates.tz_localize(None)
    if (dates == dates.normalize()).all() and (dates.day.nunique() == 1 or dates.is_month_end.all()):
        return (12 * dates.year + dates.month).to_numpy(dtype=float)
    return ((dates - dates.min()) / pd.Timedelta(days=1)).to_numpy(dtype=float)


def _refuse_packed(numbers: Floats, name: object) -> None:
    """As numbers, 202012 and 202101 are 89 steps apart."""
    for scale, digits, most in [(1, 10, 4), (1, 100, 53), (1, 10_000, 1231), (100, 100, 12)]:
        packed = np.round(numbers * scale, 6)
        years, parts = np.divmod(packed, digits)
        is_packed = (packed % 1 == 0) & (years >= 1800) & (years <= 2200) & (parts >= 1) & (parts <= most)
        if is_packed.all() and np.ptp(packed // min(digits, 100)) and np.ptp(parts):
            raise InputError(
                f"{name!r} seems to pack a year and a part of it into one number, as in {numbers.max():.10g}, which "
                "puts false gaps between periods. Spell them as 2020-01, 2020Q1 or 2020-01-31, or count them from 1."
            )


def _numbers_in(pattern: re.Pattern[str], texts: pd.Index) -> Floats | None:
    matches = [pattern.fullmatch(text) for text in texts]
    return np.array([match.groups() for match in matches if match], dtype=float) if all(matches) else None


def _from_text(texts: pd.Index) -> Floats | None:
    if not (numbers := pd.to_numeric(texts, errors="coerce")).hasnans:
        return numbers.to_numpy(dtype=float)
    if all(map(_ISO_DATE.fullmatch, texts)):
        dates = pd.to_datetime(texts, format="mixed", errors="coerce")
        return None if dates.hasnans else _from_dates(dates)
    if (quarters := _numbers_in(_QUARTER, texts)) is not None:
        return quarters @ [4, 1]
    # 2010-11 is a month, unless every second part is the next year.
    if (pairs := _numbers_in(_YEAR_AND_PART, texts)) is not None and ((pairs[:, 0] + 1) % 100 != pairs[:, 1]).any():
        return pairs @ [12, 1] if pairs[:, 1].max() <= 12 and pairs[:, 1].min() >= 1 else pairs[:, 0]
    bands = _numbers_in(_BAND, texts)
    return None if bands is None else bands[:, 0]


def is_ordered(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype) and bool(column.dtype.ordered)


def timeline(column: pd.Series) -> Floats:
    """Each row's place in time, from numbers, dates, quarters, ranges such as 1991-1995, or an ordered categorical."""
    texts = as_ids(column, what=f"column {column.name!r}")
    if is_ordered(column):
        return column.cat.codes.to_numpy(dtype=float)
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.array.asi8.astype(float)
    if column.dtype.kind == "M":
        return _from_dates(pd.DatetimeIndex(column))
    codes, distinct = pd.factorize(texts)
    places = _from_text(distinct)
    if places is None or not np.isfinite(places).all():
        raise InputError(
            f"The order of {column.name!r} cannot be told from its values: {listing(distinct)}. Use numbers, dates "
            "spelled as 2020-01-31, or a pandas Categorical with ordered=True."
        )
    if len(alike := distinct[pd.Index(places).duplicated(keep=False)]):
        raise InputError(f"{listing(alike)} in {column.name!r} start at the same time. Spell each period one way.")
    _refuse_packed(pd.to_numeric(distinct, errors="coerce").to_numpy(dtype=float), column.name)
    return places[codes]


def time_order(column: pd.Series) -> Floats | None:
    """`timeline`, or None if these are not periods."""
    try:
        return timeline(column)
    except InputError:
        return None


def continued(fitted: pd.Series, new: pd.Series) -> pd.Series:
    """Two columns of periods as one, so that they share a line of time."""
    if not is_ordered(fitted):
        pair = [fitted, new] if fitted.dtype == new.dtype else [fitted.astype("str"), new.astype("str")]
        return pd.concat(pair, ignore_index=True).rename(fitted.name)
    old = fitted.dtype.categories
    labels = new.dtype.categories if is_ordered(new) else old
    labels = labels if labels[: len(old)].equals(old) else old
    if not new.isin(labels).all():
        raise InputError(
            f"{listing(new[~new.isin(labels)].unique())} have no place among the ordered periods of {fitted.name!r}. "
            "Make the new column an ordered Categorical that starts with the fitted categories and goes on."
        )
    return pd.Series(pd.Categorical([*fitted, *new], labels, ordered=True), name=fitted.name)


def step_of(column: pd.Series, places: Floats, given: object = None) -> float:
    """One ordered label, or else the commonest gap between periods, and among equally common ones the shortest."""
    if given is not None:
        if not (isinstance(given, Real) and 0 < float(given) < np.inf):
            raise InputError(f"step= must be a number above 0, not {given!r}.")
        return float(given)
    if is_ordered(column):
        return 1.0
    gaps = np.diff(np.unique(places))
    sizes, counts = np.unique(np.round(gaps / gaps.min(), 3), return_counts=True)
    return float(gaps[np.round(gaps / gaps.min(), 3) == sizes[counts.argmax()]].mean())


def whole_steps(column: pd.Series, elapsed: Floats) -> Integers:
    """Round each row's number of steps, refusing any that is not whole."""
    steps = np.round(elapsed)
    if (is_between := np.abs(elapsed - steps) > 0.02).any():
        raise InputError(
            f"Periods must be a whole number of steps apart, but in {column.name!r} these are not: "
            f"{listing(column[is_between].unique())}. Give the term a shorter step=, in the column's units (months or "
            "days for dates), or make the column an ordered Categorical, in which each period is one step."
        )
    if np.ptp(steps) > MOST_STEPS:
        raise InputError(
            f"{column.name!r} spans {np.ptp(steps):,.0f} steps; the limit is {MOST_STEPS:,}. Check it for typos."
        )
    return steps.astype(np.int64)
