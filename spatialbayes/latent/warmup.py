"""Warm-up: fit the surrogate, map the hyperparameters' posterior, disperse the chains and tune their moves.

Nothing adapts afterwards, so the draws that are kept come from one fixed, exact Markov chain.
"""

import math
from functools import partial

import numpy as np

from spatialbayes.arrays import Floats, Singles, floats
from spatialbayes.compiler import allocating_kernel
from spatialbayes.latent.chains import NOTHING, Chain, Chains, iteration_cost, new_record
from spatialbayes.latent.hyperpriors import unpack
from spatialbayes.latent.problem import Model, Problem
from spatialbayes.latent.surrogate import Surrogate, fit_surrogate
from spatialbayes.latent.transition import JUMP, TURN, WALK, Tuning
from spatialbayes.latent.whitening import frame_at, latent_at, new_frame, prepare, whiten
from spatialbayes.mcmc.proposal import Mixture, refit
from spatialbayes.mcmc.runner import Threads
from spatialbayes.mcmc.search import cover, find_modes
from spatialbayes.sparse.matrix import multiply

_LEAST_CHAINS = 4  # in warm-up, however few are kept
_TURN_ANGLE = 1.85
_TURN_REJECTION = 0.15
_MOST_KICKS = 40.0


@allocating_kernel
def _log_marginals(model: Model, surrogate: Surrogate, points: Floats) -> Floats:
    """The hyperparameters' log posterior density, if the surrogate were the likelihood."""
    frame, results = new_frame(model), np.empty(len(points))
    for index in range(len(points)):
        results[index] = frame.log_terms[1] if prepare(model, surrogate, points[index], frame) else -math.inf
    return results


def _surrogate_for(model: Model, position: Floats, predictors: Floats | Singles) -> Surrogate:
    values, rests = np.zeros((2, len(model.hyperpriors.kinds) + 1))  # the spare zero serves a family with no parameter
    unpack(model.hyperpriors, position, values, rests)
    return fit_surrogate(model, values[model.family_parameter], predictors)


def _expand_at_mode(model: Model, position: Floats, centre: Floats) -> Surrogate:
    """Newton's method for the field's mode, with each predictor's step capped so that exp cannot overflow."""
    target, origin = np.empty(len(centre)), np.zeros(len(model.prior.pull))
    weights = np.full(len(centre), np.inf)
    for _ in range(30):
        surrogate = _surrogate_for(model, position, centre[None])
        frame = frame_at(model, surrogate, position)
        if (np.abs(frame.weights - weights) <= 0.1 * frame.weights + 1e-3).all():
            break
        multiply(model.design, latent_at(model, frame, origin), target)
        centre, weights = centre + np.clip(target - centre, -2.0, 2.0), frame.weights
    return surrogate


def _modes(model: Model, surrogate: Surrogate, starts: Floats) -> Mixture:
    if not starts.shape[1]:
        return Mixture.of(np.ones(1), np.empty((1, 0)), np.empty((1, 0, 0)))
    return find_modes(partial(_log_marginals, model, surrogate), starts)


