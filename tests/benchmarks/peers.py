"""The BYM2 model with its default priors, written for PyMC and sampled by nutpie, to compare speed and answers.

Nothing here comes from spatialbayes, so agreement between the two is evidence. Needs the ``benchmark`` extra.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import nutpie
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import ZeroSumTransform
from scipy import sparse, special
from scipy.sparse import csgraph
from scipy.sparse.linalg import splu

FAMILIES = ("poisson", "binomial", "negative_binomial", "zero_inflated_poisson", "gaussian")
# "mixed" centres the iid effect but not the field, which can be the fastest when counts are large.
FORMS = ("centred", "noncentred", "mixed")
SIGMA_RATE = -np.log(0.01)


@dataclass(frozen=True)
class Map:
    """Each edge once, as two positions, with the scaling factor of its component; and each component's areas."""

    first: np.ndarray
    second: np.ndarray
    scaling: np.ndarray
    components: list[np.ndarray]


def run_nutpie(
    table: pd.DataFrame,
    edges: pd.DataFrame,
    *,
    response: str,
    covariates: Sequence[str] = (),
    family: str = "poisson",
    exposure: str | None = None,
    form: str = "noncentred",
    chains: int = 4,
    draws: int = 1000,
    seed: int = 1,
) -> tuple[np.ndarray, float]:
    """Draws as (chain, draw, quantity), and the CPU seconds of warm-up and sampling, without compilation.

    ``table`` has one row for each area, named in ``id``; ``edges`` has pairs of ids in ``a`` and ``b``. ``exposure``
    is the column of expected counts, or of trials for the binomial. The quantities are the intercept, the slopes,
    sigma, phi, the family's parameter if it has one, and each row's risk, the inverse link of its linear predictor.

    For example: ``run_nutpie(table, edges, response="observed", covariates=["aff"], exposure="expected")``.
    """
    if family not in FAMILIES or form not in FORMS:
        raise ValueError(f"family must be one of {FAMILIES} and form one of {FORMS}, not {family!r} and {form!r}.")
    exposures = np.ones(len(table)) if exposure is None else table[exposure].to_numpy(float)
    design = table[list(covariates)].to_numpy(float)
    model = build_model(table[response].to_numpy(), exposures, design, build_map(table["id"], edges), family, form)
    compiled = nutpie.compile_pymc_model(model, var_names=["quantities"], freeze_model=True)
    options = {"cores": 1, "seed": seed, "save_warmup": False, "progress_bar": False}
    # The first call compiles the starting point and imports libraries, which is not sampling.
    nutpie.sample(compiled, chains=1, tune=5, draws=2, maxdepth=2, **options)
    start = time.process_time()
    trace = nutpie.sample(compiled, chains=chains, draws=draws, **options)
    seconds = time.process_time() - start
    return trace.posterior["quantities"].to_numpy(), seconds


def build_map(ids: pd.Series, edges: pd.DataFrame) -> Map:
    ends = np.column_stack([pd.Index(ids).get_indexer(edges[end]) for end in ("a", "b")])
    if (ends < 0).any():
        raise ValueError("The edges name ids that are not in the table. Read the ids of both as text.")
    first, second = np.unique(np.sort(ends), axis=0).T.copy()
    links = sparse.csr_array((np.ones(len(first)), (first, second)), shape=(len(ids), len(ids)))
    count, labels = csgraph.connected_components(links, directed=False)
    laplacian = sparse.csr_array(csgraph.laplacian(links + links.T))
    components = [np.flatnonzero(labels == label) for label in range(count)]
    factors = np.array([scaling_factor(laplacian[areas][:, areas]) if len(areas) > 1 else 1 for areas in components])
    return Map(first, second, factors[labels[first]], components)


def scaling_factor(laplacian: sparse.csr_array) -> float:
    """The geometric mean of a connected ICAR's variances: fix the first area at zero, then recentre."""
    size = laplacian.shape[0]
    solve = splu(laplacian[1:, 1:].tocsc()).solve
    blocks = (solve(np.eye(size - 1, min(256, size - 1 - start), -start)) for start in range(0, size - 1, 256))
    variances = np.concatenate([[0], *(block.diagonal(-256 * number).copy() for number, block in enumerate(blocks))])
    row_means = np.append(0, solve(np.ones(size - 1))) / size
    return float(np.exp(np.log(variances - 2 * row_means + row_means.mean()).mean()))


