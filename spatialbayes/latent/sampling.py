"""Drawing from warmed-up chains within a memory budget: a set number of draws, or until the caller is satisfied."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array

from spatialbayes.arrays import Floats, Singles
from spatialbayes.compiler import is_compiled
from spatialbayes.errors import InputError
from spatialbayes.latent.chains import Chains, iteration_cost
from spatialbayes.latent.problem import Problem, lower, reorder
from spatialbayes.latent.transition import advance
from spatialbayes.latent.warmup import warm_up
from spatialbayes.mcmc.diagnostics import LEAST_DRAWS
from spatialbayes.mcmc.progress import Report
from spatialbayes.mcmc.runner import Threads, uninterrupted
from spatialbayes.sparse.matrix import Rows

MOST_ITERATIONS = 16_000  # per chain, when running until converged
FEWEST_TO_CONVERGE = 600  # with fewer stored draws than this in all, running longer cannot show convergence

_ROUND_COST = 2e8  # between progress reports: under a tenth of a second for each chain


class Draws(NamedTuple):
    """Arrays shaped (quantity, chain, draw)."""

    hyperparameters: Floats
    coefficients: Floats
    fields: Singles

    @property
    def arrays(self) -> list[np.ndarray]:
        return [self.hyperparameters, self.coefficients, self.fields]


@dataclass(frozen=True)
class Plan:
    chains: int
    draws: int | None  # per chain; None to run until `is_converged`
    memory: float  # bytes for the stored draws
    is_converged: Callable[[Draws], bool]
    observe: Callable[[Draws], None]  # shown every draw once, but only if some are not stored
    report: Report


class Store:
    """The draws so far: every ``thinning``-th iteration."""

    def __init__(self, chains: Chains, maps: tuple[Rows, Rows], plan: Plan, capacity: int) -> None:
        self._chains, self._maps, self._plan, self._capacity = chains, maps, plan, capacity
        self._room = self._fresh(0)
        self.iterations, self.thinning, self.interrupted = 0, 1, False

    @property
    def draws(self) -> Draws:
        count = self.iterations // self.thinning
        return Draws._make(array[..., :count] for array in self._room.arrays)

    def _fresh(self, iterations: int) -> Draws:
        record, _ = self._chains.run(*self._maps, iterations)
        return Draws._make(
            array.transpose(2, 0, 1) for array in (record.hyperparameters, record.coefficients, record.fields)
        )

    def _make_room(self, iterations: int) -> None:
        """Move what is worth keeping to arrays of the final size, one at a time and in place where they fit."""
        kept, factor = self.draws, math.ceil(iterations // self.thinning / self._capacity)
        if factor > 1 and self.thinning == 1 and self.iterations:
            self._plan.observe(kept)
        count, arrays = iterations // (self.thinning * factor), []
        for array, old in zip(self._room.arrays, kept.arrays, strict=True):
            new = array if array.shape[2] >= count else np.empty((*array.shape[:2], count), array.dtype)
            for first in range(0, len(old), 1024):
                thinned = old[first : first + 1024, :, factor - 1 :: factor]
                new[first : first + 1024, :, : thinned.shape[2]] = thinned
            arrays.append(new)
        self._room, self.thinning = Draws._make(arrays), self.thinning * factor

    def extend(self, iterations: int) -> None:
        length = int(np.clip(_ROUND_COST / iteration_cost(self._chains.model), 12, 2000))
        with uninterrupted():
            self._make_room(iterations)
        while self.iterations < iterations:
            self._plan.report("Sampling", self.iterations, iterations)
            with uninterrupted():
                self._add(self._fresh(min(length, iterations - self.iterations)))

    def _add(self, fresh: Draws) -> None:
        if self.thinning > 1:
            self._plan.observe(fresh)
        first, skipped = self.iterations // self.thinning, (-self.iterations - 1) % self.thinning
        for array, new in zip(self._room.arrays, fresh.arrays, strict=True):
            thinned = new[..., skipped :: self.thinning]
            array[..., first : first + thinned.shape[2]] = thinned
        self.iterations += fresh.fields.shape[2]


def _fill(store: Store, plan: Plan, first: int, capacity: int) -> None:
    if plan.draws:
        return store.extend(plan.draws)
    store.extend(first if first <= capacity else capacity * math.ceil(first / capacity))
    while store.iterations < MOST_ITERATIONS and (store.thinning == 1 or plan.chains * capacity >= FEWEST_TO_CONVERGE):
        plan.report("Checking convergence", 0, None)
        if plan.is_converged(store.draws):
            break
        store.extend(min(2 * store.iterations, MOST_ITERATIONS))


def sample(
    problem: Problem, maps: tuple[coo_array, coo_array], plan: Plan, seed: np.random.SeedSequence, threads: Threads
) -> Store:
    """Warm up and sample, keeping the products of the cells with two maps: to coefficients and to fields.

    Ctrl-C finishes the short round under way, and keeps the draws so far.
    """
    each = plan.chains * (8 * (maps[0].shape[0] + len(problem.hyperpriors.kinds)) + 4 * maps[1].shape[0])
    if (capacity := int(plan.memory // each)) < 2 * LEAST_DRAWS:
        raise InputError(f"One draw of all chains takes {each / 1e9:.2g} GB, so hardly any would fit. Raise memory=.")
    plan.report("Warming up" if is_compiled(advance) else "Compiling the sampler (first run only)", 0, None)
    model, cell_ranks = lower(problem)
    chains = warm_up(problem, model, plan.chains, seed, threads)
    store = Store(chains, (reorder(maps[0], cell_ranks), reorder(maps[1], cell_ranks)), plan, capacity)
    try:
        _fill(store, plan, 1000 if iteration_cost(model) < 1e6 else 500, capacity)
    except KeyboardInterrupt:
        if store.iterations // store.thinning < LEAST_DRAWS:
            raise
        store.interrupted = True
    return store
