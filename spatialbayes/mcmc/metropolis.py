"""The Metropolis-Hastings decision, written once."""

import math

import numpy as np

from spatialbayes.compiler import inlined


@inlined
def decide(generator: np.random.Generator, log_ratio: float) -> tuple[bool, float]:
    """Whether to accept, and the chance of that. A ratio that is NaN or infinite comes of overflow, and rejects."""
    chance = math.exp(min(log_ratio, 0.0)) if math.isfinite(log_ratio) else 0.0
    return generator.random() < chance, chance
