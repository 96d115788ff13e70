"""Finding the nations and regions that official tables list among their districts."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spatialbayes.errors import InputError, listing
from spatialbayes.rates.groups import Groups
from spatialbayes.rates.sheets import PEOPLE

_WORD = 2**64
_LARGEST_COMPARED = 60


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
            found += areas.sums_of_runs(direction[~np.isin(direction, found)].tolist())
    rest = np.setdiff1d(np.arange(len(areas.ids)), found)
    if areas.is_sum_of_all(largest := rest[areas.people[rest].argmax()], rest):
        found, rest = [*found, largest], rest[rest != largest]
    areas.refuse_traces(rest, twins=bool(found))
    return areas.ids[sorted(found)].tolist()


class _Areas:
    """Each area's populations as one number, a random linear hash, so that sums of areas are compared in one step."""

    def __init__(self, rows: pd.DataFrame, id: str, labels: Sequence[str], cases: pd.Series) -> None:
        self.groups, strata = Groups(rows, [id]), Groups(rows, labels)
        self.ids = pd.Index(rows[id].iloc[self.groups.first], dtype="str")
        self.cases = cases.reindex(self.ids).to_numpy()
        self.people = self.groups.sum(rows[PEOPLE])
        self.whole = np.rint(rows[PEOPLE].to_numpy() * 1000).astype(np.uint64)
        multipliers = np.random.default_rng(0).integers(_WORD, size=len(strata), dtype=np.uint64)[strata.codes]
        hashes = np.zeros(len(self.ids), dtype=np.uint64)
        np.add.at(hashes, self.groups.codes, self.whole * multipliers)
        self.hashes: list[int] = hashes.tolist()
        self.profile = self.groups.sum(rows[PEOPLE] * (multipliers / _WORD)) / self.people.clip(min=1e-300)
        self._detailed: NDArray[np.bool_] | None = None

    def sums_of_runs(self, order: list[int]) -> list[int]:
        """The areas that equal the last two or more areas before them, not counting subtotals."""
        found: list[int] = []
        parts: list[int] = []
        running, starts = 0, {0: 0}
        for area in order:
            start = starts.get((running - self.hashes[area]) % _WORD, len(parts))
            if len(parts) - start > 1 and self._is_no_accident(area, parts[-1]):
                self._require_cases_agree(area, parts[start:])
                found.append(area)
            elif self.people[area] > 0:
                parts.append(area)
                running = (running + self.hashes[area]) % _WORD
                starts[running] = len(parts)
        return found

    def is_sum_of_all(self, area: int, among: NDArray[np.intp]) -> bool:
        """Whether an area equals three or more others, which are all the rest."""
        others = among[(among != area) & (self.people[among] > 0)].tolist()
        if len(others) < 3 or sum(self.hashes[other] for other in others) % _WORD != self.hashes[area]:
            return False
        self._require_cases_agree(area, others)
        return True

    def refuse_traces(self, rest: NDArray[np.intp], *, twins: bool) -> None:
        """Refuse if what remains still seems to hold subtotals. A region of one district is that district's twin."""
        largest = rest[np.argsort(-self.people[rest])[:_LARGEST_COMPARED]].tolist()
        by_hash = {self.hashes[area]: area for area in rest.tolist()}
        traces = [
            (by_hash[total], one)
            for one, other in combinations(largest, 2)
            if (total := (self.hashes[one] + self.hashes[other]) % _WORD) in by_hash and self.people[other] > 0
        ]
        suspects = {area for area, part in traces if self._is_no_accident(area, part)}
        if twins:
            suspects |= {area for area in rest.tolist() if by_hash[self.hashes[area]] != area and self.detailed[area]}
        # A total over k complete levels of areas is 1 / k of the rest, give or take rounding.
        levels = self.people[rest].sum() / max(self.people[largest[0]], 1e-300) - 1
        others = sum(self.hashes[area] for area in rest.tolist()) - self.hashes[largest[0]]
        exact = (others - round(levels) * self.hashes[largest[0]]) % _WORD == 0
        if len(rest) >= 10 and (abs(levels - 1) < 1e-3 or (exact and self._is_no_accident(largest[0], largest[-1]))):
            suspects.add(largest[0])
        if suspects:
            raise self._doubt(sorted(suspects), "not every such row can be told from the districts")

    @property
    def detailed(self) -> NDArray[np.bool_]:
        """Whether each area's figures have so many digits that no sum would match them all by chance."""
        if self._detailed is None:
            step = np.zeros(len(self.ids), dtype=np.uint64)
            np.gcd.at(step, self.groups.codes, self.whole)
            digits = self.groups.sum(np.log10((self.whole / step.clip(min=1)[self.groups.codes]).clip(min=1)))
            self._detailed = digits / 2 > np.log10(1000 * len(self.ids))
        return self._detailed

    def _is_no_accident(self, area: int, part: int) -> bool:
        # Populations made by scaling one age structure add up whenever their totals do.
        return bool(abs(self.profile[area] - self.profile[part]) > 1e-9 and self.detailed[area])

    def _require_cases_agree(self, area: int, parts: list[int]) -> None:
        known = self.cases[parts]
        if not np.isnan(self.cases[area]) and not np.isclose(self.cases[area], np.nansum(known)):
            raise self._doubt([area], "the cases do not add up in the same way")

    def _doubt(self, areas: list[int], reason: str) -> InputError:
        return InputError(
            f"Subtotals must not be counted beside their districts. The population of {listing(self.ids[areas])} is "
            f"that of other areas added up, but {reason}. Name the districts with areas= (the map, or a list of ids)."
        )
