"""Every term's prior covariance, written densely from its definition. Nothing here uses the package."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

RULES = ("levels", "inla", "geobugs")


def laplacian(neighbours):
    return np.diag(neighbours.sum(axis=1)) - neighbours


def components(neighbours, rule):
    """Each component's areas, and whether it has a level of its own."""
    count, labels = connected_components(neighbours)
    sizes = np.bincount(labels)
    for label in range(count):
        is_mainland = sizes[label] > np.delete(sizes, label).max(initial=1)
        has_level = {"levels": not is_mainland, "inla": sizes[label] == 1, "geobugs": False}[rule]
        yield np.flatnonzero(labels == label), has_level


def zero_sum_covariance(neighbours):
    """Of the unit ICAR on a connected map."""
    return np.linalg.pinv(laplacian(neighbours), rtol=1e-10, hermitian=True)


def scaling_factor(neighbours):
    return np.exp(np.log(np.diag(zero_sum_covariance(neighbours))).mean())


def unit_icar(neighbours, rule, scaled=False):
    covariance = np.zeros(neighbours.shape)
    for areas, has_level in components(neighbours, rule):
        block = np.ix_(areas, areas)
        factor = scaling_factor(neighbours[block]) if scaled and len(areas) > 1 else 1
        covariance[block] = zero_sum_covariance(neighbours[block]) / factor + has_level
    return covariance


def _identity(neighbours):
    return np.eye(len(neighbours))


def _icar(neighbours, rule, sigma):
    return {"spatial": sigma**2 * unit_icar(neighbours, rule)}


def _iid(neighbours, rule, sigma):
    return {"iid": sigma**2 * _identity(neighbours)}


def _bym(neighbours, rule, sigma_spatial, sigma_iid):
    return _icar(neighbours, rule, sigma_spatial) | _iid(neighbours, rule, sigma_iid)


def _bym2(neighbours, rule, sigma, phi):
    spatial = sigma**2 * phi * unit_icar(neighbours, rule, scaled=True)
    return {"spatial": spatial} | _iid(neighbours, rule, sigma * np.sqrt(1 - phi))


def _leroux(neighbours, rule, sigma, share):
    return {"spatial": sigma**2 * np.linalg.inv(share * laplacian(neighbours) + (1 - share) * _identity(neighbours))}


def _car(neighbours, rule, sigma, alpha):
    return {"spatial": sigma**2 * np.linalg.inv(np.diag(np.maximum(neighbours.sum(axis=1), 1)) - alpha * neighbours)}


_KINDS = {
    "icar": (_icar, ["sigma"]),
    "bym": (_bym, ["sigma_spatial", "sigma_iid"]),
    "bym2": (_bym2, ["sigma", "phi"]),
    "leroux": (_leroux, ["sigma", "lambda"]),
    "car": (_car, ["sigma", "alpha"]),
    "iid": (_iid, ["sigma"]),
}
KINDS = tuple(_KINDS)
INTRINSIC = ("icar", "bym", "bym2")


@dataclass(frozen=True)
class Term:
    """A term as a formula has it, with its summary rows.

    ``parts(neighbours, table, *values)`` gives the covariance among the table's rows of each of its independent parts.
    The values are in the order of ``parameters``, each shaped (batch, 1, 1), and ``table.area`` indexes the map.

    The ``joined`` parameters have one prior among them, under the term's name. ``joint(prior, shares, values)`` turns
    uniform shares and the values that their separate priors give, both (batch, parameter), into its draws, or NaN.
    """

    text: str
    parameters: tuple[str, ...]
    parts: Callable[..., dict[str, np.ndarray]]
    joined: tuple[str, ...] = ()
    joint: Callable[..., np.ndarray] | None = None

    @property
    def name(self):
        return re.sub(r", (components|stationary|step)=[^,)]+", "", self.text)


def area_term(kind, rule="levels"):
    of_areas, names = _KINDS[kind]

    def parts(neighbours, table, *values):
        rows = np.ix_(table.area, table.area)
        return {name: part[:, *rows] for name, part in of_areas(neighbours, rule, *values).items()}

    option = "" if rule == "levels" else f", components='{rule}'"
    return Term(f"{kind}(id{option})", tuple(f"{kind}(id).{name}" for name in names), parts)


def group_term(column):
    def parts(neighbours, table, sigma):
        groups = table[column].to_numpy()
        return {"iid": sigma**2 * (groups[:, None] == groups)}

    return Term(f"iid({column})", (f"iid({column}).sigma",), parts)
