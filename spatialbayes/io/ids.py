"""Area ids as text, and the one place where two spellings of an id are reconciled."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from spatialbayes.errors import InputError, listing, notify, require_choice
from spatialbayes.io.wording import counted

_WHOLE_NUMBER = re.compile(r"([0-9]+)(?:\.0+)?")
_SCIENTIFIC = re.compile(r"[0-9][.,][0-9]+E\+[0-9]+", re.IGNORECASE)
_MOST_SUGGESTIONS = 5
_MOST_CANDIDATES = 20_000


def id_text(value: Any) -> str:
    """Spell one id as text; a missing one is the empty string.

    >>> id_text(6037.0), id_text(" 06037 "), id_text(None)
    ('6037', '06037', '')
    """
    if isinstance(value, str):
        # "é" has two encodings that look alike, and macOS favours the rarer one.
        return unicodedata.normalize("NFC", value).strip().strip("\ufeff\u200b")
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        if np.spacing(np.abs(value)) > 1:
            raise InputError(
                f"The id {value} is stored as a floating-point number too short to hold all its digits. "
                "Store the ids as text."
            )
        return str(int(value))
    return str(value)


def id_texts(values: Iterable[Any]) -> pd.Index:
    """Spell ids as text, as `as_ids` does, with the empty string for a blank one.

    >>> id_texts([6037.0, None]).tolist()
    ['6037', '']
    """
    if not isinstance(values, pd.Series | pd.Index | np.ndarray):
        values = np.fromiter(values, dtype=object)
    codes, distinct = pd.factorize(values)
    # Leaving float32 values in their array keeps the precision that id_text checks.
    texts = [id_text(value) for value in np.asarray(distinct)]
    dotted = [text for text in texts if "." in text]
    if dotted and all(text.endswith(".0") and text[:-2].isdecimal() for text in dotted):
        texts = [text.removesuffix(".0") for text in texts]
    # factorize gives a missing value the code -1, which takes the last entry.
    return pd.Index(pd.array([*texts, ""], dtype="str").take(codes))


def as_ids(values: Iterable[Any], *, what: str = "the id column") -> pd.Index:
    """Turn ids of any type into text, refusing blank ones.

    >>> as_ids([6037.0, " 01001"]).tolist()
    ['6037', '01001']
    """
    ids = id_texts(values)
    blank = ids == ""
    if blank.any():
        rows = values.index[blank] if isinstance(values, pd.Series) else np.flatnonzero(blank)
        raise InputError(
            f"Every row needs an id, but {what} is blank in rows {listing(rows)}. Fill them in or remove those rows."
        )
    return ids


def match_ids(
    ids: Iterable[Any], known: Iterable[Any], *, what: str = "the table", unmatched: str = "raise"
) -> pd.Index:
    """Give `ids`, in their order, in the spelling of `known`.

    A whole number matches with or without leading zeros when only one reading is possible, with a notice. Any other
    id that is not in `known` is an `InputError`, or with ``unmatched="keep"`` is returned as it is.

    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore"):
    ...     match_ids([6037, 48201], ["48201", "06037"]).tolist()
    ['06037', '48201']
    """
    require_choice("unmatched", unmatched, ["raise", "keep"])
    known = as_ids(known, what="the map's id")
    matched, notes = respell(as_ids(ids, what=f"the id in {what}"), known, what=what)
    if unmatched == "raise" and not matched.isin(known).all():
        raise InputError(f"{describe_unmatched(matched, known, what=what)} Correct the ids so that they agree.")
    for note in notes:
        notify(note)
    return matched


def respell(ids: pd.Index, known: pd.Index, *, what: str) -> tuple[pd.Index, list[str]]:
    """Do the matching for `match_ids` on ids that are already text, and return its notice instead of issuing it."""
    present, exact = ids.unique().tolist(), set(known.tolist())
    strangers = [text for text in present if text not in exact]
    if not strangers:
        return ids, []
    readings = defaultdict(list)
    for text in sorted(exact):
        readings[_number_in(text)].append(text)
    claims = Counter(map(_number_in, present))
    found = {text: readings[number] for text in strangers if (number := _number_in(text)) and number in readings}
    doubtful = [text for text, options in found.items() if len(options) > 1 or claims[_number_in(text)] > 1]
    if doubtful:
        shown = listing([f"{text!r} (the map has {' and '.join(map(repr, found[text]))})" for text in doubtful])
        raise InputError(
            f"Some ids in {what} have more than one reading, because one side spells the same number in two ways: "
            f"{shown}. Spell them as the map does, or say which is meant with recode=."
        )
    if not found:
        return ids, []
    shown = listing([f"{text} as {options[0]}" for text, options in found.items()], 3)
    note = f"Matched {counted(len(found), 'id')} in {what} to the map's spelling of the same number: {shown}."
    return replace_ids(ids, {text: options[0] for text, options in found.items()}), [note]


def replace_ids(ids: pd.Index, changes: dict[str, str]) -> pd.Index:
    """Replace the ids that `changes` lists, all at once, in time linear in both."""
    codes, distinct = pd.factorize(ids)
    return pd.Index([changes.get(text, text) for text in distinct.tolist()], dtype="str").take(codes)


def describe_unmatched(ids: pd.Index, known: pd.Index, *, what: str, at_stake: str = "") -> str:
    """Say which ids each side lacks, and which of them look alike."""
    strangers, unused = ids[~ids.isin(known)].unique().tolist(), known[~known.isin(ids)].tolist()
    sentences = [
        f"Every id in {what} must be on the map. Not on the map ({len(strangers):,}{at_stake}): {listing(strangers)}."
    ]
    if unused:
        sentences.append(f"On the map but not in {what} ({len(unused):,}): {listing(unused)}.")
    if pairs := near_matches(strangers, unused or known.tolist()):
        sentences.append(f"Near matches: {listing(pairs)}.")
    if any(map(_SCIENTIFIC.fullmatch, strangers)):
        sentences.append("A spreadsheet has rounded some ids to scientific notation: export them again as text.")
    return " ".join(sentences)


def _number_in(text: str) -> str | None:
    match = _WHOLE_NUMBER.fullmatch(text)
    return (match[1].lstrip("0") or "0") if match else None


def near_matches(strangers: Sequence[str], candidates: Sequence[str]) -> list[str]:
    """Suggest a partner for the first few ids only, since each search reads every candidate."""
    folded = {text.casefold(): text for text in candidates[:_MOST_CANDIDATES]}
    pairs = []
    for text in strangers[:_MOST_SUGGESTIONS]:
        if text.isdecimal():  # 13001 and 13003 are as unrelated as any two codes
            continue
        key = text.casefold()
        nested = [other for other in folded if min(len(key), len(other)) > 1 and (key in other or other in key)]
        best = get_close_matches(key, nested or folded, n=1, cutoff=0 if nested else 0.7)
        pairs += [f"{text!r} and {folded[other]!r}" for other in best]
    return pairs
