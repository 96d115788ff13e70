"""Means, spreads and exceedances over every draw, for a run that is too large to store them all."""

import numpy as np

from spatialbayes.arrays import Floats, Integers
from spatialbayes.study.posterior import Posterior


class Moments:
    """Running sums for the parameters and then the rows' risks, taken about the first draw so that nothing cancels."""

    def __init__(self, threads: int | None) -> None:
        self._threads, self._count = threads, 0
        self._origins, self._sums = np.empty(0), np.empty((0, 3))

    def add(self, posterior: Posterior) -> None:
        model, first = posterior.model, len(posterior.parameters)
        rows, threshold = len(model.outcome.lower), model.threshold
        if not self._count:
            self._origins, self._sums = np.empty(first + rows), np.zeros((first + rows, 3))

        def sums(draws: Floats, places: Integers) -> Floats:
            draws = draws.reshape(len(draws), -1)
            if not self._count:
                self._origins[places] = draws[:, 0]
            gaps = draws - self._origins[places, None]
            return np.column_stack(
                [gaps.sum(axis=1), np.einsum("qd,qd->q", gaps, gaps), (draws > threshold).sum(axis=1)]
            )

        self._sums[:first] += sums(posterior.parameters, np.arange(first))
        self._sums[first:] += posterior.by_blocks(
            rows, lambda block: sums(posterior.risk(block), first + block), self._threads
        )
        self._count += posterior.parameters[0].size

    @property
    def table(self) -> Floats | None:
        """The columns mean, sd and exceedance; None if nothing was added."""
        if not self._count:
            return None
        gaps, squares, above = self._sums.T / self._count
        spreads = np.sqrt(np.maximum(squares - gaps**2, 0.0) * self._count / (self._count - 1))
        return np.column_stack([self._origins + gaps, spreads, np.where(np.isnan(gaps), np.nan, above)])
