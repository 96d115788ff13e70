"""Whether the surrogate should give all of an area's periods one curvature, and the rows that this needs.

With one curvature, a space-time product splits into independent spatial fields, and a factorisation costs T of those
instead of T³. The sampler's acceptance step corrects for the difference, so this choice affects speed only.
"""

from dataclasses import dataclass

import numpy as np

from spatialbayes.arrays import Integers, positions
from spatialbayes.latent.problem import NO_POOLING, Pooling
from spatialbayes.model.families import IDENTITY
from spatialbayes.model.specification import Specification
from spatialbayes.model.terms import Factor, Term

_UNEVEN = 0.35  # the root mean square of a slot's information over its area's mean, less 1
_AFFORDABLE = 4e7  # multiplications for an exact factorisation


@dataclass(frozen=True)
class Panel:
    """The design's rows. Those that fill empty slots take their period from one table row and the rest from another."""

    rows: Integers
    period_rows: Integers
    period: str | None = None  # the pooled column
    pooling: Pooling = NO_POOLING

    def levels(self, factor: Factor) -> Integers:
        return factor.index[self.period_rows if factor.call.column == self.period else self.rows]

    def cells(self, term: Term) -> Integers:
        return self.levels(term.main) * term.width + (self.levels(term.partner) if term.partner else 0)


def _unevenness(model: Specification, rows: Integers, slots: Integers, periods: int) -> float:
    outcome, period = model.outcome, slots % periods
    information = outcome.exposure[rows]
    if model.family.link is not IDENTITY:
        rates = np.bincount(period, outcome.midpoints[rows] + 1e-3) / np.bincount(period, information).clip(1e-300)
        information = information * rates[period]
    totals = np.bincount(slots, information, minlength=(slots.max() // periods + 1) * periods).reshape(-1, periods)
    return float(np.sqrt(((totals / totals.mean(axis=1, keepdims=True) - 1) ** 2).mean()))


def panel_of(model: Specification, rows: Integers) -> Panel:
    products = [term for term in model.terms if term.kind.over == "space" and term.link in ("iid", "rw1", "rw2", "ar1")]
    largest = max(products, key=lambda term: term.width, default=None)
    if largest is None or largest.partner is None or largest.width < 3:
        return Panel(rows, rows)
    periods, period = largest.width, largest.partner
    copies = [term.weights[rows] for term in products if term.weights is not None]
    _, firsts, groups = np.unique([largest.main.index[rows], *copies], axis=1, return_index=True, return_inverse=True)
    slots = groups * periods + period.index[rows]
    exact_cost = 5 * periods**3 * len(largest.main.levels) ** 1.5
    if exact_cost < _AFFORDABLE and _unevenness(model, rows, slots, periods) > _UNEVEN:
        return Panel(rows, rows)
    empty = np.flatnonzero(np.bincount(slots, minlength=len(firsts) * periods) == 0)
    examples = np.zeros(periods + 1, dtype=np.int64)
    examples[period.index] = np.arange(len(period.index))
    return Panel(
        np.concatenate([rows, rows[firsts[empty // periods]]]),
        np.concatenate([rows, examples[empty % periods]]),
        period.call.column,
        Pooling(positions(np.concatenate([slots, empty])), periods),
    )
