"""Direct draws of the latent unknowns from their prior, by the whitening map of a model with no observations."""

from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array

from spatialbayes.arrays import Floats
from spatialbayes.latent.families import POISSON, Likelihood
from spatialbayes.latent.problem import Problem, lower, reorder
from spatialbayes.latent.sampling import Draws
from spatialbayes.latent.surrogate import fit_surrogate
from spatialbayes.latent.whitening import frame_at, latent_at


def draw_given(
    problem: Problem,
    coefficient_map: coo_array,
    field_map: coo_array,
    positions: Floats,
    generator: np.random.Generator,
) -> Draws:
    """One draw for each row of hyperparameter ``positions``, as a single chain."""
    size, no_data = problem.design.shape[1], Likelihood(POISSON, *np.empty((4, 0)))
    model, ranks = lower(replace(problem, likelihood=no_data, design=coo_array((0, size)), family_parameter=-1))
    surrogate = fit_surrogate(model, 0.0, np.empty((1, 0)))
    to_coefficients, to_fields = reorder(coefficient_map, ranks), reorder(field_map, ranks)
    draws = []
    for position in positions:
        frame = frame_at(model, surrogate, position)
        latent = latent_at(model, frame, generator.standard_normal(size))
        draws.append((frame.values, to_coefficients @ latent, (to_fields @ latent).astype(np.float32)))
    hyperparameters, coefficients, fields = (np.stack(arrays, axis=1)[:, None] for arrays in zip(*draws, strict=True))
    return Draws(hyperparameters, coefficients, fields)
