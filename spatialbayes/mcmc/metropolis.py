"""The Metropolis-Hastings decision, written once."""

import math

import numpy as np

from spatialbayes.compiler import inlined, is_finite


@inlined
def decide(generator: np.random.Generator, log_ratio: float) -> tuple[bool, float]:
    """Whether to accept, and the chance of that. A ratio that is NaN or infinite comes of overflow, and rejects."""
    chance = math.exp(min(log_ratio, 0.0)) if is_finite(log_ratio) else 0.0
    return generator.random() < chance, chance
