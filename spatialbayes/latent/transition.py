"""The one Markov transition that every model uses: hyperparameters, then the whitened field, each by Metropolis-Hastings."""

import math
from typing import NamedTuple

import numpy as np

from spatialbayes.arrays import Floats, Singles
from spatialbayes.compiler import allocating_kernel, inlined, kernel
from spatialbayes.latent.families import differentiate
from spatialbayes.latent.field import field_exponent
from spatialbayes.latent.problem import Model
from spatialbayes.latent.surrogate import Surrogate
from spatialbayes.latent.whitening import Frame, colour, family_parameter, new_frame, prepare, pull_back
from spatialbayes.mcmc.metropolis import decide
from spatialbayes.mcmc.proposal import Mixture, draw, log_density, walk
from spatialbayes.sparse.matrix import Rows, gather, multiply

JUMP, WALK, TURN = range(3)  # the kinds of move, as rows of a tally

# Now and then a turn is cut short by up to this factor, which frees a chain from the steep tail of exp.
_SHORT_TURN_CHANCE, _SHORTEST_TURN = 0.04, 30.0


class Tuning(NamedTuple):
    mixture: Mixture  # approximates the hyperparameters' posterior
    walk_chance: float  # of a random-walk step, instead of an independent jump
    walk_size: float
    kicks: float  # per turn of the field, on average
    angle: float  # of a turn, on average


class Record(NamedTuple):
    """Where draws go, one row each. The matrices turn the latent unknowns into what is kept."""

    coefficient_map: Rows
    field_map: Rows
    hyperparameters: Floats
    coefficients: Floats
    fields: Singles


class Work(NamedTuple):
    predictors: Floats
    gradients: Floats
    weights: Floats
    momentum: Floats
    force: Floats


@inlined
def _copy(source: Floats, target: Floats) -> None:
    for index in range(len(source)):
        target[index] = source[index]


@kernel
def _evaluate(model: Model, frame: Frame, white: Floats, latent: Floats, work: Work) -> float:
    """Fill in the latent unknowns and the likelihood's slopes, and return all of the log density but the field's prior."""
    ignored = colour(model.layout, frame, white, latent)
    multiply(model.design, latent, work.predictors)
    parameter = family_parameter(model, frame)
    log_likelihood = differentiate(model.likelihood, parameter, work.predictors, work.gradients, work.weights)
    return frame.log_terms[0] + log_likelihood - 0.5 * ignored


@inlined
def exact_density(model: Model, frame: Frame, white: Floats, latent: Floats, work: Work) -> float:
    """The log posterior density of the hyperparameters and the white vector. Fills in ``latent``."""
    return _evaluate(model, frame, white, latent, work) + field_exponent(model.prior, frame.strengths, latent)


@kernel
def _rotate(white: Floats, momentum: Floats, angle: float) -> None:
    cosine, sine = math.cos(angle), math.sin(angle)
    for index in range(len(white)):
        here, speed = white[index], momentum[index]
        white[index], momentum[index] = cosine * here + sine * speed, cosine * speed - sine * here


@kernel
def _turn(
    model: Model,
    frame: Frame,
    tuning: Tuning,
    generator: np.random.Generator,
    white: Floats,
    latent: Floats,
    work: Work,
) -> float:
    """Move ``white`` along a Hamiltonian path, and return the kinetic energy lost. Overwrites ``latent``.

    The surrogate's share of the motion is a rotation, made exactly. Kicks supply what the likelihood adds to it.
    """
    momentum, energy = work.momentum, 0.0
    for index in range(len(white)):
        momentum[index] = generator.standard_normal()
        energy += 0.5 * momentum[index] * momentum[index]
    kicks = int(tuning.kicks + generator.random())
    step = tuning.angle * (0.85 + 0.3 * generator.random()) / max(kicks, 1)
    if generator.random() < _SHORT_TURN_CHANCE:
        step *= math.exp(-math.log(_SHORTEST_TURN) * generator.random())

    _rotate(white, momentum, step / 2 if kicks else step)
    for kick in range(kicks):
        _evaluate(model, frame, white, latent, work)
        for row in range(len(work.gradients)):
            work.gradients[row] -= frame.pulls[row] - frame.weights[row] * work.predictors[row]
        multiply(model.layout.transposed_design, work.gradients, work.force)
        pull_back(model.layout, frame, work.force)
        for index in range(len(white)):
            momentum[index] += step * work.force[index]
        _rotate(white, momentum, step if kick + 1 < kicks else step / 2)
    for index in range(len(white)):
        energy -= 0.5 * momentum[index] * momentum[index]
    return energy


@kernel
def _propose(tuning: Tuning, generator: np.random.Generator, position: Floats, proposed: Floats) -> tuple[int, float]:
    """Fill in new hyperparameters, and return the kind of move and its Hastings correction."""
    if generator.random() < tuning.walk_chance:
        walk(tuning.mixture, generator, position, tuning.walk_size, proposed)
        return WALK, 0.0
    draw(tuning.mixture, generator, proposed)
    return JUMP, log_density(tuning.mixture, position) - log_density(tuning.mixture, proposed)


@kernel
def _keep(record: Record, index: int, values: Floats, latent: Floats) -> None:
    _copy(values, record.hyperparameters[index])
    multiply(record.coefficient_map, latent, record.coefficients[index])
    starts, columns, entries = record.field_map
    for row in range(len(starts) - 1):
        record.fields[index, row] = gather(columns, entries, starts[row], starts[row + 1], latent)


@allocating_kernel
def advance(
    model: Model,
    surrogate: Surrogate,
    tuning: Tuning,
    generator: np.random.Generator,
    position: Floats,
    white: Floats,
    thinning: int,
    record: Record,
    positions: Floats,
) -> Floats:
    """Advance a chain in place until ``record`` is full. Returns, for each kind of move, tries and expected successes."""
    size, rows = len(white), len(model.likelihood.lower)
    work = Work(np.empty(rows), np.empty(rows), np.empty(rows), np.empty(size), np.empty(size))
    frame, trial_frame = new_frame(model), new_frame(model)
    latent, trial_latent, trial_white = np.empty(size), np.empty(size), np.empty(size)
    trial_position, tally = np.empty(len(position)), np.zeros((3, 2))
    prepare(model, surrogate, position, frame)
    density = exact_density(model, frame, white, latent, work)

    for iteration in range(thinning * len(positions)):
        if len(position):
            move, correction = _propose(tuning, generator, position, trial_position)
            trial = -math.inf
            if prepare(model, surrogate, trial_position, trial_frame):
                trial = exact_density(model, trial_frame, white, trial_latent, work)
            accepted, chance = decide(generator, trial - density + correction)
            tally[move, 0], tally[move, 1] = tally[move, 0] + 1, tally[move, 1] + chance
            if accepted:
                frame, trial_frame, latent, trial_latent, density = trial_frame, frame, trial_latent, latent, trial
                _copy(trial_position, position)

        _copy(white, trial_white)
        correction = _turn(model, frame, tuning, generator, trial_white, trial_latent, work)
        trial = exact_density(model, frame, trial_white, trial_latent, work)
        accepted, chance = decide(generator, trial - density + correction)
        tally[TURN, 0], tally[TURN, 1] = tally[TURN, 0] + 1, tally[TURN, 1] + chance
        if accepted:
            latent, trial_latent, density = trial_latent, latent, trial
            _copy(trial_white, white)

        if (iteration + 1) % thinning == 0:
            _copy(position, positions[iteration // thinning])
            _keep(record, iteration // thinning, frame.values, latent)
    return tally
