"""Finding the nations and regions that official tables list among their districts."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spatialbayes.errors import InputError, listing
from spatialbayes.rates.groups import Groups, labels_in
from spatialbayes.rates.runs import likely_sums
from spatialbayes.rates.sheets import PEOPLE

_WORD = 2**64
_LARGEST_COMPARED = 60
_ENOUGH_FOR_STEP = 10_000


def find_subtotals(rows: pd.DataFrame, id: str, labels: Sequence[str], cases: pd.Series) -> list[str]:
    """Give the ids whose population is, in every stratum, exactly that of some other areas together.

    A subtotal is found if it covers every other area, or stands before or after its parts in the order of the rows or
    of the ids. Signs of others are an `InputError`. `cases` holds the total for each id that has a row of cases.
    """
    areas = _Areas(rows, id, labels, cases)
    if len(areas.ids) < 3:
        return []
    found: list[int] = []
    for order in (np.arange(len(areas.ids)), areas.ids.argsort()):
        for direction in (order[::-1], order):
            found += areas.sums_of_runs(direction[~np.isin(direction, found)])
    rest = np.delete(np.arange(len(areas.ids)), found)
    if areas.is_sum_of_all(largest := int(rest[np.argmax(areas.people[rest])]), rest):
        found, rest = [*found, largest], rest[rest != largest]
    areas.refuse_traces(rest, twins=bool(found))
    return areas.ids[sorted(found)].tolist()


class _Areas:
    """Each area's populations as one number, a random linear hash, so that sums of areas are compared in one step."""

    def __init__(self, rows: pd.DataFrame, id: str, labels: Sequence[str], cases: pd.Series) -> None:
        self.groups, strata = Groups(rows, [id]), Groups(rows, labels)
        self.ids, self.cases = labels_in(rows[id]), cases
        self.people = self.groups.sum(rows[PEOPLE])
        self.whole = np.rint(rows[PEOPLE].to_numpy() * 1000).astype(np.uint64)
        multipliers = np.random.default_rng(0).integers(_WORD, size=len(strata), dtype=np.uint64)[strata.codes]
        self.hashes = np.zeros(len(self.ids), dtype=np.uint64)
        np.add.at(self.hashes, self.groups.codes, self.whole * multipliers)
        self.multipliers, self.strata = multipliers, strata

    def sums_of_runs(self, order: NDArray[np.intp]) -> list[int]:
        """The areas that equal the last two or more areas before them, not counting subtotals."""
        hashes = self.hashes[order]
        before = np.cumsum(hashes) - hashes
        # Most tables have no subtotals, and this shows it without a loop.
        if not (pd.Index(before - hashes).isin(before) & (hashes != 0)).any():
            return []
        found: list[int] = []
        parts: list[int] = []
        running, starts = 0, {0: 0}
        for area, own in zip(order.tolist(), hashes.tolist(), strict=True):
            start = starts.get((running - own) % _WORD, len(parts))
            if len(parts) - start > 1 and self._is_no_accident(area, parts[-1]):
                self._require_cases_agree(area, parts[start:])
                found.append(area)
            elif self.people[area] > 0:
                parts.append(area)
                running = (running + own) % _WORD
                starts[running] = len(parts)
        return found

    def is_sum_of_all(self, area: int, among: NDArray[np.intp]) -> bool:
        """Whether an area equals three or more others, which are all the rest."""
        others = among[(among != area) & (self.people[among] > 0)]
        if len(others) < 3 or self.hashes[others].sum() != self.hashes[area]:
            return False
        self._require_cases_agree(area, others)
        return True

    def refuse_traces(self, rest: NDArray[np.intp], *, twins: bool) -> None:
        """Refuse if what remains still seems to hold subtotals. A region of one district is that district's twin."""
        rest = rest[self.people[rest] > 0]
        suspects = self._near_sums_of_runs(rest)
        rest = rest[np.argsort(-self.people[rest])]
        suspects += self._sums_of_pairs(rest)
        if twins:
            suspects += rest[pd.Index(self.hashes[rest]).duplicated() & self.detailed[rest]].tolist()
        if len(rest) >= 10 and self._covers_whole_levels(rest[0], rest[1:]):
            suspects.append(rest[0])
        if suspects:
            raise self._doubt(sorted(set(suspects)), "not every such row can be told from the districts")

    @cached_property
    def detailed(self) -> NDArray[np.bool_]:
        """Whether each area's figures have so many digits that no sum would match them all by chance."""
        step = np.zeros(len(self.ids), dtype=np.uint64)
        np.gcd.at(step, self.groups.codes, self.whole)
        digits = self.groups.sum(np.log10((self.whole / step.clip(min=1)[self.groups.codes]).clip(min=1)))
        return digits / 2 > np.log10(1000 * len(self.ids))

    @cached_property
    def profile(self) -> NDArray[np.float64]:
        """A number that is equal for areas whose populations are in proportion."""
        return self.groups.sum(self.whole * (self.multipliers / _WORD)) / self.groups.sum(self.whole).clip(min=1)

    def _near_sums_of_runs(self, rest: NDArray[np.intp]) -> list[int]:
        shape = len(self.ids), len(self.strata)
        # Areas that have few strata in common cannot be compared stratum by stratum.
        if len(rest) < 3 or shape[0] * shape[1] > 10 * len(self.whole):
            return []
        cells = self.groups.codes * shape[1] + self.strata.codes
        people = np.bincount(cells, self.whole, shape[0] * shape[1]).astype(np.float64, copy=False).reshape(shape)
        step = max(math.gcd(*self.whole[:_ENOUGH_FOR_STEP].tolist()), 1)
        orders = [rest] if self.ids.is_monotonic_increasing else [rest, rest[self.ids[rest].argsort()]]
        return [area for order in orders for area in order[likely_sums(people[order], step)].tolist()]

    def _sums_of_pairs(self, by_size: NDArray[np.intp]) -> list[int]:
        largest = by_size[:_LARGEST_COMPARED]
        one, other = (largest[side] for side in np.triu_indices(len(largest), 1))
        pairs, totals = np.nonzero((self.hashes[one] + self.hashes[other])[:, None] == self.hashes[largest])
        return [
            area for area, part in zip(largest[totals], one[pairs], strict=True) if self._is_no_accident(area, part)
        ]

    def _covers_whole_levels(self, area: int, others: NDArray[np.intp]) -> bool:
        """Whether the others add up to this area give or take rounding, or to an exact multiple of it."""
        levels = self.people[others].sum() / self.people[area]
        exact = int(self.hashes[others].sum()) == round(levels) * int(self.hashes[area]) % _WORD
        return abs(levels - 1) < 1e-3 or (exact and self._is_no_accident(area, others[-1]))

    def _is_no_accident(self, area: int, part: int) -> bool:
        # Populations made by scaling one age structure add up whenever their totals do.
        return bool(abs(self.profile[area] - self.profile[part]) > 1e-9 and self.detailed[area])

    def _require_cases_agree(self, area: int, parts: list[int] | NDArray[np.intp]) -> None:
        total = self.cases.get(self.ids[area], np.nan)
        if not np.isnan(total) and not np.isclose(total, self.cases.reindex(self.ids[parts]).sum()):
            raise self._doubt([area], "the cases do not add up in the same way")

    def _doubt(self, areas: list[int], reason: str) -> InputError:
        return InputError(
            f"Subtotals must not be counted beside their districts. The population of {listing(self.ids[areas])} is "
            f"that of other areas added up, but {reason}. Name the districts with areas= (the map, or a list of ids)."
        )
