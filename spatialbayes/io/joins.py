"""Lining a table's rows up with a map's areas: recoded ids, unmatched ids and repeated rows."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spatialbayes.errors import InputError, listing, notify, require_choice
from spatialbayes.io.columns import as_numbers
from spatialbayes.io.ids import as_ids, describe_unmatched, near_matches, replace_ids, respell
from spatialbayes.io.wording import counted


def align_table(
    table: pd.DataFrame,
    id: str,
    known: pd.Index,
    *,
    cases: str | None,
    sums: Sequence[str],
    keep: Sequence[str],
    categories: Collection[str] = (),
    weight: str | None = None,
    recode: Mapping[Any, Any] | pd.Series | None = None,
    unmatched: str = "raise",
) -> tuple[pd.DataFrame, list[str]]:
    """Give the table with its ids spelled as in `known`, and a sentence for each change made on the way.

    Rows keep their order and index labels; a merged row takes the place and label of its first part.

    Parameters
    ----------
    cases
        The numeric column by which changes are reported.
    sums
        Columns that are added up when `recode` makes several areas one. A missing part makes the sum missing.
    keep
        The other columns in use, which must tell apart the rows of any one area. With one row to an area, merging
        averages the numeric ones by `weight`. With several, only rows that agree in all of them merge.
    categories
        Those of `keep` whose numbers are only labels. Like text, they must agree among the parts of a merged area.
    recode
        Old id to new id. It is applied once, so two ids may be swapped.
    unmatched
        ``"raise"`` or ``"drop"``: what to do with rows whose id is not in `known`.

    Examples
    --------
    >>> table = pd.DataFrame({"code": ["b", "a"], "cases": [3, 4]})
    >>> align_table(table, "code", pd.Index(["a", "b"]), cases="cases", sums=["cases"], keep=[])[1]
    []
    """
    require_choice("unmatched", unmatched, ["raise", "drop"])
    keep = [column for column in dict.fromkeys(keep) if column != id and column not in sums]
    old = as_ids(table[id], what=f"column {id!r}")
    if recode is None:
        new, notes = respell(old, known, what="the table")
    else:
        new, notes = _recode(table, old, known, recode, cases)
    on_map = set(known.tolist())
    if not on_map.issuperset(new.tolist()):
        matched = new.isin(known)
        notes.append(_drop_note(new, known, _count_cases(table, cases, ~matched), unmatched))
        table, old, new = table[matched], old[matched], new[matched]
    table = table.copy(deep=False)
    table[id] = new.array
    if not new.is_unique:
        _refuse_repeats(table, old, keep)
        if recode is not None:
            added = [column for column in dict.fromkeys([*sums, cases, weight]) if column and column not in keep]
            if old.is_unique:
                _require_same_categories(table, id, [c for c in keep if c in categories or not _is_number(table[c])])
            table = _merge_rows(table, id, added, keep, weight, notes, long=not old.is_unique)
    for note in notes:
        notify(note)
    return table, notes


def recode_ids(
    table: pd.DataFrame, id: str, known: pd.Index, recode: Mapping[Any, Any] | pd.Series, *, cases: str | None, was: str
) -> pd.DataFrame:
    """Replace old ids and keep them in a column called `was`, for a table of strata that is yet to be added up.

    That column is what tells the parts of a merged area from true duplicates.
    """
    old = as_ids(table[id], what=f"column {id!r}")
    new, notes = _recode(table, old, known, recode, cases)
    for note in notes:
        notify(note)
    return table.assign(**{id: new.array, was: old.array})


def _count_cases(table: pd.DataFrame, cases: str | None, rows: NDArray[np.bool_]) -> str:
    if cases is None:
        return f"{rows.sum():,} of {len(rows):,} rows"
    counts = as_numbers(table[cases], what=f"column {cases!r}")
    unknown = np.isnan(counts[rows]).sum()
    hidden = f" and {counted(unknown, 'unknown count')}" if unknown else ""
    return f"{np.nansum(counts[rows]):,.10g} of {np.nansum(counts):,.10g} cases{hidden}"


def _read_recode(recode: Mapping[Any, Any] | pd.Series) -> tuple[pd.Index, pd.Index]:
    if not isinstance(recode, Mapping | pd.Series):
        raise InputError("recode must be a dict from old ids to new ones, such as {'46113': '46102'}.")
    pairs = list(recode.items())
    sources = as_ids([source for source, _ in pairs], what="an old id in recode")
    split = [source for source, target in pairs if pd.api.types.is_list_like(target)]
    if split or not sources.is_unique:
        raise InputError(
            f"recode must give each old id one new id, but gives several for "
            f"{listing(split or sources[sources.duplicated()].unique())}. Cases cannot be divided between areas: "
            "merge those areas on the map instead."
        )
    return sources, as_ids([target for _, target in pairs], what="a new id in recode")


def _recode(
    table: pd.DataFrame, old: pd.Index, known: pd.Index, recode: Mapping[Any, Any] | pd.Series, cases: str | None
) -> tuple[pd.Index, list[str]]:
    sources, targets = _read_recode(recode)
    sources, _ = respell(sources, old.unique(), what="recode")
    targets, _ = respell(targets, known, what="recode")
    touched, used = old.isin(sources), sources.isin(old)
    others = old[~touched].unique()
    respelled, notes = respell(others, known, what="the table")
    changes = dict(zip(sources[used].tolist(), targets[used].tolist(), strict=True))
    if changes:
        shown = listing([f"{source} to {target}" for source, target in changes.items()])
        notes.append(f"Recoded {counted(len(changes), 'id')}, with {_count_cases(table, cases, touched)}: {shown}.")
    if not used.all():
        notes.append(f"recode lists ids that are not in the table, and so change nothing: {listing(sources[~used])}.")
    return replace_ids(old, dict(zip(others.tolist(), respelled.tolist(), strict=True)) | changes), notes


def _drop_note(ids: pd.Index, known: pd.Index, at_stake: str, unmatched: str) -> str:
    """Record the rows that are not on the map, or refuse them."""
    strangers = ids[~ids.isin(known)].unique().tolist()
    nothing_left = not ids.isin(known).any()
    if unmatched == "raise" or nothing_left:
        step = (
            "No id matches: check that both id columns hold the same kind of code, or translate them with recode=."
            if nothing_left
            else "Correct them, map old ids to new with recode=, or leave their rows out with unmatched='drop'."
        )
        raise InputError(f"{describe_unmatched(ids, known, what='the table', at_stake=f', with {at_stake}')} {step}")
    note = f"Dropped {counted(len(strangers), 'id')} not on the map, with {at_stake}: {listing(strangers)}."
    if pairs := near_matches(strangers, known[~known.isin(ids)].tolist()):
        note += f" Some resemble areas that have no row: {listing(pairs)}."
    return note


def _group_numbers(table: pd.DataFrame, ids: Any, columns: Sequence[str]) -> NDArray[np.intp]:
    """Number the distinct combinations of id and columns in order of appearance; missing values equal each other."""
    groups = pd.factorize(ids)[0]
    for column in columns:
        codes, distinct = pd.factorize(table[column], use_na_sentinel=False)
        groups = pd.factorize(groups * len(distinct) + codes)[0]
    return groups


def _refuse_repeats(table: pd.DataFrame, ids: pd.Index, keep: Sequence[str]) -> None:
    groups = _group_numbers(table, ids, keep)
    repeated = np.bincount(groups)[groups] > 1
    if repeated.any():
        alike = f", even by {listing(keep)}" if keep else ""
        raise InputError(
            f"Some areas have repeated rows that nothing in the formula tells apart{alike}: "
            f"{listing(ids[repeated].unique())} (rows {listing(table.index[repeated])}). If they are duplicates, "
            "remove them. If they are age or sex strata, combine them with expected_counts. If they are periods or "
            "groups, add the column that says which to the formula, or add them up. If each is an observation in its "
            "own right, accept them with repeated='keep'."
        )


def _merge_rows(
    table: pd.DataFrame,
    id: str,
    sums: Sequence[str],
    keep: Sequence[str],
    weight: str | None,
    notes: list[str],
    *,
    long: bool,
) -> pd.DataFrame:
    groups = _group_numbers(table, table[id], keep if long else [])
    first = ~pd.Index(groups).duplicated()
    if first.all():
        return table
    merged, averaged = table[first], []
    for column in table.columns.difference([id, *sums], sort=False):
        codes = pd.factorize(table[column])[0]
        differs = np.bincount(groups, codes != codes[first][groups]) > 0
        if not differs.any():
            continue
        if column in keep:
            merged[column] = merged[column].astype(float).mask(differs, _means(table, column, weight, groups))
            averaged.append(column)
        else:
            # The first part's name or rate would pass for the whole area's.
            merged[column] = merged[column].mask(differs)
    for column in sums:
        totals = np.bincount(groups, as_numbers(table[column], what=f"column {column!r}"))
        merged[column] = totals.astype(np.int64) if table[column].dtype == np.int64 else totals
    notes.append(_merge_note(merged[id][np.bincount(groups) > 1], len(table) - len(merged), sums, averaged, weight))
    return merged


def _is_number(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def _require_same_categories(table: pd.DataFrame, id: str, columns: Sequence[str]) -> None:
    for column in columns:
        ids = table[id][~pd.Index(_group_numbers(table, table[id], [column])).duplicated()]
        if not ids.is_unique:
            raise InputError(
                f"recode merges areas that differ in the category {column!r}, into "
                f"{listing(ids[ids.duplicated()].unique())}. Give the parts of each merged area the same value first."
            )


def _means(table: pd.DataFrame, column: str, weight: str | None, groups: NDArray[np.intp]) -> NDArray[np.float64]:
    weights = np.ones(len(table)) if weight is None else as_numbers(table[weight], what=f"column {weight!r}")
    weights[np.bincount(groups, weights)[groups] == 0] = 1
    values = as_numbers(table[column], what=f"column {column!r}")
    return np.bincount(groups, weights * values) / np.bincount(groups, weights)


def _merge_note(ids: pd.Series, absorbed: int, sums: Sequence[str], averaged: list[str], weight: str | None) -> str:
    note = f"Merged {len(ids) + absorbed:,} rows into {len(ids):,}, for {listing(ids.unique())}"
    if sums:
        note += f", adding up {listing(sums)}"
    if averaged:
        note += f", and taking the mean of {listing(averaged)} " + (f"weighted by {weight}" if weight else "unweighted")
    return note + "."
