"""The Metropolis decision, the proposals and the search for modes, on densities that are known."""

import numpy as np
import pytest
from scipy import stats

from spatialbayes.compiler import allocating_kernel
from spatialbayes.mcmc.diagnostics import diagnose
from spatialbayes.mcmc.metropolis import decide
from spatialbayes.mcmc.mixture import FREEDOM, Mixture, measure, sample
from spatialbayes.mcmc.proposal import Proposal, far_share, propose
from spatialbayes.mcmc.search import cover, find_modes, with_arms

LOPSIDED = Mixture.of(
    np.array([0.7, 0.3]), np.array([[0.0, 0.5], [2.0, -1.0]]), np.array([[[1, 0.6], [0.6, 2]], 0.3 * np.eye(2)])
)


@allocating_kernel
def decide_on_difference(generator, new, old, correction):
    return decide(generator, new - old + correction)


@pytest.mark.parametrize(
    ("new", "old"), [(np.nan, 0.0), (np.inf, 0.0), (np.inf, np.inf), (-np.inf, -np.inf), (-np.inf, 0.0)]
)
def test_overflow_rejects_even_once_inlined_under_fast_math(new, old):
    assert decide_on_difference(np.random.default_rng(0), new, old, 0.1) == (False, 0.0)


def test_the_mixture_is_one_of_student_distributions():
    points = sample(LOPSIDED, np.random.default_rng(0), 40_000)
    parts = [stats.multivariate_t(*part, df=FREEDOM) for part in zip(LOPSIDED.centres, LOPSIDED.scales, strict=True)]
    ratios = measure(LOPSIDED, points)[0].sum(axis=0) / (0.7 * parts[0].pdf(points) + 0.3 * parts[1].pdf(points))
    np.testing.assert_allclose(ratios, ratios[0])

    def second_cdf(values):
        return 0.7 * stats.t.cdf(values, FREEDOM, 0.5, 2**0.5) + 0.3 * stats.t.cdf(values, FREEDOM, -1, 0.3**0.5)

    assert stats.kstest(points[:, 1], second_cdf).pvalue > 0.001


def test_the_far_side_s_mass_matches_simulation():
    proposal, point = Proposal.of(LOPSIDED, 0, 1), np.array([2.0, -2.0])
    offsets = sample(proposal.mixture, np.random.default_rng(0), 200_000) - proposal.centre
    share = (offsets @ proposal.metric @ (point - proposal.centre) < 0).mean()
    assert far_share(proposal, point) == pytest.approx(share, abs=4 * 0.5 / 200_000**0.5)


@pytest.mark.parametrize("walk_chance", [0, 0.5])
def test_a_lopsided_proposal_leaves_a_normal_target_as_it_is(walk_chance):
    generator, proposal = np.random.default_rng(1), Proposal.of(LOPSIDED, walk_chance, 1.2)
    point, draws = np.zeros(2), []
    for _ in range(40_000):
        correction = propose(proposal, generator, point, trial := np.empty(2))[1]
        if decide_on_difference(generator, -0.5 * trial @ trial, -0.5 * point @ point, correction)[0]:
            point = trial
        draws.append([*point, *(point**2 - 1), point.prod()])
    draws = np.array(draws).T.reshape(5, 4, -1)
    assert (np.abs(draws.mean(axis=(1, 2))) < 4 * diagnose(draws)[:, 0]).all()


def test_two_modes_are_found_with_their_masses():
    def log_density(points):
        near, far = stats.multivariate_normal([0, 0], 0.01), stats.multivariate_normal([-4, 3], [0.5, 0.1])
        return np.logaddexp(np.log(0.8) + near.logpdf(points), np.log(0.2) + far.logpdf(points)).reshape(-1)

    modes = find_modes(log_density, np.array([[0.3, 0.2], [-0.2, 0.1], [-3.0, 4.0]]))
    np.testing.assert_allclose(modes.centres, [[0, 0], [-4, 3]], atol=0.02)
    np.testing.assert_allclose(modes.weights, [0.8, 0.2], atol=0.01)


def test_a_thin_bent_arm_is_covered():
    def log_density(points):
        """Two log sds whose variances must sum to about 1, with flat priors on the sds."""
        return points.sum(axis=1) - 0.5 * (np.log(np.exp(2 * points).sum(axis=1)) / 0.1) ** 2

    modes = find_modes(log_density, np.array([[-0.5, -0.5]]))
    mixture = cover(log_density, with_arms(log_density, modes), np.random.default_rng(0), 300)
    angles = np.array([0.02, 0.1, 0.8, np.pi / 2 - 0.1, np.pi / 2 - 0.02])
    ridge = np.log(np.column_stack([np.cos(angles), np.sin(angles)]))

    def shortfall(mixture):
        ratios = np.exp(log_density(ridge)) / measure(mixture, ridge)[0].sum(axis=0)
        return ratios.max() / ratios[2]

    assert shortfall(mixture) < 5 < 1000 < shortfall(modes)
