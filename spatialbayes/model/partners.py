"""The small dense factor of a product, as the root V of its covariance."""

from dataclasses import dataclass, field

import numpy as np

from spatialbayes.arrays import Floats, floats, padded
from spatialbayes.latent import mixing
from spatialbayes.model.hyperparameters import partner_parts
from spatialbayes.model.priors import InverseWishart
from spatialbayes.model.series import cosines, walk_root
from spatialbayes.model.specification import Specification
from spatialbayes.model.terms import Term


@dataclass(frozen=True)
class Root:
    """V, shaped (level, column). If it moves, ``matrix`` gives only its shape."""

    matrix: Floats
    is_identity: bool = False
    mover: int | None = None
    owners: list[str] = field(default_factory=list)  # the hyperparameters that move it
    arguments: Floats = field(default_factory=lambda: np.empty(0))

    def at(self, values: dict[str, Floats]) -> Floats:
        """V for each draw of its hyperparameters, shaped (..., level, column)."""
        draws = floats(np.stack([values[name] for name in self.owners], axis=-1))
        movers = np.array([[self.mover, 0, len(self.matrix), *range(len(self.owners))]], dtype=np.int64)
        out, arguments = np.empty((*draws.shape[:-1], *self.matrix.T.shape)), padded([self.arguments.tolist()])
        for given, flat in zip(draws.reshape(-1, len(self.owners)), out.reshape(-1, self.matrix.size), strict=True):
            mixing.move(movers, arguments, given, flat)
        return out.mT


def root_of(term: Term, model: Specification, in_waves: bool = False) -> Root:
    """``in_waves`` asks for independent levels in the basis that a random walk has, so that the two decouple."""
    partner, levels = term.partner, term.width
    square, parts = np.eye(levels), [part.name for part in partner_parts(term, model)]
    if partner is None or term.link == "iid":
        return Root(cosines(levels)) if in_waves else Root(square, is_identity=True)
    if term.link == "shared":
        return Root(np.ones((levels, 1)), mover=mixing.LOADINGS, owners=parts, arguments=cosines(levels).T[1:].ravel())
    if isinstance(prior := model.priors.get(term.name), InverseWishart):
        root = np.linalg.cholesky(prior.matrix(levels))
        return Root(square, mover=mixing.INVERSE_WISHART, owners=parts, arguments=root.T.ravel())
    if term.link == "correlated":
        sigmas = [term.named(f"sigma[{level}]") for level in partner.levels]
        return Root(square, mover=mixing.CORRELATED, owners=sigmas + parts)
    assert partner.steps is not None
    if term.link == "ar1":
        kind = mixing.STATIONARY if partner.is_stationary else mixing.STARTED
        return Root(square, mover=kind, owners=[term.shape_of(partner)], arguments=floats(partner.steps))
    return Root(walk_root(partner.steps, 1 if term.link == "rw1" else 2))


def reported_hyperparameters(model: Specification, sampled: dict[str, Floats]) -> list[Floats]:
    """Draws of the summary's hyperparameters, from those of the sampler's."""
    rows = dict(sampled)
    for term in (term for term in model.terms if term.partner and term.partner.kind.over == "diseases"):
        root = root_of(term, model).at(sampled)
        derived = root[..., 0]
        if term.link == "correlated":
            sigmas, (first, second) = np.linalg.norm(root, axis=-1), np.triu_indices(term.width, 1)
            correlations = (root @ root.mT)[..., first, second] / (sigmas[..., first] * sigmas[..., second])
            derived = np.concatenate([sigmas, correlations], axis=-1)
        names = [parameter.name for parameter in term.parameters(1.0)][-derived.shape[-1] :]
        rows = dict(zip(names, np.moveaxis(derived, -1, 0), strict=True)) | rows
    return [
        2 * rows[each.name] - 1 if each.role == "correlation" else rows[each.name] for each in model.hyperparameters
    ]
