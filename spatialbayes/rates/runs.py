"""Areas that look like a run of others added up: subtotals that are rounded, or listed away from their parts."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Figures = NDArray[np.float64]

# Each area that is tried costs a pass over all the others, so a long table has only its largest tried.
_MOST_COMPARISONS = 200_000
_FEWEST_TRIED = 8


def likely_sums(people: Figures, step: float) -> list[int]:
    """Give the rows of `people`, areas by strata, that match two or more consecutive rows too well for chance.

    `step` is the unit to which the figures are rounded.
    """
    totals = people.sum(axis=1)
    largest = np.argsort(-totals)[: max(_FEWEST_TRIED, _MOST_COMPARISONS // len(people))]
    largest = largest[totals[largest] > 1.5 * np.median(totals)]
    if not len(largest):
        return []
    # Where every area has the same age structure this is nothing, and a match in total is no evidence.
    spread = np.median(np.abs(people - np.outer(totals, people.sum(axis=0) / totals.sum())), axis=0)
    running = np.vstack([np.zeros(people.shape[1]), people.cumsum(axis=0)])
    return [
        area
        for area, misses in zip(largest.tolist(), _misses(running, largest, step), strict=True)
        if (_digits_matched(misses, spread, step) > np.log10(1000 * len(people))).any()
    ]


def _misses(running: Figures, areas: NDArray[np.intp], step: float) -> Iterator[Figures]:
    """For each area, the largest difference in any stratum from each run whose total is its own within rounding."""
    totals, starts = running.sum(axis=1), np.arange(len(running))
    halfway = (totals[1:] + totals[:-1]) / 2
    for area in areas:
        own = running[area + 1] - running[area]
        ends = np.searchsorted(halfway, totals + own.sum())
        # Five standard deviations of the sum of that many rounding errors.
        slack = 1.5 * step * np.sqrt((ends - starts + 1) * len(own))
        apart = (ends - starts > 1) & ((area < starts) | (area >= ends))
        near = apart & (np.abs(totals[ends] - totals - own.sum()) <= slack)
        yield np.abs(running[ends[near]] - running[starts[near]] - own).max(axis=1)


def _digits_matched(misses: Figures, spread: Figures, step: float) -> Figures:
    """Minus the logarithm of the chance of coming so close in every stratum."""
    return np.log10((spread / (misses[:, None] + step)).clip(min=1)).sum(axis=1)
