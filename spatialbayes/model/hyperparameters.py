"""Priors on hyperparameters, lowered to the sampler's table, and where to look for their posterior."""

from dataclasses import astuple

import numpy as np
from scipy.special import logit

from spatialbayes.arrays import Floats, floats
from spatialbayes.latent import hyperpriors as kernels
from spatialbayes.latent.problem import padded
from spatialbayes.model import priors as p
from spatialbayes.model.complexity import penalties, phi_log_odds
from spatialbayes.model.parameters import Parameter
from spatialbayes.model.specification import Specification

_KINDS: dict[type, int] = {
    p.Exponential: kernels.EXPONENTIAL,
    p.HalfNormal: kernels.HALF_NORMAL,
    p.HalfStudentT: kernels.STUDENT_T,
    p.GammaPrecision: kernels.GAMMA_PRECISION,
    p.LogNormal: kernels.LOG_NORMAL,
    p.Beta: kernels.BETA,
    p.Uniform: kernels.UNIFORM,
    p.Fixed: kernels.UNIFORM,
    p.PenalisedComplexity: kernels.TABULATED,
}

# A likely value, a low one and a high one. The low sigma is where gamma priors on precisions put a second mode.
_SCALE_STARTS, _SHARE_STARTS = np.array([0.4, 0.02, 1.5]), np.array([0.5, 0.05, 0.95])


def sampling_order(model: Specification) -> list[Parameter]:
    return sorted(model.hyperparameters, key=lambda parameter: isinstance(model.priors[parameter.name], p.Fixed))


def _range(model: Specification, parameter: Parameter) -> tuple[bool, float, float]:
    """Whether it is bounded, its least value, and its span or unit."""
    match model.priors[parameter.name]:
        case p.Fixed(value):
            return True, value, 0.0
        case p.Uniform(low, high):
            return True, low, high - low
    return (True, 0.0, 1.0) if parameter.role == "share" else (False, 0.0, model.unit)


def phi_penalties(model: Specification, parameter: Parameter, prior: p.PenalisedComplexity) -> Floats:
    assert model.lattice
    return penalties(
        model.lattice, next(term.rule for term in model.terms if parameter.name == f"{term.name}.phi"), prior
    )


def _arguments(model: Specification, parameter: Parameter) -> list[float]:
    prior = model.priors[parameter.name]
    if isinstance(prior, p.PenalisedComplexity):
        return phi_log_odds(phi_penalties(model, parameter, prior)).tolist()
    return list(astuple(prior or p.Flat()))


def lower_hyperpriors(model: Specification) -> kernels.Hyperpriors:
    parameters = sampling_order(model)
    bounded, low, span = np.reshape([_range(model, parameter) for parameter in parameters], (-1, 3)).T
    kinds = np.array([_KINDS[type(model.priors[parameter.name])] for parameter in parameters], dtype=np.int64)
    arguments = padded([_arguments(model, parameter) for parameter in parameters])
    return kernels.Hyperpriors(kinds, arguments, bounded.astype(np.int64), floats(low), floats(span))


def search_starts(model: Specification) -> Floats:
    """A likely position, then each hyperparameter low and high in turn, then all of them low."""
    columns = []
    for parameter in sampling_order(model):
        bounded, low, span = _range(model, parameter)
        if not bounded:
            columns.append(np.log(_SCALE_STARTS))
        elif span:
            is_wide = parameter.role == "scale" and low == 0
            columns.append(logit(np.minimum(_SHARE_STARTS, model.unit * _SCALE_STARTS / span if is_wide else 1.0)))
    likely, low_ends, high_ends = np.reshape(columns, (-1, 3)).T
    return floats([likely, *(likely + np.diag(low_ends - likely)), *(likely + np.diag(high_ends - likely)), low_ends])
