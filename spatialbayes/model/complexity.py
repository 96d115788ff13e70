"""The penalised-complexity prior for BYM2's phi, from sparse determinants."""

import numpy as np
from scipy.special import expit, logit

from spatialbayes.arrays import Floats
from spatialbayes.errors import InputError
from spatialbayes.latent.hyperpriors import FARTHEST
from spatialbayes.model.priors import PenalisedComplexity
from spatialbayes.model.structure import Lattice
from spatialbayes.sparse.determinant import blend_value

# The distance grows only as the root of the log odds, so the prior would put about a fifth of its mass where phi is 1
# to many digits. Like INLA, this one stops at log odds of 12. Below the grid, the distance is proportional to phi.
LOG_ODDS = np.linspace(-6.0, 12.0, 721)


def distance(lattice: Lattice, rule: str, phi: Floats) -> Floats:
    """The root of twice the Kullback-Leibler divergence of N(0, (1 - phi) I + phi S) from N(0, I).

    S is the covariance of the scaled spatial field. Its eigenvalues are the reciprocals of the scaled Laplacian's, and
    for each component its size if it has a level, or else 0.
    """
    level_variances = lattice.sizes * lattice.has_level(rule)
    trace = (lattice.variances / lattice.scaling).sum() + level_variances.sum()
    curve = lattice.rescaled().blend_curve(np.ones(lattice.size))
    within = np.array([blend_value(*curve, 1 - share, share) for share in phi]) - blend_value(*curve, 1.0, 0.0)
    variances, counts = np.unique(level_variances, return_counts=True)
    between = np.log1p(np.outer(phi, variances - 1)) @ counts
    return np.sqrt(np.maximum(phi * (trace - lattice.size) - within - between, 0.0))


def penalties(lattice: Lattice, rule: str, prior: PenalisedComplexity) -> Floats:
    """The prior's rate times the distance, at each of `LOG_ODDS`."""
    if lattice.is_island.all():
        raise InputError("A penalised-complexity prior for phi needs a map with at least one link. Use iid() instead.")
    distances = distance(lattice, rule, np.append(expit(LOG_ODDS), prior.limit))
    return -np.log1p(-prior.probability) * distances[:-1] / distances[-1]


def phi_log_odds(penalty: Floats) -> Floats:
    """The log odds of phi at evenly spaced positions, which are the log odds of its distribution function."""
    below = np.expm1(-penalty) / np.expm1(-penalty[-1])
    positions = np.linspace(-FARTHEST, FARTHEST, 6001)
    return np.interp(expit(positions), below, LOG_ODDS) + np.minimum(positions - logit(below[0]), 0)
