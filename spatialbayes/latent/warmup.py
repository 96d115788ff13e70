"""Warm-up: fit the surrogate, map the hyperparameters' posterior, disperse the chains and tune their moves.

Nothing adapts afterwards, so the draws that are kept come from one fixed, exact Markov chain.
"""

import math
from dataclasses import dataclass

import numpy as np

from spatialbayes.arrays import Floats, Singles, floats
from spatialbayes.compiler import kernel
from spatialbayes.latent.chains import NOTHING, Chain, Chains, iteration_cost
from spatialbayes.latent.frame import Frame, cells_at, frame_at, latent_at, new_frame, prepare
from spatialbayes.latent.hyperpriors import values_at
from spatialbayes.latent.problem import Model, Problem
from spatialbayes.latent.surrogate import Expansion, Surrogate, fit_surrogate
from spatialbayes.latent.transition import TURN, Tuning
from spatialbayes.latent.whitening import whiten
from spatialbayes.mcmc.mixture import Mixture, refit
from spatialbayes.mcmc.proposal import JUMP, WALK, Proposal
from spatialbayes.mcmc.runner import Threads
from spatialbayes.mcmc.search import LogDensity, cover, find_modes
from spatialbayes.sparse.matrix import multiply

_LEAST_CHAINS = 4  # in warm-up, however few are kept
_TURN_ANGLE = 1.95  # a little past a quarter turn, so that successive draws are slightly opposed
_TURN_REJECTION = 0.12
_MOST_KICKS = 40.0


@dataclass(frozen=True)
class Rehearsal:
    visited: Floats  # positions, one a row
    steps: Floats  # the moves proposed from them
    errors: Floats  # the exact log ratio of each move, less the surrogate's
    predictors: Singles  # (chain, draw, row)
    rates: Floats  # of acceptance, for each kind of move


@kernel
def _fill_marginals(model: Model, expansion: Expansion, frame: Frame, points: Floats, out: Floats) -> None:
    for index in range(len(points)):
        out[index] = frame.log_terms[1] if prepare(model, expansion, points[index], frame) else -math.inf


