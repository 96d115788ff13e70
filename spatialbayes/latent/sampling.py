"""Drawing from warmed-up chains: a set number of draws, or until the caller is satisfied."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import coo_array

from spatialbayes.arrays import Floats, Singles
from spatialbayes.compiler import cache_folder
from spatialbayes.errors import InputError
from spatialbayes.latent.chains import Chains, iteration_cost, new_record
from spatialbayes.latent.problem import Problem, lower, reorder
from spatialbayes.latent.warmup import warm_up
from spatialbayes.mcmc.diagnostics import LEAST_DRAWS
from spatialbayes.mcmc.progress import Report
from spatialbayes.mcmc.runner import Threads
from spatialbayes.sparse.matrix import Rows

MOST_ITERATIONS = 16_000  # per chain, when running until converged
THINNING_BYTES = 10**9  # such a run thins its draws rather than grow past this
MOST_BYTES = 8 * 10**9

_ROUND_COST = 3e8  # between progress reports: about a tenth of a second for each chain


@dataclass(frozen=True)
class Draws:
    """Arrays shaped (quantity, chain, draw)."""

    hyperparameters: Floats
    coefficients: Floats
    fields: Singles
    thinning: int = 1
    interrupted: bool = False

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return self.hyperparameters, self.coefficients, self.fields

    @property
    def count(self) -> int:
        return self.fields.shape[2]

    def mapped(self, function: Callable[[np.ndarray], np.ndarray]) -> "Draws":
        return Draws(*map(function, self.arrays), self.thinning, self.interrupted)  # type: ignore[call-arg,arg-type]


def _extend(chains: Chains, maps: list[Rows], draws: Draws, count: int, report: Report) -> Draws:
    """Add draws until there are ``count``. On Ctrl-C, keep the rounds that all chains finished."""
    done, length = draws.count, int(np.clip(_ROUND_COST / iteration_cost(chains.model) / draws.thinning, 8, 2000))
    try:
        draws = draws.mapped(lambda array: _with_room(array, count))
        while done < count:
            report("Sampling", done, count)
            record = new_record(chains.model, *maps, len(chains.members), min(length, count - done))
            chains.run(record, draws.thinning)
            for kept, fresh in zip(draws.arrays, record[2:], strict=True):
                kept[..., done : done + fresh.shape[1]] = fresh.transpose(2, 0, 1)
            done += record.fields.shape[1]
    except KeyboardInterrupt:
        if done < LEAST_DRAWS:
            raise
        return replace(draws.mapped(lambda array: array[..., :done]), interrupted=True)
    return draws


def _with_room(array: np.ndarray, count: int) -> np.ndarray:
    larger = np.empty((*array.shape[:2], count), array.dtype)
    larger[..., : array.shape[2]] = array
    return larger


def _until_converged(
    chains: Chains, maps: list[Rows], draws: Draws, is_converged: Callable[[Draws], bool], report: Report
) -> Draws:
    """Double the run until it has converged, reached the cap, or been interrupted."""
    try:
        while not draws.interrupted and draws.count * draws.thinning < MOST_ITERATIONS:
            report("Checking convergence", 0, None)
            if is_converged(draws):
                break
            if 2 * draws.fields.nbytes > THINNING_BYTES:
                draws = replace(draws.mapped(lambda array: array[..., 1::2]), thinning=2 * draws.thinning)
            draws = _extend(chains, maps, draws, 2 * draws.count, report)
    except KeyboardInterrupt:
        return replace(draws, interrupted=True)
    return draws


def sample(
    problem: Problem,
    coefficient_map: coo_array,
    field_map: coo_array,
    *,
    chains: int,
    draws: int | None,
    seed: np.random.SeedSequence,
    threads: Threads,
    is_converged: Callable[[Draws], bool],
    report: Report,
) -> Draws:
    """Warm up and sample, keeping the two maps' products with the latent unknowns."""
    needed = chains * (draws or 500) * (4 * field_map.shape[0] + 8 * coefficient_map.shape[0] + 32)
    if needed > MOST_BYTES:
        raise InputError(
            f"The draws would take {needed / 1e9:,.0f} GB, and the limit is {MOST_BYTES / 1e9:.0f} GB. "
            "Ask for fewer draws or chains."
        )
    report(
        "Warming up" if any(cache_folder().glob("*/*advance*")) else "Compiling the sampler (first run only)", 0, None
    )
    model, ranks = lower(problem)
    maps = [Rows.of(reorder(matrix, ranks)) for matrix in (coefficient_map, field_map)]
    warmed = warm_up(problem, model, chains, seed, threads)
    nothing = Draws(*(array.transpose(2, 0, 1) for array in new_record(model, *maps, chains, 0)[2:]))
    result = _extend(warmed, maps, nothing, draws or (1000 if iteration_cost(model) < 1e6 else 500), report)
    return result if draws else _until_converged(warmed, maps, result, is_converged, report)
