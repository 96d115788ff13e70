"""The hyperparameters' posterior with the field integrated out by Laplace's method, and a first fit from it."""

import math

import numpy as np

from spatialbayes.arrays import Floats
from spatialbayes.compiler import is_finite, kernel
from spatialbayes.latent.chains import iteration_cost
from spatialbayes.latent.frame import Frame, cells_at, frame_at, new_frame, prepare
from spatialbayes.latent.hyperpriors import values_at
from spatialbayes.latent.problem import Model
from spatialbayes.latent.surrogate import Expansion, Surrogate, fit_surrogate
from spatialbayes.latent.transition import Point, Work, evaluate, new_point, new_work
from spatialbayes.mcmc.mixture import Mixture
from spatialbayes.mcmc.runner import Threads
from spatialbayes.mcmc.search import LogDensity, find_modes
from spatialbayes.sparse.matrix import multiply


@kernel
def _fill_marginals(
    model: Model, expansion: Expansion, frame: Frame, point: Point, work: Work, places: Floats, out: Floats
) -> None:
    """The exact density at the surrogate's mean, with the expansion's corrections.

    Near where the surrogate was fitted this is its own marginal. Far away, a quadratic would invent modes.
    """
    for index in range(len(places)):
        total = -math.inf
        if prepare(model, expansion, places[index], frame):
            total = evaluate(model, frame, work.white, point, work, np.True_)
            for row in range(len(work.predictors)):
                gap = work.predictors[row] - expansion.centre[row]
                gap *= min(1.0, 1 / abs(gap))  # the corrections say nothing of what lies farther off
                total += gap * (expansion.extra_gradients[row] - 0.5 * gap * expansion.extra_weights[row])
        out[index] = total if is_finite(total) else -math.inf


def marginal(model: Model, surrogate: Surrogate, threads: Threads) -> LogDensity:
    """An approximation to the hyperparameters' log posterior density."""
    rooms = [
        (new_frame(model, surrogate), new_point(model), new_work(model))
        for _ in range(min(threads.count, 4) if iteration_cost(model) > 3e5 else 1)
    ]

    def log_density(points: Floats) -> Floats:
        out = np.empty(len(points))
        ends = [len(points) * part // len(rooms) for part in range(len(rooms) + 1)]

        def fill(part: int) -> None:
            share = slice(ends[part], ends[part + 1])
            _fill_marginals(model, surrogate.expansion, *rooms[part], points[share], out[share])

        threads.map(fill, range(len(rooms)))
        return out

    return log_density


def _expand_at_mode(model: Model, position: Floats, centre: Floats) -> Surrogate:
    """Newton's method for the field's mode, with each predictor's step capped so that exp cannot overflow."""
    target, origin, values = (
        np.empty(len(centre)),
        np.zeros(len(model.prior.pull)),
        values_at(model.hyperpriors, position),
    )
    weights = np.full(len(centre), np.inf)
    for _ in range(20):
        surrogate = fit_surrogate(model, values, centre[None, None])
        if (np.abs(surrogate.fixed.weights - weights) <= 0.2 * surrogate.fixed.weights + 1e-3).all():
            break
        multiply(model.design.by_row, cells_at(model, frame_at(model, surrogate, position), origin), target)
        centre, weights = centre + np.clip(target - centre, -2.0, 2.0), surrogate.fixed.weights
    return surrogate


def modes_from(model: Model, surrogate: Surrogate, threads: Threads, starts: Floats) -> Mixture:
    if not starts.shape[1]:
        return Mixture.of(np.ones(1), np.empty((1, 0)), np.empty((1, 0, 0)))
    return find_modes(marginal(model, surrogate, threads), starts)


def laplace(model: Model, threads: Threads, position: Floats, centre: Floats) -> tuple[Surrogate, Mixture]:
    """Alternate between the field's mode and the hyperparameters', since a surrogate holds only near its own."""
    for _ in range(8):
        surrogate = _expand_at_mode(model, position, centre)
        modes = modes_from(model, surrogate, threads, position[None])
        step, centre = modes.centres[0] - position, surrogate.expansion.centre
        position = position + np.clip(step, -1.0, 1.0)
        if (np.abs(step) < np.maximum(0.25, np.sqrt(np.diag(modes.scale)))).all():
            break
    return surrogate, modes
