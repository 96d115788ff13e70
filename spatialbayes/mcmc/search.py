"""Find the modes of a density over a few parameters, and cover it with a mixture.

A single Student-t at one mode gives wrong answers with a good R-hat when there is a second mode or a long arm, so the
search starts from many places and adds components wherever the density is short of them.
"""

from collections.abc import Callable, Iterator
from itertools import combinations

import numpy as np

from spatialbayes.arrays import Floats
from spatialbayes.mcmc.mixture import Mixture, measure, refit, sample

LogDensity = Callable[[Floats], Floats]  # of one point a row; minus infinity where impossible

_DIFFERENCE = 0.02
_LEAST_CURVATURE = 0.15
_LONGEST_STEP = 2.0
_STEP_MULTIPLES = np.array([0.0, 0.25, 1.0, 2.5])
_NEGLIGIBLE = 12.0  # log units below the heaviest mode
_FAINT = 7.0  # log units below the peak, where a ridge is no longer followed
_GOOD_OVERLAP, _STICKY = 0.91, 3.0
_LAPLACE_SCALE = 0.9  # a Student-t is closest to a normal when its scale is a little under the variance


def _evaluate(log_density: LogDensity, points: Floats) -> Floats:
    return log_density(np.ascontiguousarray(points.reshape(-1, points.shape[-1]))).reshape(points.shape[:-1])


def _local_shape(
    log_density: LogDensity, points: Floats, heights: Floats, is_free: np.ndarray
) -> tuple[Floats, Floats]:
    """Gradients, and curvatures made positive definite, by finite differences in the free coordinates."""
    count, size = points.shape
    axes, pairs = np.eye(size), list(combinations(range(size), 2))
    stencil = _DIFFERENCE * np.vstack([axes, -axes, *(axes[a] + axes[b] for a, b in pairs)])
    rises = _evaluate(log_density, points[:, None] + stencil) - heights[:, None]
    rises[~np.isfinite(rises)] = 0.0
    ahead, behind = rises[:, :size], rises[:, size : 2 * size]
    bends = np.zeros((count, size, size))
    bends[:, range(size), range(size)] = ahead + behind
    for (a, b), rise in zip(pairs, rises[:, 2 * size :].T, strict=True):
        bends[:, a, b] = bends[:, b, a] = rise - ahead[:, a] - ahead[:, b]
    values, vectors = np.linalg.eigh(np.where(is_free[:, None] & is_free[..., None], bends / _DIFFERENCE**2, axes))
    curvatures = (vectors * np.clip(np.abs(values), _LEAST_CURVATURE, 1e10)[:, None]) @ vectors.mT
    return is_free * (ahead - behind) / (2 * _DIFFERENCE), curvatures


def _distinct(points: Floats, heights: Floats, curvatures: Floats) -> np.ndarray:
    """Which points are not within a standard deviation or so of a higher one."""
    gaps = points[:, None] - points
    is_near = ((gaps @ curvatures) * gaps).sum(axis=2) < 2.0
    order = np.argsort(np.argsort(heights))
    return ~(is_near & (order[:, None] > order)).any(axis=0)


def _ascend(
    log_density: LogDensity, points: Floats, heights: Floats, is_free: np.ndarray
) -> tuple[Floats, Floats, Floats]:
    """One Newton step in each point's free coordinates. Returns the new points, their heights, and the curvatures."""
    gradients, curvatures = _local_shape(log_density, points, heights, is_free)
    steps = np.linalg.solve(curvatures, gradients[..., None])[..., 0]
    steps /= np.maximum(np.abs(steps).max(axis=1, keepdims=True) / _LONGEST_STEP, 1.0)
    trials = points[:, None] + _STEP_MULTIPLES[:, None] * steps[:, None]
    trial_heights = np.column_stack([heights, _evaluate(log_density, trials[:, 1:])])
    return trials[np.arange(len(points)), trial_heights.argmax(axis=1)], trial_heights.max(axis=1), curvatures