def _marginal(model: Model, surrogate: Surrogate, threads: Threads) -> LogDensity:
    """The hyperparameters' log posterior density, if the surrogate were the likelihood."""
    frames = [new_frame(model, surrogate) for _ in range(min(threads.count, 4) if iteration_cost(model) > 3e5 else 1)]

    def log_density(points: Floats) -> Floats:
        out = np.empty(len(points))
        ends = [len(points) * part // len(frames) for part in range(len(frames) + 1)]

        def fill(part: int) -> None:
            share = slice(ends[part], ends[part + 1])
            _fill_marginals(model, surrogate.expansion, frames[part], points[share], out[share])

        threads.map(fill, range(len(frames)))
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


def _modes(model: Model, surrogate: Surrogate, threads: Threads, starts: Floats) -> Mixture:
    if not starts.shape[1]:
        return Mixture.of(np.ones(1), np.empty((1, 0)), np.empty((1, 0, 0)))
    return find_modes(_marginal(model, surrogate, threads), starts)


def _laplace(model: Model, threads: Threads, position: Floats, centre: Floats) -> tuple[Surrogate, Mixture]:
    """Alternate between the field's mode and the hyperparameters', since a surrogate holds only near its own."""
    for _ in range(8):
        surrogate = _expand_at_mode(model, position, centre)
        modes = _modes(model, surrogate, threads, position[None])
        step, centre = modes.centres[0] - position, surrogate.expansion.centre
        position = position + np.clip(step, -1.0, 1.0)
        if (np.abs(step) < np.maximum(0.25, np.sqrt(np.diag(modes.scale)))).all():
            break
    return surrogate, modes


def _kicks(kicks: float, rejection: float) -> float:
    """The rejection rate falls with the square of the number of kicks. A surrogate that is exact needs none."""
    if rejection < 1e-4 and kicks <= 2:
        return 0.0
    change = math.sqrt(rejection / max(1 - rejection, 0.1) ** 0.5 / _TURN_REJECTION)
    return min(max(kicks * max(change, 0.6), 2.0), _MOST_KICKS)


def _rehearse(chains: Chains, draws: int) -> Rehearsal:
    """Run, retune the turns, and return what happened after the first quarter."""
    record, tally = chains.run(NOTHING, chains.model.design.by_row, draws)
    rates = (tally[:, 1] + 0.5) / (tally[:, 0] + 1)
    chains.tuning = chains.tuning._replace(kicks=_kicks(chains.tuning.kicks, 1 - tally[TURN, 1] / tally[TURN, 0]))
    trail, size = np.concatenate(record.trail[:, draws // 4 :]), len(chains.members[0].position)
    visited, predictors = floats(trail[:, :size]), record.fields[:, draws // 4 :]
    return Rehearsal(visited, trail[:, size:-1] - visited, trail[:, -1], predictors, rates)


def _settle(chains: Chains, draws: int) -> None:
    """Rehearse until the chains move freely, then refit the surrogate to where they went."""
    for _ in range(4):
        rehearsal = _rehearse(chains, draws)
        if rehearsal.rates[TURN] > 0.5:
            break
    model, old = chains.model, chains.surrogate
    chains.surrogate = fit_surrogate(
        model, values_at(model.hyperpriors, rehearsal.visited.mean(axis=0)), rehearsal.predictors
    )
    for chain in chains.members:  # the field stays where it is, since the old white vector could map far into a tail
        latent = latent_at(model, frame_at(model, old, chain.position), chain.white)
        chain.white = whiten(
            model.layout, frame_at(model, chains.surrogate, chain.position).whitener, latent, chain.white
        )


def _disperse(chains: Chains, modes: Mixture) -> None:
    """Send chains to every mode in turn, twice as far out as a typical draw, so that R-hat can tell."""
    for index, chain in enumerate(chains.members):
        mode = index % len(modes.weights)
        offset = 2 * modes.roots[mode] @ chain.generator.standard_normal(len(chain.position))
        chain.position = modes.centres[mode] + np.clip(offset, -2.0, 2.0)


def _corrected(mixture: Mixture, rehearsal: Rehearsal) -> Mixture:
    """Shift a mixture by the slope of the surrogate's error, which on a large map can be many sds' worth.

    A move's error is that slope times the step, less a penalty that grows with its square, plus noise.
    """
    root = np.linalg.cholesky(mixture.scale)
    steps = np.linalg.solve(root, rehearsal.steps.T).T
    squares, size = (steps**2).sum(axis=1), steps.shape[1]
    is_usable = np.isfinite(rehearsal.errors) & (squares < 4 * size + 6)
    if is_usable.sum() < 10 * (size + 1):
        return mixture
    spreads = np.sqrt(squares[is_usable] + 0.1)
    terms, errors = (
        np.column_stack([steps, squares])[is_usable] / spreads[:, None],
        rehearsal.errors[is_usable] / spreads,
    )
    inverse = np.linalg.pinv(terms.T @ terms)
    slope = inverse @ (terms.T @ errors)
    noise = (errors - terms @ slope).var() * np.trace(inverse[:size, :size])
    trust = max(1 - 2 * noise / max(slope[:size] @ slope[:size], 1e-12), 0.0)
    return Mixture.of(
        mixture.weights,
        mixture.centres + mixture.scales @ np.linalg.solve(root.T, trust * slope[:size]),
        mixture.scales,
    )


def _propose_from(chains: Chains, mixture: Mixture, walk_chance: float, walk_size: float = 1.2) -> None:
    chains.tuning = chains.tuning._replace(proposal=Proposal.of(mixture, walk_chance, walk_size))


def _tune_hyperparameter_moves(chains: Chains, fitted: Mixture, draws: int) -> None:
    """Correct the surrogate's marginal. Where jumps are still often refused, lean on the chains' draws and on walks."""
    mixture = fitted
    for _ in range(3):
        _propose_from(chains, mixture, 0.0)
        rehearsal = _rehearse(chains, draws)
        previous, mixture = mixture, _corrected(fitted, rehearsal)
        shift = mixture.centre - previous.centre
        if shift @ np.linalg.solve(mixture.scale, shift) < 0.5:
            break
    rates, walk_size, seen, fitted = rehearsal.rates, 1.2, rehearsal.visited, mixture
    for _ in range(2):
        if rates[JUMP] > 0.5:
            break
        mixture = fitted.blended(refit(fitted, seen, np.full(len(seen), 1.0), sweeps=4), 0.5)
        _propose_from(chains, mixture, 0.3, walk_size)
        rehearsal = _rehearse(chains, 2 * draws)
        rates, seen = rehearsal.rates, np.vstack([seen, rehearsal.visited])
        walk_size *= min(max(rates[WALK] / 0.35, 0.3), 1.5)
    _propose_from(chains, mixture, min(max(0.5 - rates[JUMP], 0.02), 0.5), walk_size)


def warm_up(problem: Problem, model: Model, count: int, seed: np.random.SeedSequence, threads: Threads) -> Chains:
    """Chains that are ready to sample. They share what is learned, but each keeps its own state throughout."""
    generator, *streams = map(np.random.default_rng, seed.spawn(1 + max(count, _LEAST_CHAINS)))
    starts = floats(problem.search_starts)
    surrogate, modes = _laplace(model, threads, starts[0], floats(problem.first_guess))
    position = modes.centres[0]

    members = [Chain(stream, position.copy(), stream.standard_normal(len(model.prior.pull))) for stream in streams]
    chains = Chains(model, surrogate, Tuning(Proposal.of(modes, 0.3, 1.2), 4.0, _TURN_ANGLE), members, threads)
    _settle(chains, 8)

    modes = _modes(model, chains.surrogate, threads, np.vstack([position, starts[1:]]))
    _disperse(chains, modes)
    _propose_from(chains, modes, 0.3)
    _settle(chains, 24)

    if len(position):
        batch = int(np.clip(2e7 / iteration_cost(model), 30 * len(position), 150 * len(position)))
        modes = _modes(model, chains.surrogate, threads, modes.centres)
        _tune_hyperparameter_moves(
            chains, cover(_marginal(model, chains.surrogate, threads), modes, generator, batch), 32
        )
    else:
        _rehearse(chains, 32)
    del chains.members[count:]
    return chains
