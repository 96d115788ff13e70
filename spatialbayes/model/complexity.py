"""The penalised-complexity prior for BYM2's phi, from sparse determinants."""

import numpy as np

from spatialbayes.arrays import Floats
from spatialbayes.errors import InputError
from spatialbayes.latent.hyperpriors import FARTHEST
from spatialbayes.model.priors import PenalisedComplexity
from spatialbayes.model.structure import Lattice
from spatialbayes.sparse.determinant import blend_value

POSITIONS = np.linspace(-FARTHEST, FARTHEST, 6001)

# Below this range the distance is proportional to phi. Above it phi is 1 for every purpose, and the prior, whose
# distance grows only as the root of the log odds, keeps about a fifth of its mass there.
_LOG_ODDS = np.linspace(-6.0, 12.0, 721)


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


def phi_log_odds(lattice: Lattice, rule: str, prior: PenalisedComplexity) -> Floats:
    """The log odds of phi at each of `POSITIONS`, which are the log odds of the prior's distribution function."""
    if lattice.is_island.all():
        raise InputError("A penalised-complexity prior for phi needs a map with at least one link. Use iid() instead.")
    distances = distance(lattice, rule, np.append(1 / (1 + np.exp(-_LOG_ODDS)), prior.limit))
    hazards = -np.log1p(-prior.probability) * distances[:-1] / distances[-1]
    positions = hazards + np.log(-np.expm1(-hazards))
    below, above = np.minimum(POSITIONS - positions[0], 0), np.maximum(POSITIONS - positions[-1], 0)
    return np.interp(POSITIONS, positions, _LOG_ODDS) + below + np.log1p(above)
