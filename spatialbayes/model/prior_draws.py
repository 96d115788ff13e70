"""The prior by itself: draws from it, and its density at given draws."""

from typing import Any

import numpy as np
from scipy.special import logit

from spatialbayes.arrays import Floats, Singles
from spatialbayes.errors import InputError, listing
from spatialbayes.latent.direct import draw_given
from spatialbayes.latent.hyperpriors import FARTHEST
from spatialbayes.model import priors as p
from spatialbayes.model.coefficients import standardise
from spatialbayes.model.complexity import LOG_ODDS
from spatialbayes.model.hyperparameters import phi_penalties, sampling_order
from spatialbayes.model.lowering import lower_model
from spatialbayes.model.specification import Specification


def distribution(prior: p.Prior | None) -> Any:
    """A hyperparameter's prior in SciPy, unfolded if it is a half-normal or half-t; None if it has no such form."""
    from scipy import stats

    match prior:
        case p.Exponential(rate):
            return stats.expon(scale=1 / rate)
        case p.HalfNormal(sd):
            return stats.norm(scale=sd)
        case p.HalfStudentT(df, scale):
            return stats.t(df, scale=scale)
        case p.GammaPrecision(shape, rate):
            return stats.gengamma(shape, -2, scale=rate**0.5)
        case p.LogNormal(mean_log, sd_log):
            return stats.lognorm(sd_log, scale=np.exp(mean_log))
        case p.Beta(a, b):
            return stats.beta(a, b)
        case p.Uniform(low, high):
            return stats.uniform(low, high - low)
    return None


def draw_prior(model: Specification, count: int, generator: np.random.Generator) -> tuple[Floats, Singles]:
    """Independent draws of the parameters and the fields, shaped (quantity, 1, draw)."""
    if flat := [name for name, prior in model.priors.items() if isinstance(prior, p.Flat)]:
        raise InputError(f"Nothing can be drawn from the flat prior on {listing(flat)}. Give it a Normal prior.")
    lowered = lower_model(model)
    table, positions = lowered.problem.hyperpriors, np.empty((count, lowered.problem.search_starts.shape[1]))
    for index, parameter in enumerate(sampling_order(model)[: positions.shape[1]]):
        frozen = distribution(model.priors[parameter.name])
        with np.errstate(divide="ignore", over="ignore"):
            values = generator.random(count) if frozen is None else np.abs(frozen.rvs(count, random_state=generator))
            positions[:, index] = (logit if table.bounded[index] else np.log)(
                (values - table.low[index]) / table.span[index]
            )
    draws = draw_given(
        lowered.problem,
        lowered.coefficient_map,
        lowered.field_map,
        np.clip(positions, 1 - FARTHEST, FARTHEST - 1),
        generator,
    )
    return lowered.parameters(draws.coefficients, draws.hyperparameters), draws.fields


def log_prior(model: Specification, parameters: Floats) -> Floats:
    """The log density of the coefficients' and hyperparameters' priors at each draw, up to a constant."""
    coefficients, by_name = (
        standardise(model),
        dict(zip((each.name for each in model.parameters), parameters, strict=True)),
    )
    sampled = coefficients.sampled(parameters[: len(model.design.names)])
    total = np.einsum("k,kcd->cd", coefficients.pull, sampled)
    total -= 0.5 * np.einsum("jcd,jk,kcd->cd", sampled, coefficients.precision, sampled)
    for parameter in model.hyperparameters:
        prior, values = model.priors[parameter.name], by_name[parameter.name]
        if isinstance(prior, p.PenalisedComplexity):  # on the scale of the distance, where it is exponential
            total -= np.interp(logit(values), LOG_ODDS, phi_penalties(model, parameter, prior))
        elif not isinstance(prior, p.Fixed | p.Uniform):
            total += distribution(prior).logpdf(values)
    return total
