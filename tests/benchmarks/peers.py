"""The benchmark's models with their default priors, written for PyMC and sampled by nutpie.

Nothing here comes from spatialbayes, so agreement between the two is evidence. Needs the ``benchmark`` extra.
"""

import time
from dataclasses import dataclass, replace

import numpy as np
import nutpie
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import ZeroSumTransform
from scipy import sparse, special
from scipy.sparse import csgraph
from scipy.sparse.linalg import splu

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


def forms_of(case):
    return FORMS if "bym" in case.terms and case.family != "gaussian" else FORMS[:2]


def nutpie_sampler(case, form):
    """Compile, and return a function from a seed to draws as (chain, draw, quantity) and their CPU seconds.

    The quantities are the parameters and each row's risk. The seconds count warm-up but not compilation.
    """
    compiled = nutpie.compile_pymc_model(build_model(case, form), var_names=["quantities"], freeze_model=True)
    options = {"cores": 1, "save_warmup": False, "progress_bar": False}
    # The first call compiles the starting point and imports libraries, which is not sampling.
    nutpie.sample(compiled, chains=1, tune=5, draws=2, maxdepth=2, seed=0, **options)

    def sample(seed):
        start = time.process_time()
        trace = nutpie.sample(compiled, chains=4, draws=1000, seed=seed, **options)
        seconds = time.process_time() - start
        return trace.posterior["quantities"].to_numpy(), seconds

    return sample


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


def build_model(case, form: str) -> pm.Model:
    """A space-time table must be complete, and sorted by year with its areas in one order."""
    table, family = case.table, case.family
    observed, design = table["observed"].to_numpy(), table[list(case.covariates)].to_numpy(float)
    exposures = np.ones(len(table)) if family == "gaussian" else table["expected"].to_numpy(float)
    ids = table["id"].unique()
    areas, periods = build_map(ids, case.edges), len(table) // len(ids)
    unit = observed.std(ddof=1) if family == "gaussian" else 1.0
    link, inverse_link = {"gaussian": (float, pt.as_tensor), "binomial": (special.logit, pt.sigmoid)}.get(
        family, (np.log, pt.exp)
    )
    with pm.Model() as model:
        fixed, coefficients = regression(design, link(observed.sum() / exposures.sum()), unit)
        sigma = pm.Exponential("sigma", SIGMA_RATE / unit)
        if case.terms.startswith("leroux"):
            field, own = leroux(areas, sigma, periods, form)
            predictor, family_own = fixed + field, counts(family, observed, exposures, fixed + field)
        else:
            if case.terms == "bym(id)":
                own, areas = [pm.Exponential("sigma_iid", SIGMA_RATE)], replace(areas, scaling=1.0)
                spatial_sd, iid_sd = sigma, own[0]
            else:
                own = [pm.Uniform("phi")]
                spatial_sd, iid_sd = sigma * pt.sqrt(own[0]), sigma * pt.sqrt(1 - own[0])
            smooth = icar("field", areas, spatial_sd, form)
            if family == "gaussian":
                predictor, family_own = gaussian(observed, fixed + smooth, iid_sd, unit)
            elif periods > 1:
                changes, family_own = walks(areas, periods, form)
                predictor = fixed + (add_iid(smooth, iid_sd, form, len(ids)) + changes).ravel()
                counts(family, observed, exposures, predictor)
            else:
                predictor = add_iid(fixed + smooth, iid_sd, form, len(observed))
                family_own = counts(family, observed, exposures, predictor)
        scalars = pt.stack([*coefficients, sigma, *own, *family_own])
        pm.Deterministic("quantities", pt.concatenate([scalars, inverse_link(predictor)]))
    return model