def find_modes(log_density: LogDensity, starts: Floats) -> Mixture:
    """Climb from every start at once by Newton's method, and put a component on each mode that matters."""
    heights = _evaluate(log_density, starts)
    if not np.isfinite(heights).any():
        raise FloatingPointError("The posterior density overflows at every starting point.")
    points, heights = starts[np.isfinite(heights)], heights[np.isfinite(heights)]
    curvatures, climbing = np.zeros((*points.shape, points.shape[1])), np.ones(len(points), dtype=bool)
    for _ in range(40):
        active, before = np.flatnonzero(climbing), heights.copy()
        is_free = np.ones(points[active].shape, dtype=bool)
        points[active], heights[active], curvatures[active] = _ascend(
            log_density, points[active], heights[active], is_free
        )
        climbing = heights - before > 0.03
        keep = _distinct(points, heights, curvatures)
        points, heights, curvatures, climbing = points[keep], heights[keep], curvatures[keep], climbing[keep]
        if not climbing.any():
            break
    masses = heights - 0.5 * np.linalg.slogdet(curvatures)[1]
    order = np.argsort(-masses)[: (masses >= masses.max() - _NEGLIGIBLE).sum()]
    weights = np.maximum(np.exp(masses[order] - masses.max()), 0.02)
    return Mixture.of(weights, points[order], _LAPLACE_SCALE * np.linalg.inv(curvatures[order]))


def _ridges(log_density: LogDensity, mixture: Mixture) -> Iterator[tuple[Floats, Floats, Floats]]:
    """Step outwards from each mode along each axis, climbing in the others, until the mass is negligible.

    Yields the points reached, their heights, and the scales of components that would span each step.
    """
    count, size = mixture.centres.shape
    axes = np.tile(np.vstack([np.eye(size), -np.eye(size)]), (count, 1))
    points, scales = np.repeat(mixture.centres, 2 * size, axis=0), np.repeat(mixture.scales, 2 * size, axis=0)
    steps = (scales @ axes[..., None])[..., 0]
    spreads = np.sqrt((steps * axes).sum(axis=1, keepdims=True))
    steps, is_free = steps * np.minimum(2.5 * spreads, 1.0) / spreads**2, axes == 0
    peak = _evaluate(log_density, mixture.centres).max()
    for _ in range(12):
        previous, points = points, points + steps
        heights = np.maximum(_evaluate(log_density, points), -1e100)
        for _ in range(6):
            before = heights
            points, heights, curvatures = _ascend(log_density, points, heights, is_free)
            if (heights - before < 0.5).all():
                break
        steps, across = points - previous, np.linalg.inv(curvatures) * is_free[:, None]
        if not (alive := heights > peak - _FAINT).any():
            return
        yield points[alive], heights[alive] - peak, (across + 0.4 * steps[..., None] * steps[:, None])[alive]
        points, steps, is_free = points[alive], 1.25 * steps[alive], is_free[alive]


def with_arms(log_density: LogDensity, mixture: Mixture) -> Mixture:
    """Add components along thin ridges that run out from the modes, which random scouts would seldom hit.

    One arises wherever either of two variances can explain the data, so that the other may be near 0.
    """
    top = measure(mixture, mixture.centres)[0].sum(axis=0).max()
    for points, heights, scales in _ridges(log_density, mixture):
        for point, height, scale in zip(points, top * np.exp(heights), scales, strict=True):
            weight = height * np.sqrt(np.linalg.det(scale))
            if height > 2 * measure(mixture, point[None])[0].sum() and weight > 2e-4:
                share = max(weight / (1 + weight), 0.01)
                mixture, top = (
                    mixture.blended(Mixture.of(np.ones(1), point[None], scale[None]), share),
                    top * (1 - share),
                )
    return mixture


def cover(log_density: LogDensity, mixture: Mixture, generator: np.random.Generator, batch: int) -> Mixture:
    """Improve a mixture by rounds of importance sampling, until it overlaps the density well."""
    scouts: list[Mixture] = []
    points, heights = np.empty((0, mixture.centres.shape[1])), np.empty(0)
    for _ in range(5):
        scouts.append(mixture.blended(mixture.widened(2.5), 0.25))
        fresh = sample(scouts[-1], generator, batch)
        points, heights = np.vstack([points, fresh]), np.concatenate([heights, log_density(fresh)])
        sampled = sum(measure(scout, points)[0].sum(axis=0) for scout in scouts)
        weights = np.exp(heights - heights.max()) / sampled
        parts = measure(mixture, points)[0]
        covered = parts.sum(axis=0) / sampled
        shortfall = weights / weights.sum() - covered / covered.sum()
        # A chain sticks wherever the density far exceeds the mixture, so that must be rare as well.
        excess = weights / weights.sum() - _STICKY * covered / covered.sum()
        if 1 - 0.5 * np.abs(shortfall).sum() > _GOOD_OVERLAP and excess.max() <= 0:
            break
        worst = (excess if excess.max() > 0 else shortfall).argmax()
        patch = Mixture.of(np.ones(1), points[[worst]], mixture.scales[[parts[:, worst].argmax()]])
        mixture = refit(mixture.blended(patch, 0.2), points, weights, sweeps=5)
    return mixture
