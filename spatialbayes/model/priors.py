"""Prior distributions, given to `fit` by the name of a summary row.

>>> import spatialbayes as sb
>>> priors = {"Intercept": sb.priors.Flat(), "bym2(id).sigma": sb.priors.HalfNormal(sd=1)}
"""

import math
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from spatialbayes.errors import InputError

__all__ = [
    "Beta",
    "Exponential",
    "Fixed",
    "Flat",
    "GammaPrecision",
    "HalfNormal",
    "HalfStudentT",
    "InverseWishart",
    "LogNormal",
    "Normal",
    "PenalisedComplexity",
    "Prior",
    "Uniform",
]


@dataclass(frozen=True)
class Prior:
    """What all priors share. Every argument is a finite number, and positive unless it is a location."""

    _locations: ClassVar[tuple[str, ...]] = ("mean", "mean_log", "low", "high", "value")

    def __post_init__(self) -> None:
        for field in fields(self):
            value, is_location = getattr(self, field.name), field.name in self._locations
            if not (isinstance(value, Real) and math.isfinite(value) and (is_location or float(value) > 0)):
                wanted = "a finite number" if is_location else "a finite number above 0"
                raise InputError(f"{type(self).__name__}'s {field.name} must be {wanted}, not {value!r}.")
            object.__setattr__(self, field.name, float(value))


@dataclass(frozen=True)
class Normal(Prior):
    """For a coefficient. ``Normal(0, 5)`` has standard deviation 5; BUGS's ``dnorm`` takes 1 / sd² instead."""

    mean: float
    sd: float


@dataclass(frozen=True)
class Flat(Prior):
    """For a coefficient: constant over all numbers, as ``Flat()``. BUGS calls it ``dflat``."""


@dataclass(frozen=True)
class Fixed(Prior):
    """For any parameter that is known, as ``Fixed(0.99)``. It is not sampled."""

    value: float


@dataclass(frozen=True)
class Exponential(Prior):
    """For a standard deviation, with mean 1 / rate. ``Exponential(4.6)`` gives P(sigma > 1) = 0.01."""

    rate: float


@dataclass(frozen=True)
class HalfNormal(Prior):
    """For a standard deviation: the positive half of a normal with mean 0, as ``HalfNormal(sd=1)``."""

    sd: float


@dataclass(frozen=True)
class HalfStudentT(Prior):
    """For a standard deviation: the positive half of a Student-t. ``HalfStudentT(1, 2.5)`` is a half-Cauchy."""

    df: float
    scale: float


@dataclass(frozen=True)
class GammaPrecision(Prior):
    """For a standard deviation whose precision 1 / sigma² is gamma, with mean shape / rate.

    ``GammaPrecision(0.5, 0.0005)`` is BUGS's ``tau ~ dgamma(0.5, 0.0005)``, and makes the variance inverse-gamma.
    """

    shape: float
    rate: float


@dataclass(frozen=True)
class LogNormal(Prior):
    """For a standard deviation whose logarithm is normal. ``LogNormal(-1, 0.5)`` has median exp(-1).

    Under a shared term's own name, ``LogNormal(0, 0.4)`` gives each log loading that standard deviation.
    """

    mean_log: float
    sd_log: float


@dataclass(frozen=True)
class Beta(Prior):
    """For a parameter between 0 and 1, with mean a / (a + b), as ``Beta(0.5, 0.5)``."""

    a: float
    b: float


@dataclass(frozen=True)
class Uniform(Prior):
    """For a standard deviation or a parameter between 0 and 1, as ``Uniform(0, 10)``."""

    low: float
    high: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.low < self.high:
            raise InputError(f"Uniform's low must be under its high, not {self.low} and {self.high}.")


@dataclass(frozen=True)
class PenalisedComplexity(Prior):
    """For BYM2's phi: exponential in the distance from a field with no spatial part (Riebler and others, 2016).

    ``PenalisedComplexity(0.5, 0.5)`` takes its rate from P(phi < 0.5) = 0.5. As in INLA, it is then cut off at log
    odds of 12 and renormalised, which raises that probability to 0.54 to 0.73 on the maps tried.
    """

    limit: float = 0.5
    probability: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if max(self.limit, self.probability) >= 1:
            raise InputError(f"The limit and the probability must be between 0 and 1, not as in {self}.")


@dataclass(frozen=True)
class InverseWishart(Prior):
    """For a correlated term's covariance S, under the term's name, with density |S|^-(df+d+1)/2 exp(-tr(scale S⁻¹)/2).

    ``scale`` is a matrix, or a number that multiplies the identity. ``InverseWishart(2, 0.02)`` is BUGS's
    ``omega ~ dwish(R, 2)`` with 0.02 on R's diagonal.
    """

    df: float
    scale: Any

    def __post_init__(self) -> None:
        try:
            matrix = np.atleast_2d(np.asarray(self.scale, dtype=float))
            is_valid = np.allclose(matrix, matrix.T) and np.linalg.eigvalsh(matrix)[0] > 0 and 0 < self.df < math.inf
        except (TypeError, ValueError):
            is_valid = False
        if not is_valid:
            raise InputError(
                f"InverseWishart needs df above 0 and a positive or positive definite scale, unlike {self}."
            )
        object.__setattr__(
            self, "scale", float(matrix[0, 0]) if matrix.size == 1 else tuple(map(tuple, matrix.tolist()))
        )

    def matrix(self, size: int) -> np.ndarray:
        """The scale, for a covariance among ``size`` levels."""
        matrix = np.array(self.scale) if np.ndim(self.scale) else self.scale * np.eye(size)
        if len(matrix) != size or self.df <= size - 1:
            raise InputError(f"For {size} levels, InverseWishart needs df above {size - 1} and a scale of that size.")
        return matrix
