"""A term's values at levels that the fit never saw, drawn given those that it did.

Along the extended factor the new values are a linear function of the old ones plus innovations, and each innovation
is a fresh draw of the term's other factor.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse.linalg import splu

from spatialbayes.arrays import Floats, Integers, Singles, floats
from spatialbayes.formula.parse import Call
from spatialbayes.latent.direct import draw_given
from spatialbayes.model.lowering import lower_model
from spatialbayes.model.parameters import choose_priors
from spatialbayes.model.series import walk_precision
from spatialbayes.model.specification import Specification
from spatialbayes.model.terms import Factor, Term

Parameters = Mapping[str, Floats]  # draws by name, each flat


def _walk_given(old: Integers, new: Integers, order: int) -> tuple[Integers, Floats, Floats]:
    start, end = min(old[0], new[0]), max(old[-1], new[-1])
    precision, unknown = walk_precision(end - start + 1, order).tocsr(), np.setdiff1d(np.arange(start, end + 1), old)
    chosen = (unknown[:, None] == new).astype(float)
    covariances = splu(precision[unknown - start][:, unknown - start].tocsc()).solve(chosen)
    gains = -(precision[old - start][:, unknown - start] @ covariances).T
    used = np.flatnonzero(np.abs(gains).max(axis=0) > 1e-12)
    return used, gains[None, :, used], (chosen.T @ covariances)[None]


def _autoregression_given(
    old: Integers, new: Integers, rho: Floats, is_stationary: bool
) -> tuple[Integers, Floats, Floats]:
    after = np.searchsorted(old, new)
    used = np.unique(np.clip([after - 1, after], 0, len(old) - 1))  # the nearest on each side tell all
    covariances: np.ndarray
    steps, rho, count = np.concatenate([old[used], new]), rho[:, None, None], len(used)
    covariances = rho ** np.abs(steps[:, None] - steps)
    if not is_stationary:
        covariances *= (1 - rho ** (2 * np.minimum.outer(steps, steps) + 2)) / (1 - rho**2)
    gains: np.ndarray = np.linalg.solve(covariances[:, :count, :count], covariances[:, :count, count:]).mT
    return used, gains, covariances[:, count:, count:] - gains @ covariances[:, :count, count:]


def _given(term: Term, factor: Factor, new: Integers, parameters: Parameters) -> tuple[Integers, Floats, Floats]:
    """The old levels that matter, and by draw the new ones' weights on those and their remaining covariance."""
    if factor.steps is None:
        return np.empty(0, np.int64), np.empty((1, len(new), 0)), np.eye(len(new))[None]
    if factor.call.kind == "ar1":
        return _autoregression_given(factor.steps, new, parameters[term.shape_of(factor)], factor.is_stationary)
    return _walk_given(factor.steps, new, 1 if factor.call.kind == "rw1" else 2)


def _across_diseases(term: Term, parameters: Parameters, normals: Floats) -> Floats:
    assert term.partner
    draws = np.array([parameters[each.name] for each in term.parameters(1.0) if each.role == "derived"])
    if term.link == "shared":
        return parameters[term.named("sigma")] * draws[:, None] * normals[:1]
    return np.einsum("dlk,knd->lnd", np.linalg.cholesky(term.covariances(parameters)), normals)


def _across_main(
    model: Specification, term: Term, count: int, parameters: Parameters, generator: np.random.Generator
) -> Singles:
    """Independent copies of the term's main factor, as a product with that many independent levels."""
    copies = Factor(Call("iid", "", {}), pd.RangeIndex(count), np.zeros_like(term.index))
    alone = replace(model, terms=[replace(term, partner=copies)])
    lowered = lower_model(replace(alone, priors=choose_priors(alone.prior_slots, [])))
    sigmas = parameters[term.named("sigma")]
    places = np.zeros(
        (len(lowered.sampled), len(sigmas))
    )  # sigma stays at its unit, so that a factorisation can be reused
    for place, row in zip(places, lowered.sampled, strict=True):
        if row.name == term.shape_of(term.main):
            place[:] = row.position(
                (1 + parameters[row.name]) / 2 if term.kind.shape == "rho" else parameters[row.name]
            )
    fields = draw_given(lowered.problem, lowered.maps, floats(places.T), generator).fields
    return fields.reshape(len(term.kind.parts), -1, count, len(sigmas)) * (sigmas / model.unit).astype(np.float32)


def extended_factor(term: Term) -> Factor:
    """The factor along which a term can reach new levels."""
    return term.partner if term.partner and term.partner.kind.over != "diseases" else term.main


def extend(
    model: Specification,
    term: Term,
    values: Singles,
    new: Integers,
    parameters: Parameters,
    generator: np.random.Generator,
) -> Singles:
    """From values shaped (part, other level, level, draw) to those at ``new`` steps, or at that many new groups."""
    factor, shape = extended_factor(term), (values.shape[1], len(new), values.shape[3])
    innovations: np.ndarray
    if factor is term.partner:
        innovations = _across_main(model, term, len(new), parameters, generator)
    elif term.partner:
        innovations = _across_diseases(term, parameters, generator.standard_normal(shape))[None]
    else:
        innovations = parameters[term.named("sigma")] * generator.standard_normal((1, *shape))
    used, gains, covariances = _given(term, factor, new, parameters)
    roots = np.linalg.cholesky(covariances + 1e-14 * np.eye(len(new)))
    spread = np.einsum("dnk,pokd->pond", roots.astype(np.float32), innovations.astype(np.float32, copy=False))
    return spread + np.einsum("dnk,pokd->pond", gains.astype(np.float32), values[:, :, used])