def build_model(
    observed: np.ndarray, exposures: np.ndarray, design: np.ndarray, areas: Map, family: str, form: str
) -> pm.Model:
    unit = observed.std(ddof=1) if family == "gaussian" else 1.0
    link, inverse_link = {"gaussian": (float, pt.as_tensor), "binomial": (special.logit, pt.sigmoid)}.get(
        family, (np.log, pt.exp)
    )
    with pm.Model() as model:
        fixed, coefficients = regression(design, link(observed.sum() / exposures.sum()), unit)
        sigma = pm.Exponential("sigma", SIGMA_RATE / unit)
        phi = pm.Uniform("phi")
        spatial_sd, iid_sd = sigma * pt.sqrt(phi), sigma * pt.sqrt(1 - phi)
        smooth = fixed + (icar(areas, spatial_sd) if form == "centred" else spatial_sd * icar(areas, 1.0))
        if family == "gaussian":
            predictor, own = gaussian(observed, smooth, iid_sd, unit)
        else:
            predictor = add_iid(smooth, iid_sd, form, len(observed))
            own = counts(family, observed, exposures, predictor)
        scalars = pt.stack([*coefficients, sigma, phi, *own])
        pm.Deterministic("quantities", pt.concatenate([scalars, inverse_link(predictor)]))
    return model


def regression(design: np.ndarray, crude: float, unit: float) -> tuple[pt.TensorVariable, list[pt.TensorVariable]]:
    """The fixed part, sampled on standardised covariates, and the intercept and slopes in the covariates' own units."""
    level = crude + unit * pm.Normal("level", 0, 10)
    if not design.size:
        return level, [level]
    means, sds = design.mean(axis=0), design.std(axis=0, ddof=1)
    standard = unit * pm.Normal("slopes", 0, 10, shape=len(means))
    slopes = standard / sds
    fixed = level + pt.dot((design - means) / sds, standard)
    return fixed, [level - pt.dot(means, slopes), *(slopes[column] for column in range(len(means)))]


def icar(areas: Map, sd: pt.TensorVariable | float) -> pt.TensorVariable:
    """A scaled ICAR that sums to zero in each component, plus a level for all but a unique largest component."""
    sizes = np.array([len(component) for component in areas.components])
    levelled = np.ones(len(sizes), bool)
    if sizes.max() > 1 and (sizes == sizes.max()).sum() == 1:
        levelled[sizes.argmax()] = False
    # ZeroSumNormal's transform without its density, which would add to the ICAR's precision.
    pieces = [
        pm.Flat(f"field_{number}", shape=size, default_transform=ZeroSumTransform([-1])) if size > 1 else pt.zeros(1)
        for number, size in enumerate(sizes.tolist())
    ]
    if levelled.any():
        levels = pm.Normal("levels", 0, sd, shape=int(levelled.sum()))
        for place, number in enumerate(np.flatnonzero(levelled)):
            pieces[number] += levels[place]
    field = pieces[0] if len(pieces) == 1 else pt.concatenate(pieces)[np.concatenate(areas.components).argsort()]
    roughness = (areas.scaling * (field[areas.first] - field[areas.second]) ** 2).sum()
    pm.Potential("icar", -0.5 * roughness / sd**2 - (sizes - 1).sum() * pt.log(sd))
    return field


def add_iid(smooth: pt.TensorVariable, sd: pt.TensorVariable, form: str, size: int) -> pt.TensorVariable:
    if form == "noncentred":
        return smooth + sd * pm.Normal("iid", shape=size)
    return pm.Normal("predictor", smooth, sd, shape=size)


def gaussian(
    observed: np.ndarray, smooth: pt.TensorVariable, iid_sd: pt.TensorVariable, unit: float
) -> tuple[pt.TensorVariable, list[pt.TensorVariable]]:
    """Add Gaussian data to the model, and return the linear predictor and the noise's sigma.

    The data cannot tell the iid effect from the noise, so it is integrated out and then drawn from its conditional.
    """
    noise = pm.Exponential("noise", SIGMA_RATE / unit)
    variance = iid_sd**2 + noise**2
    pm.Normal("observed", smooth, pt.sqrt(variance), observed=observed)
    share = iid_sd**2 / variance
    scatter = noise * pt.sqrt(share) * pm.Normal("iid", shape=len(observed))
    return smooth + share * (observed - smooth) + scatter, [noise]


def counts(
    family: str, observed: np.ndarray, exposures: np.ndarray, predictor: pt.TensorVariable
) -> list[pt.TensorVariable]:
    """Add counts to the model, and return the family's own parameters."""
    mean = exposures * pt.exp(predictor)
    match family:
        # Written on the link scale, these two skip the logarithms and checks of PyMC's own distributions.
        case "poisson":
            pm.Potential("observed", (observed * predictor - mean).sum())
        case "binomial":
            pm.Potential("observed", (observed * predictor - exposures * pt.softplus(predictor)).sum())
        case "negative_binomial":
            dispersion = pm.Exponential("dispersion", 1)
            pm.NegativeBinomial("observed", mu=mean, alpha=1 / dispersion, observed=observed)
            return [dispersion]
        case "zero_inflated_poisson":
            zero_probability = pm.Uniform("zero_probability")
            pm.ZeroInflatedPoisson("observed", psi=1 - zero_probability, mu=mean, observed=observed)
            return [zero_probability]
    return []
