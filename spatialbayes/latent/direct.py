"""Direct draws of the latent unknowns from their prior, by the whitening map of a model with no observations."""

from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array

from spatialbayes.arrays import Floats, positions
from spatialbayes.latent.families import POISSON, Likelihood
from spatialbayes.latent.frame import cells_at, frame_at
from spatialbayes.latent.hyperpriors import values_at
from spatialbayes.latent.problem import NO_POOLING, Problem, lower
from spatialbayes.latent.sampling import Draws
from spatialbayes.latent.surrogate import fit_surrogate


def draw_given(
    problem: Problem, maps: tuple[coo_array, coo_array], places: Floats, generator: np.random.Generator
) -> Draws:
    """One draw for each row of hyperparameter positions in ``places``, as a single chain."""
    nothing = np.empty(0)
    no_data, no_rows = (
        Likelihood(POISSON, nothing, nothing, nothing, nothing, positions([])),
        coo_array((0, problem.design.shape[1])),
    )
    model, cell_ranks = lower(
        replace(problem, likelihood=no_data, design=no_rows, pooling=NO_POOLING, family_parameter=-1)
    )
    surrogate = fit_surrogate(model, values_at(model.hyperpriors, places[0]), np.empty((1, 1, 0)))
    to_coefficients, to_fields = (matrix.tocsr() for matrix in maps)
    draws, frames = [], {}
    for position in places:
        if (key := position.tobytes()) not in frames:  # fixed hyperparameters need only one factorisation
            frames = {key: frame_at(model, surrogate, position)}
        cells = cells_at(model, frames[key], generator.standard_normal(len(problem.pull)))[cell_ranks]
        draws.append((frames[key].values, to_coefficients @ cells, (to_fields @ cells).astype(np.float32)))
    return Draws._make(np.stack(arrays, axis=1)[:, None] for arrays in zip(*draws, strict=True))
