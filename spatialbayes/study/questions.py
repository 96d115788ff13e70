"""Quantities that each row has in each draw, and how to summarise them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from spatialbayes.arrays import Floats, Integers
from spatialbayes.errors import InputError
from spatialbayes.mcmc.summaries import SUMMARIES, summarise
from spatialbayes.model.families import IDENTITY
from spatialbayes.study.posterior import Posterior
from spatialbayes.study.units import DrawsOf


def require_threshold(threshold: object) -> None:
    if not (isinstance(threshold, int | float | np.number) and np.isfinite(threshold)):
        raise InputError(f"threshold= must be a finite number, not {threshold!r}.")


@dataclass(frozen=True)
class Question:
    """A quantity that each row has, and how to summarise it."""

    draws_of: DrawsOf
    threshold: float
    level: float
    interval: str
    is_count: bool = False  # given per unit of exposure, to be reported as a total
    across: Callable[[Posterior, int, DrawsOf], DrawsOf] | None = None  # a last step that needs all units at once

    def __post_init__(self) -> None:
        require_threshold(self.threshold)

    def answer(self, posterior: Posterior, count: int, draws_of: DrawsOf) -> dict[str, Floats]:
        def of_block(indices: Integers) -> Floats:
            draws = draws_of(indices)
            table, above = summarise(draws, self.level, self.interval), (draws > self.threshold).mean(axis=(1, 2))
            return np.column_stack([table, np.where(np.isnan(table[:, 0]), np.nan, above)])

        return dict(zip([*SUMMARIES, "exceedance"], posterior.by_blocks(count, of_block).T, strict=True))


def residual(posterior: Posterior, level: float, interval: str) -> Question:
    is_additive, terms = posterior.model.family.link is IDENTITY, posterior.model.terms
    if not terms:
        raise InputError("Residual risk is the effect of a model's terms, and this one has none. Add bym2() or iid().")

    def draws_of(rows: Integers) -> Floats:
        total = np.sum([posterior.contribution(term, rows) for term in terms], axis=0)
        return total if is_additive else np.exp(total)

    return Question(draws_of, 0.0 if is_additive else 1.0, level, interval)


def excess(posterior: Posterior, threshold: float, level: float, interval: str) -> Question:
    family = posterior.model.family
    if family.link is IDENTITY:
        raise InputError("Excess cases need a model of counts, not a Gaussian one.")

    def draws_of(rows: Integers) -> Floats:
        return family.mean(posterior.risk(rows), posterior.family_parameter, np.ones(1)) - threshold

    return Question(draws_of, 0.0, level, interval, is_count=True)
