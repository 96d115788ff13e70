"""Posterior draws of anything in a model, made a block at a time so that memory stays small."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spatialbayes.arrays import Floats, Integers, Singles
from spatialbayes.mcmc.runner import Threads
from spatialbayes.model.specification import Specification
from spatialbayes.model.terms import Term

_BLOCK_VALUES = 2**17  # a block's draws stay in the processor's cache


@dataclass(frozen=True)
class Posterior:
    """Draws are shaped (quantity, chain, draw) throughout."""

    model: Specification
    parameters: Floats  # in the order of the summary
    fields: Singles
    moments: Floats | None = None  # if draws were thinned, the `Moments` of them all

    @property
    def shape(self) -> tuple[int, int]:
        return self.parameters.shape[1], self.parameters.shape[2]

    def parameter(self, name: str) -> Floats:
        return self.parameters[[parameter.name for parameter in self.model.parameters].index(name)]

    @cached_property
    def family_parameter(self) -> Floats:
        """Shaped (chain, draw), and 0 for a family that has none."""
        own = self.model.family.parameters(self.model.outcome)
        return self.parameter(own[0].name) if own else np.zeros(self.shape)

    def effect(self, term: Term, cells: Integers, parts: Sequence[str] | None = None) -> Floats:
        """A term's values in these cells, of which -1 gives NaN."""
        total = np.zeros((len(cells), *self.shape))
        for part in parts or term.kind.parts:
            total += self.fields[self.model.part_starts[term.name, part] + cells]
        total[cells < 0] = np.nan
        return total

    def contribution(self, term: Term, rows: Integers, parts: Sequence[str] | None = None) -> Floats:
        """What a term adds to these rows' predictors."""
        values = self.effect(term, term.index[rows], parts)
        return values if term.weights is None else values * term.weights[rows, None, None]

    def covariate_part(self, design: Floats) -> Floats:
        return np.einsum("rk,kcd->rcd", design, self.parameters[: design.shape[1]])

    def predictor(self, rows: Integers) -> Floats:
        """The link of these rows' risks."""
        total = self.covariate_part(self.model.design.matrix[rows])
        for term in self.model.terms:
            total += self.contribution(term, rows)
        if (shift := self.model.outcome.shift[rows]).any():
            total += shift[:, None, None]
        return total

    def risk(self, rows: Integers) -> Floats:
        return self.model.family.link.to_risk(self.predictor(rows))

    def simulate(self, generator: np.random.Generator, rows: Integers, predictors: Floats) -> Floats:
        """New observations for these rows, one for each draw of their predictors."""
        family, outcome = self.model.family, self.model.outcome
        known = outcome.exposure[rows, None, None], outcome.errors[rows, None, None]
        with np.errstate(over="ignore"):
            return family.simulate(generator, family.link.to_risk(predictors), self.family_parameter, *known)

    def blocks(self, count: int) -> list[Integers]:
        length = max(_BLOCK_VALUES // (self.shape[0] * self.shape[1]), 1)
        return [np.arange(first, min(first + length, count)) for first in range(0, max(count, 1), length)]

    def by_blocks(
        self, count: int, function: Callable[[Integers], np.ndarray], threads: int | None = None
    ) -> np.ndarray:
        """Join up ``function(indices)`` over ``range(count)``."""
        first, *others = self.blocks(count)
        start = function(first)
        result = np.empty((count, *start.shape[1:]), start.dtype)  # filled in place, so that it is never held twice
        result[first] = start

        def fill(block: Integers) -> None:
            result[block] = function(block)

        with Threads(threads) as pool:
            pool.map(fill, others)
        return result
