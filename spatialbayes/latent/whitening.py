"""The map from a nearly standard normal vector to the latent unknowns, at given hyperparameters.

Under the surrogate the unknowns are Gaussian with precision LL', restricted to C latent = 0. With V = L⁻¹C', and
``project`` removing the span of V, the map is latent = L⁻ᵀ (centre + project(white)). The white vector keeps its full
dimension: its part within that span is given a standard normal density of its own.
"""

import math
from typing import NamedTuple

import numpy as np

from spatialbayes.arrays import Floats
from spatialbayes.compiler import allocating_kernel, inlined, kernel
from spatialbayes.latent.families import parameter_terms
from spatialbayes.latent.field import weigh_pieces
from spatialbayes.latent.hyperpriors import unpack
from spatialbayes.latent.problem import Layout, Model
from spatialbayes.latent.surrogate import Surrogate, expand, fill_curvature
from spatialbayes.sparse.cholesky import factorise, multiply_upper, solve_lower, solve_lower_within, solve_upper
from spatialbayes.sparse.matrix import gather, multiply, scatter


class Frame(NamedTuple):
    """All that depends on the hyperparameters alone."""

    values: Floats
    rests: Floats
    strengths: Floats
    pulls: Floats
    weights: Floats
    factor: Floats
    centre: Floats
    normals: Floats  # V, laid out like the constraints
    gram: Floats  # the lower Cholesky factor of V'V, and a last row of scratch space
    log_terms: Floats  # this frame's part of the exact log density, and the surrogate's log marginal


@allocating_kernel
def new_frame(model: Model) -> Frame:
    hyperparameters, rows, layout = len(model.hyperpriors.kinds), len(model.likelihood.lower), model.layout
    constraints = len(layout.constraints.starts) - 1
    return Frame(
        np.empty(hyperparameters),
        np.empty(hyperparameters),
        np.empty(len(model.prior.powers)),
        np.empty(rows),
        np.empty(rows),
        np.empty(len(layout.pattern.rows)),
        np.empty(len(model.prior.pull)),
        np.empty(len(layout.constraints.values)),
        np.empty((constraints + 1, constraints)),
        np.empty(2),
    )


@inlined
def family_parameter(model: Model, frame: Frame) -> float:
    return frame.values[model.family_parameter] if model.family_parameter >= 0 else 0.0


@kernel
def _whiten_constraints(layout: Layout, frame: Frame, work: Floats) -> float:
    """Fill in V and the factor of V'V, and return that factor's log determinant. Overwrites ``work``."""
    starts, support, gram = layout.constraints.starts, layout.constraints.columns, frame.gram
    log_determinant = 0.0
    for index in range(len(work)):
        work[index] = 0.0
    for row in range(len(starts) - 1):
        first, end = starts[row], starts[row + 1]
        scatter(support, layout.constraints.values, first, end, 1.0, work)
        solve_lower_within(layout.pattern, frame.factor, support[first:end], work)
        for entry in range(first, end):
            frame.normals[entry] = work[support[entry]]
        for column in range(row + 1):
            product = gather(support, frame.normals, starts[column], starts[column + 1], work)
            for earlier in range(column):
                product -= gram[row, earlier] * gram[column, earlier]
            gram[row, column] = math.sqrt(product) if column == row else product / gram[column, column]
        log_determinant += math.log(gram[row, row])
        for entry in range(first, end):
            work[support[entry]] = 0.0
    return log_determinant


@kernel
def project(layout: Layout, frame: Frame, vector: Floats) -> float:
    """Remove from ``vector`` its part in the span of V, and return that part's squared length."""
    starts, support, gram = layout.constraints.starts, layout.constraints.columns, frame.gram
    count, removed = len(starts) - 1, 0.0
    amounts = gram[count]
    for row in range(count):
        amount = gather(support, frame.normals, starts[row], starts[row + 1], vector)
        for column in range(row):
            amount -= gram[row, column] * amounts[column]
        amounts[row] = amount / gram[row, row]
        removed += amounts[row] * amounts[row]
    for row in range(count - 1, -1, -1):
        amount = amounts[row] / gram[row, row]
        for column in range(row):
            amounts[column] -= gram[row, column] * amount
        scatter(support, frame.normals, starts[row], starts[row + 1], -amount, vector)
    return removed


@kernel
def pull_back(layout: Layout, frame: Frame, gradient: Floats) -> None:
    """Turn a gradient in the latent unknowns into one in the white vector, in place."""
    solve_lower(layout.pattern, frame.factor, gradient)
    project(layout, frame, gradient)


@kernel
def colour(layout: Layout, frame: Frame, white: Floats, latent: Floats) -> float:
    """Fill in the latent unknowns, and return the squared length of the part of ``white`` that they ignore."""
    for index in range(len(white)):
        latent[index] = white[index]
    ignored = project(layout, frame, latent)
    for index in range(len(white)):
        latent[index] += frame.centre[index]
    solve_upper(layout.pattern, frame.factor, latent)
    return ignored


def whiten(layout: Layout, frame: Frame, latent: Floats, white: Floats) -> Floats:
    """The white vector that `colour` takes to ``latent``, with the ignored part as in ``white``."""
    result, used = latent.copy(), white.copy()
    multiply_upper(layout.pattern, frame.factor, result)
    project(layout, frame, used)
    return result - frame.centre + white - used


@kernel
def _factorise_precision(model: Model, surrogate: Surrogate, frame: Frame, work: Floats) -> float:
    layout, starts = model.layout, model.prior.piece_starts
    if model.family_parameter >= 0:
        fill_curvature(model, frame.weights, frame.factor, work)
    else:
        for entry in range(len(frame.factor)):
            frame.factor[entry] = surrogate.curvature[entry]
    for piece in range(len(frame.strengths)):
        strength = frame.strengths[piece]
        scatter(layout.piece_places, layout.piece_entries, starts[piece], starts[piece + 1], strength, frame.factor)
    return factorise(layout.pattern, frame.factor, work)


@kernel
def prepare(model: Model, surrogate: Surrogate, position: Floats, frame: Frame) -> bool:
    """Fill in the frame for hyperparameters at ``position``. Returns whether that position is possible."""
    layout, centre = model.layout, frame.centre
    log_density = unpack(model.hyperpriors, position, frame.values, frame.rests)
    if not math.isfinite(log_density):
        return False
    parameter = family_parameter(model, frame)
    constant = expand(model.likelihood, surrogate, parameter, frame.pulls, frame.weights)
    log_density += parameter_terms(model.likelihood, parameter)
    log_density += weigh_pieces(model.prior, frame.values, frame.rests, frame.strengths)
    log_density -= _factorise_precision(model, surrogate, frame, centre)
    log_density -= _whiten_constraints(layout, frame, centre)

    multiply(layout.transposed_design, frame.pulls, centre)
    for index in range(len(centre)):
        centre[index] += model.prior.pull[index]
    pull_back(layout, frame, centre)
    for index in range(len(centre)):
        constant += 0.5 * centre[index] * centre[index]
    frame.log_terms[0], frame.log_terms[1] = log_density, log_density + constant
    return math.isfinite(log_density + constant)


def frame_at(model: Model, surrogate: Surrogate, position: Floats) -> Frame:
    frame = new_frame(model)
    if not prepare(model, surrogate, position, frame):
        raise FloatingPointError("The posterior density overflows.")
    return frame


def latent_at(model: Model, frame: Frame, white: Floats) -> Floats:
    latent = np.empty(len(white))
    colour(model.layout, frame, white, latent)
    return latent