def walks(areas: Map, periods: int, form: str) -> tuple[pt.TensorVariable, list[pt.TensorVariable]]:
    """A first-order walk and its product with an ICAR, in the walk's eigenbasis, as (period, area)."""
    differences = np.diff(np.eye(periods), axis=0)
    values, vectors = np.linalg.eigh(differences.T @ differences)
    root = vectors[:, 1:] / np.sqrt(values[1:])
    sigmas = [pm.Exponential(name, SIGMA_RATE) for name in ("sigma_time", "sigma_product")]
    common = pm.Normal("walk", 0, sigmas[0], shape=(periods - 1, 1))  # so many counts pin it that centred is best
    fields = icar("product", replace(areas, scaling=1.0), sigmas[1], form, copies=(periods - 1,))
    return pt.dot(root, common + fields), sigmas


def leroux(areas: Map, sigma, periods: int, form: str) -> tuple[pt.TensorVariable, list[pt.TensorVariable]]:
    """A Leroux field, with a stationary autoregression over periods if there are several."""
    size = sum(map(len, areas.components))
    links = sparse.csr_array((np.ones(len(areas.first)), (areas.first, areas.second)), shape=(size, size))
    eigenvalues = np.linalg.eigvalsh(csgraph.laplacian(links + links.T).toarray()).clip(0)
    own, field, sd = (
        [pm.Uniform("lambda")],
        pm.Flat("field", shape=(periods, size)),
        sigma if form == "centred" else 1.0,
    )
    innovations, log_height = field, periods * (0.5 * pt.log1p(own[0] * (eigenvalues - 1)).sum() - size * pt.log(sd))
    if periods > 1:
        own.append(rho := pm.Uniform("rho", -1, 1))
        innovations = pt.concatenate([field[:1], (field[1:] - rho * field[:-1]) / pt.sqrt(1 - rho**2)])
        log_height -= 0.5 * size * (periods - 1) * pt.log1p(-(rho**2))
    roughness = ((innovations[:, areas.first] - innovations[:, areas.second]) ** 2).sum()
    pm.Potential("leroux", log_height - 0.5 * (own[0] * roughness + (1 - own[0]) * (innovations**2).sum()) / sd**2)
    return (field * sigma / sd).ravel(), own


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


def icar(name: str, areas: Map, sigma: pt.TensorVariable, form: str, copies: tuple[int, ...] = ()) -> pt.TensorVariable:
    """An ICAR that sums to zero in each component, plus a level for all but a unique largest component."""
    sizes, sd = np.array([len(component) for component in areas.components]), sigma if form == "centred" else 1.0
    levelled = np.ones(len(sizes), bool)
    if sizes.max() > 1 and (sizes == sizes.max()).sum() == 1:
        levelled[sizes.argmax()] = False
    if len(sizes) > 5:  # one vector with a standard normal mean in each component, since many pieces compile slowly
        labels = np.repeat(np.arange(len(sizes)), sizes)[np.concatenate(areas.components).argsort()]
        free = pm.Flat(name, shape=len(labels))
        means = pt.inc_subtensor(pt.zeros(len(sizes))[labels], free) / sizes
        pm.Potential(f"{name}_means", -0.5 * (means**2).sum() / sd**2 - len(sizes) * pt.log(sd))
        field = free - (means * ~levelled)[labels]
    else:
        # ZeroSumNormal's transform without its density, which would add to the ICAR's precision.
        pieces = [
            pm.Flat(f"{name}_{number}", shape=(*copies, size), default_transform=ZeroSumTransform([-1]))
            if size > 1
            else pt.zeros((*copies, 1))
            for number, size in enumerate(sizes.tolist())
        ]
        for number in np.flatnonzero(levelled):
            pieces[number] += pm.Normal(f"{name}_level_{number}", 0, sd, shape=(*copies, 1))
        field = (
            pieces[0]
            if len(pieces) == 1
            else pt.concatenate(pieces, -1)[..., np.concatenate(areas.components).argsort()]
        )
    roughness = (areas.scaling * (field[..., areas.first] - field[..., areas.second]) ** 2).sum()
    pm.Potential(f"{name}_icar", -0.5 * roughness / sd**2 - np.prod(copies) * (sizes - 1).sum() * pt.log(sd))
    return field * sigma / sd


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
