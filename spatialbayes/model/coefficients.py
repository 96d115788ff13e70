"""Regression coefficients, sampled for centred and scaled covariates and reported for the user's own."""

from dataclasses import dataclass

import numpy as np

from spatialbayes.arrays import Floats
from spatialbayes.errors import InputError, listing
from spatialbayes.formula.design import collinear
from spatialbayes.model.families import IDENTITY, LOGIT
from spatialbayes.model.priors import Fixed, Flat, Normal
from spatialbayes.model.specification import Specification

_DEFAULT_SD = 10.0


@dataclass(frozen=True)
class Coefficients:
    """The reported coefficients are ``origin + transform @ sampled``."""

    origin: Floats
    transform: Floats
    precision: Floats  # of the sampled ones
    pull: Floats  # the precision times the prior mean

    def sampled(self, reported: Floats) -> Floats:
        """The sampled coefficients behind draws of the reported ones, each shaped (coefficient, chain, draw)."""
        is_free = self.transform.any(axis=1)
        return np.einsum("sk,kcd->scd", np.linalg.inv(self.transform[is_free]), (reported.T - self.origin).T[is_free])


def _check_identified(standard: Floats, names: list[str]) -> None:
    if tangle := collinear(names, standard):
        slopes = [name for name in tangle if name != "Intercept"]
        fault = f"{slopes[0]} is the same" if len(slopes) == 1 else f"{listing(slopes)} determine one another"
        raise InputError(
            f"Covariates must not be collinear, but {fault} in all {len(standard):,} rows that have data, so the "
            f"effect cannot be estimated. Remove {slopes[0] if slopes else tangle[0]}."
        )


def _check_proper(model: Specification, matrix: Floats) -> None:
    """Rows with no cases bound a coefficient on one side only, so a flat prior needs the other rows to settle it."""
    is_flat = np.array([isinstance(model.priors[name], Flat) for name in model.design.names], dtype=bool)
    if not is_flat.any() or model.family.link is IDENTITY:
        return
    outcome, rows = model.outcome, model.fitted_rows
    sides = [outcome.lower[rows] > 0]
    if model.family.link is LOGIT:
        sides.append(outcome.upper[rows] < outcome.exposure[rows])
    for bounded in sides:
        if loose := collinear(np.array(model.design.names)[is_flat].tolist(), matrix[bounded][:, is_flat]):
            raise InputError(
                f"A flat prior on {listing(loose)} may leave the posterior improper, because too few of the rows "
                "concerned have cases (or, for the binomial, non-cases). Use the default prior or a Normal one."
            )


def standardise(model: Specification) -> Coefficients:
    names, matrix = model.design.names, model.design.matrix[model.fitted_rows]
    priors = [model.priors[name] for name in names]
    origin = np.array([prior.value if isinstance(prior, Fixed) else 0.0 for prior in priors])
    is_free = np.array([not isinstance(prior, Fixed) for prior in priors], dtype=bool)
    is_constant = np.ptp(matrix, axis=0) <= 1e-12 * np.abs(matrix).max(axis=0)
    spreads = np.where(is_constant, np.abs(matrix[0]), matrix.std(axis=0, ddof=min(1, len(matrix) - 1)))
    transform = np.diag(1 / np.where(spreads > 0, spreads, 1.0))
    if names[:1] == ["Intercept"] and is_free[0]:
        means = matrix.mean(axis=0)
        shift = model.outcome.shift[model.fitted_rows].mean()
        origin[0] = model.family.link.crude(*model.outcome.totals) - shift - means @ origin
        transform[0, 1:] = np.where(is_constant, 0.0, -means * np.diag(transform))[1:]
    _check_identified(matrix @ transform[:, is_free], np.array(names)[is_free].tolist())
    _check_proper(model, matrix)
    for term in (term for term in model.terms if term.main.call.kind == "rw2"):
        assert term.main.steps is not None
        trend = (term.main.steps - term.main.steps.mean())[term.index] * (1 if term.weights is None else term.weights)
        if tangle := collinear([*names, "trend"], np.column_stack([matrix @ transform, trend[model.fitted_rows]])):
            raise InputError(f"The linear trend of {term.name} repeats {listing(tangle[:-1])}. Use rw1.")

    # Each prior is a normal distribution for one linear function of the sampled coefficients.
    functions, means = np.zeros_like(transform), np.zeros(len(names))
    for index, prior in enumerate(priors):
        if prior is None:
            functions[index, index] = 1 / (_DEFAULT_SD * model.unit)
        elif isinstance(prior, Normal):
            functions[index], means[index] = transform[index] / prior.sd, (prior.mean - origin[index]) / prior.sd
    functions = functions[:, is_free]
    return Coefficients(origin, transform[:, is_free], functions.T @ functions, functions.T @ means)