def _rehearse(chains: Chains, draws: int) -> tuple[Floats, Singles, Floats]:
    """Run, and retune the turns. Returns the later positions and predictors, and each move's acceptance rate."""
    record = new_record(chains.model, NOTHING, chains.model.design, len(chains.members), draws)
    visited, tally = chains.run(record)
    rates = (tally[:, 1] + 0.5) / (tally[:, 0] + 1)
    # A turn's energy error, and with it the rejection rate, falls with the square of the number of kicks.
    rejection = max(1 - rates[TURN] - 0.5 / tally[TURN, 0], 0.01) / max(rates[TURN], 0.1) ** 0.5
    kicks = min(max(chains.tuning.kicks * math.sqrt(rejection / _TURN_REJECTION), 1.0), _MOST_KICKS)
    chains.tuning = chains.tuning._replace(kicks=kicks)
    later = slice(draws // 4, None)
    return np.concatenate(visited[:, later]), np.concatenate(record.fields[:, later]), rates


def _settle(chains: Chains, draws: int) -> tuple[Floats, Floats]:
    """Rehearse until the chains move freely, then refit the surrogate to where they went."""
    for _ in range(4):
        visited, predictors, rates = _rehearse(chains, draws)
        if rates[TURN] > 0.5:
            break
    model, old = chains.model, chains.surrogate
    chains.surrogate = _surrogate_for(model, visited.mean(axis=0), predictors)
    for chain in chains.members:  # the field stays where it is, since the old white vector could map far into a tail
        latent = latent_at(model, frame_at(model, old, chain.position), chain.white)
        chain.white = whiten(model.layout, frame_at(model, chains.surrogate, chain.position), latent, chain.white)
    return visited, rates


def _disperse(chains: Chains, modes: Mixture) -> None:
    """Send chains to every mode in turn, twice as far out as a typical draw, so that R-hat can tell."""
    for index, chain in enumerate(chains.members):
        mode = index % len(modes.weights)
        offset = 2 * modes.roots[mode] @ chain.generator.standard_normal(len(chain.position))
        chain.position = modes.centres[mode] + np.clip(offset, -2.0, 2.0)


def _propose_from(chains: Chains, mixture: Mixture, walk_chance: float) -> None:
    guarded = mixture.blended(mixture.widened(2.5), 0.03)
    chains.tuning = chains.tuning._replace(mixture=guarded, walk_chance=walk_chance)


def _tune_hyperparameter_moves(chains: Chains, mixture: Mixture, draws: int) -> None:
    """Where jumps are often refused, the surrogate's marginal is off: lean on the chains' own draws, and on walks."""
    _propose_from(chains, mixture, 0.0)
    visited, _, rates = _rehearse(chains, draws)
    seen = visited
    for _ in range(2):
        if rates[JUMP] > 0.6:
            break
        learned = refit(mixture, seen, np.full(len(seen), 1.0), sweeps=4)
        _propose_from(chains, mixture.blended(learned, 0.7), 0.3)
        visited, _, rates = _rehearse(chains, 2 * draws)
        seen = np.vstack([seen, visited])
        size = chains.tuning.walk_size * min(max(rates[WALK] / 0.35, 0.3), 1.5)
        chains.tuning = chains.tuning._replace(walk_size=size)
    chains.tuning = chains.tuning._replace(walk_chance=min(max(0.6 - rates[JUMP], 0.02), 0.5))


def warm_up(problem: Problem, model: Model, count: int, seed: np.random.SeedSequence, threads: Threads) -> Chains:
    """Chains that are ready to sample. They share what is learned, but each keeps its own state throughout."""
    generator, *streams = map(np.random.default_rng, seed.spawn(1 + max(count, _LEAST_CHAINS)))
    starts = floats(problem.search_starts)
    position, centre = starts[0], floats(problem.first_guess)
    for _ in range(2):
        surrogate = _expand_at_mode(model, position, centre)
        modes = _modes(model, surrogate, position[None])
        position, centre = modes.centres[0], surrogate.centre

    members = [Chain(stream, position.copy(), stream.standard_normal(len(model.prior.pull))) for stream in streams]
    chains = Chains(model, surrogate, Tuning(modes, 0.3, 1.2, 4.0, _TURN_ANGLE), members, threads)
    _settle(chains, 8)

    modes = _modes(model, chains.surrogate, np.vstack([position, starts[1:]]))
    _disperse(chains, modes)
    _propose_from(chains, modes, 0.3)
    _settle(chains, 24)

    if len(position):
        batch = int(np.clip(2e7 / iteration_cost(model), 30 * len(position), 150 * len(position)))
        modes = _modes(model, chains.surrogate, modes.centres)
        mixture = cover(partial(_log_marginals, model, chains.surrogate), modes, generator, batch)
        _tune_hyperparameter_moves(chains, mixture, 32)
    else:
        _rehearse(chains, 32)
    del chains.members[count:]
    return chains
