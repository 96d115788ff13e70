"""Published posteriors beside the package's, as Markdown: python -m tests.posterior.published

Each study's source, model and figures are in the SOURCE.md of its folder of reference data.
"""

import argparse
import sys
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from libpysal.graph import Graph
from scipy import stats

from tests.posterior.dense import draws_of, p, quiet_fit
from tests.posterior.error import limit, standard_error
from tests.posterior.terms import laplacian

ASSUMED_ESS = 400  # behind a published figure that comes with none: the least that Stan's own advice accepts
MOST_ERRORS = 4.5
REFERENCE_DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


@dataclass(frozen=True)
class Comparison:
    quantity: str
    reference: float
    found: float
    allowed: float

    @property
    def agrees(self):
        return abs(self.found - self.reference) <= self.allowed


def _against(quantity, printed, found, error):
    """A reference is given as printed, because its rounding counts."""
    rounding = 0.5 * 10.0 ** Decimal(printed).as_tuple().exponent
    return Comparison(quantity, float(printed), found, MOST_ERRORS * error + rounding)


def moments(quantity, draws, mean, sd=None, ess=ASSUMED_ESS):
    """The mean and sd, allowing for the Monte Carlo error of both runs. An exact reference has infinite ``ess``."""

    def error(terms):
        return np.hypot(standard_error(terms), terms.std() / np.sqrt(ess))

    yield _against(quantity, mean, draws.mean(), error(draws))
    if sd:
        yield _against(f"sd of {quantity}", sd, draws.std(), error((draws - draws.mean()) ** 2) / (2 * draws.std()))


def _read(folder, table="data.csv", edges="edges.csv"):
    data = pd.read_csv(folder / table, dtype={"id": str})
    links = {area: [] for area in data.id}
    for a, b in pd.read_csv(folder / edges, dtype=str).itertuples(index=False):
        if a in links and b in links:
            links[a].append(b)
            links[b].append(a)
    return data, Graph.from_dicts(links)


def _scotland(shared, term, priors, edges, seed=1, blank=None, draws=2500):
    data, graph = _read(shared / "scotland", edges=edges)
    data = data.assign(x=data.aff / 10, observed=data.observed.mask(data.index == blank))
    options = {"graph": graph, "expected": "expected", "priors": priors, "draws": draws, "seed": seed}
    return data, quiet_fit(f"observed ~ x + {term}", data, **options)


_STAN_COEFFICIENTS = {"Intercept": p.Normal(0, 5), "x": p.Normal(0, 5)}
_STAN_BYM2 = _STAN_COEFFICIENTS | {"bym2(id).sigma": p.HalfNormal(5), "bym2(id).phi": p.Beta(0.5, 0.5)}


def _stan_scotland(shared, term, priors, table):
    data, fit = _scotland(shared, term, priors, "edges_connected.csv")
    draws = draws_of(fit)
    draws["mu[5]"] = draws["risk"][..., 4] * data.expected[4]
    for name, figures in table.items():
        yield from moments(name, draws[name], *figures)


def stan_scotland_bym(shared):
    priors = {"bym(id).sigma_spatial": p.GammaPrecision(1, 1), "bym(id).sigma_iid": p.GammaPrecision(3.2761, 1.81)}
    table = {
        "Intercept": ("-0.284", "0.163"),
        "x": ("0.419", "0.163"),
        "bym(id).sigma_spatial": ("0.669", "0.135"),
        "bym(id).sigma_iid": ("0.478", "0.0672"),
        "mu[5]": ("14.1", "3.43"),
    }
    return _stan_scotland(shared, "bym(id)", _STAN_COEFFICIENTS | priors, table)


def stan_scotland_bym2(shared):
    table = {
        "Intercept": ("-0.217", "0.129"),
        "x": ("0.365", "0.134"),
        "bym2(id).sigma": ("0.514", "0.0885"),
        "bym2(id).phi": ("0.878", "0.144"),
        "mu[5]": ("13.8", "3.13"),
    }
    return _stan_scotland(shared, "bym2(id)", _STAN_BYM2, table)


def stan_new_york(shared, seed=1):
    data, graph = _read(shared / "nyc")
    fit = quiet_fit("injuries ~ offset(log(exposure)) + bym2(id)", data, graph=graph, priors="stan", seed=seed)
    draws = draws_of(fit)
    yield Comparison("converged", 1, fit.converged, 0)
    yield from moments("Intercept", draws["Intercept"], "-6.61", "0.0232", 2614)
    yield from moments("bym2(id).phi", draws["bym2(id).phi"], "0.540", "0.0400", 274)
    yield from moments("bym2(id).sigma", draws["bym2(id).sigma"], "1.18", "0.0335", 401)
    means = {1: ("1.43", 7798), 2: ("1.62", 8974), 3: ("0.903", 7406), 500: ("21.5", 4258), 1000: ("1.71", 7397)}
    for row, (mean, ess) in (means | {1500: ("2.22", 7807), 1900: ("1.00", 5466)}).items():
        yield from moments(f"mu[{row}]", draws["risk"][..., row - 1] * data.exposure[row - 1], mean, ess=ess)


def geobugs_scotland(shared):
    """GeoBUGS recentres its field as it goes, which is inexact, so its table is held to a quarter of an sd."""
    _, fit = _scotland(shared, "icar(id, components='geobugs')", "geobugs", "edges.csv", draws=10_000)
    table = pd.read_csv(shared / "scotland" / "published_geobugs.csv", index_col="node")
    draws, effects = draws_of(fit), fit.effect("icar(id)").set_index("id")["mean"]
    exact = {"alpha0": ("Intercept", "-0.300"), "alpha1": ("x", "0.458"), "sigma": ("icar(id).sigma", "0.650")}
    for node, (name, value) in exact.items():
        yield Comparison(name, table["mean"][node], draws[name].mean(), table.sd[node] / 4)
        yield from moments(f"{name}, exact", draws[name], value, ess=np.inf)
    areas = table.drop(list(exact))
    published = areas.set_axis([f"S{int(node[2:-1]):02}" for node in areas.index])
    gaps = (effects[published.index] - published["mean"]).abs() / published.sd
    yield Comparison(f"largest gap among {len(gaps)} b[i], in sds", 0, gaps.max(skipna=False), 0.25)
    yield Comparison("largest b[i] on an island", 0, effects.drop(published.index).abs().max(), 0)


def winbugs_north_carolina(shared):
    """One short chain, so the reference's effective sizes, (sd / MC error) squared, are small."""
    data, graph = _read(shared / "nc_sids", edges="edges_cc89.csv")
    data = data.assign(x=data.nonwhite_births_74 / data.births_74)
    priors = {"bym(id).sigma_spatial": p.GammaPrecision(0.1, 0.1), "bym(id).sigma_iid": p.GammaPrecision(0.001, 0.001)}
    options = {"graph": graph, "population": "births_74", "priors": ["geobugs", priors], "draws": 2500, "seed": 1}
    fit = quiet_fit("sids_74 ~ x + bym(id, components='geobugs')", data, **options)
    draws, dic = draws_of(fit), fit.dic()
    yield from moments("Intercept", draws["Intercept"], "-0.6605", "0.141", (0.141 / 0.016) ** 2)
    yield from moments("x", draws["x"], "1.922", "0.3862", (0.3862 / 0.045) ** 2)
    yield from moments("iid variance", draws["bym(id).sigma_iid"] ** 2, "0.02074", ess=(0.02334 / 0.0032) ** 2)
    yield from moments("CAR variance", draws["bym(id).sigma_spatial"] ** 2, "0.08817", ess=(0.04503 / 0.0031) ** 2)
    # The mean deviance enters pD once and DIC twice. The reference is taken to be worth its worst parameter's 53 draws.
    means = draws["risk"] * (data.births_74 * data.sids_74.sum() / data.births_74.sum()).to_numpy()
    error = (-2 * stats.poisson.logpmf(data.sids_74.to_numpy(), means).sum(axis=-1)).std() / np.sqrt(53)
    yield _against("DIC", "427.885", dic.value, 2 * error)
    yield _against("pD", "25.027", dic.p, error)


def geostan_georgia(shared):
    """geostan's alpha may be negative, where the posterior has no mass to speak of."""
    data, graph = _read(shared / "georgia")
    priors = {"Intercept": p.Normal(-4.667, 5), "car(id).sigma": p.HalfStudentT(10, 3)}
    options = {"graph": graph, "suppressed": {"": (0, 9)}, "priors": priors, "draws": 2500, "seed": 1}
    draws = draws_of(quiet_fit("deaths_female ~ offset(log(pop_at_risk_female)) + car(id)", data, **options))
    yield from moments("Intercept", draws["Intercept"], "-4.660", ess=152)
    yield from moments("car(id).alpha", draws["car(id).alpha"], "0.926", "0.057", 982)
    yield from moments("car(id).sigma", draws["car(id).sigma"], "0.457", "0.035", 1869)
    rates = {"Crisp": ("101.50", "9.77"), "Candler": ("137.44", "16.38"), "Barrow": ("94.09", "5.89")}
    rates |= {"DeKalb": ("59.79", "1.56"), "Columbia": ("53.29", "3.30"), "Cobb": ("54.14", "1.53")}
    for county, figures in rates.items():
        yield from moments(f"rate in {county}", 1e4 * draws["risk"][..., data.name.tolist().index(county)], *figures)


def carbayes_glasgow(shared):
    """CARBayes recentres its field as it goes, which biases the hyperparameters: those are the exact values."""
    data, graph = _read(shared / "glasgow", "prices.csv")
    data = data.assign(y=np.log(data.price))
    options = {"graph": graph, "family": "gaussian", "priors": "carbayes", "draws": 2500, "seed": 1}
    draws = draws_of(quiet_fit("y ~ crime + rooms + sales + type + driveshop + leroux(id)", data, **options))
    slopes = {"crime": "-0.00014", "rooms": "0.23364", "sales": "0.00231", "driveshop": "0.00355"}
    slopes |= {"type[T.flat]": "-0.29463", "type[T.semi]": "-0.17144", "type[T.terrace]": "-0.32364"}
    for name, mean in ({"Intercept": "4.13372"} | slopes).items():
        yield from moments(name, draws[name], mean)
    yield from moments("leroux(id).lambda, exact", draws["leroux(id).lambda"], "0.933", ess=np.inf)
    yield from moments("noise variance, exact", draws["noise.sigma"] ** 2, "0.0226", ess=np.inf)
    yield from moments("field variance, exact", draws["leroux(id).sigma"] ** 2, "0.0533", ess=np.inf)


def _within_a_third(quantity, draws, published, sd):
    """For programs that recentre their fields as they go, which is inexact."""
    return Comparison(quantity, published, draws.mean(), sd / 3)


def carbayesst_glasgow(shared):
    """The table has intervals and no sds, so an sd is taken as an interval's width over 3.92.

    CARBayesST recentres its field, so its intercept holds the field's mean, and is half an sd from the model's own.
    The figures from PyMC are of the model as stated, by 5,000 draws of NUTS, with their effective sizes.
    """
    data, graph = _read(shared / "glasgow")
    options = {"graph": graph, "expected": "expected", "priors": "carbayes", "draws": 4000, "seed": 1}
    fit = quiet_fit("observed ~ jsa + price + pm10 + leroux(id):ar1(year, stationary=False)", data, **options)
    draws = {name.removeprefix("leroux(id):ar1(year)."): values for name, values in draws_of(fit).items()}
    draws["tau2"] = draws["sigma"] ** 2
    slopes = sum(draws[name] * data[name].mean() for name in ("jsa", "price", "pm10"))
    draws["Intercept plus the field's mean"] = np.log(draws["risk"]).mean(axis=-1) - slopes
    table = {
        "Intercept plus the field's mean": (-0.6570, -0.8239, -0.4925),
        "jsa": (0.0673, 0.0570, 0.0773),
        "price": (-0.1944, -0.2357, -0.1538),
        "pm10": (0.0334, 0.0217, 0.0445),
        "tau2": (0.0588, 0.0496, 0.0691),
        "lambda": (0.5677, 0.4079, 0.7297),
        "rho": (0.7560, 0.6944, 0.8157),
    }
    for name, (mean, lower, upper) in table.items():
        yield _within_a_third(name, draws[name], mean, (upper - lower) / 3.92)
    pymc = {
        "Intercept": ("-0.6148", "0.0950", 2700),
        "pm10": ("0.03159", "0.00612", 3000),
        "tau2": ("0.0592", "0.00492", 1200),
        "lambda": ("0.581", "0.0829", 640),
        "rho": ("0.760", "0.0321", 1100),
    }
    for name, figures in pymc.items():
        yield from moments(f"{name}, PyMC", draws[name], *figures)


_CANCERS = ("oral", "lung")


def _yorkshire(shared, terms, priors, draws=None):
    """The map's neighbour matrix, and a fit to oral cancer, which is rare, and then lung cancer, which is common."""
    wide, graph = _read(shared / "yorkshire")
    data = pd.concat(
        [
            wide.assign(disease=name, observed=wide[f"{name}_observed"], expected=wide[f"{name}_expected"])
            for name in _CANCERS
        ],
        ignore_index=True,
    )
    options = {"graph": graph, "expected": "expected", "priors": ["geobugs", priors], "draws": draws, "seed": 1}
    order = pd.Index(graph.unique_ids).get_indexer(wide.id)
    return graph.sparse.toarray()[np.ix_(order, order)], quiet_fit(f"observed ~ disease + {terms}", data, **options)


def geobugs_yorkshire_correlated(shared):
    term = "icar(id):correlated(disease)"
    _, fit = _yorkshire(shared, term, {term: p.InverseWishart(2, 0.02)})
    draws = {name.removeprefix(f"{term}."): values for name, values in draws_of(fit).items()}
    draws |= {"alpha[lung]": draws["Intercept"], "alpha[oral]": draws["Intercept"] + draws["disease[T.oral]"]}
    table = {
        "alpha[oral]": (-0.008088, 0.03675),
        "alpha[lung]": (-0.0228, 0.008293),
        "corr[lung,oral]": (0.8428, 0.1369),
        "sigma[oral]": (0.2549, 0.07805),
        "sigma[lung]": (0.3662, 0.03082),
    }
    yield Comparison("converged", 1, fit.converged, 0)
    for name, figures in table.items():
        yield _within_a_third(name, draws[name], *figures)


def _shared_fractions(neighbours, draws, term, own):
    """By disease, the shared part's share of the two parts' variances over the map.

    A fit gives draws of their sum alone. Along each eigenvector of the map, the split is a normal draw given that.
    """
    roots, axes = np.linalg.eigh(laplacian(neighbours))
    totals = np.log(draws["risk"]).reshape(*draws["risk"].shape[:2], 2, -1) @ axes[:, 1:]

    def variances(name):
        return draws[name.format("spatial")][..., None] ** 2 / roots[1:] + draws[name.format("iid")][..., None] ** 2

    loadings = np.stack([draws[f"{term}.loading[{level}]"] for level in _CANCERS], axis=2)[..., None]
    pulls = loadings / np.stack([variances(f"{own}.sigma_{{}}[{level}]") for level in _CANCERS], axis=2)
    precision = 1 / variances(f"{term}.sigma_{{}}") + (pulls * loadings).sum(axis=2)
    field = np.random.default_rng(1).normal((pulls * totals).sum(axis=2) / precision, precision**-0.5)
    common, specific = (
        (part**2).sum(axis=-1) for part in (loadings * field[:, :, None], totals - loadings * field[:, :, None])
    )
    return np.moveaxis(common / (common + specific), -1, 0)


def geobugs_yorkshire_shared(shared):
    """The six sigmas mix slowly. This run is worth about 150 draws of the slowest, and the table about 500."""
    term, own = "bym(id):shared(disease)", "bym(id, by=disease)"
    neighbours, fit = _yorkshire(shared, f"{term} + {own}", {term: p.LogNormal(0, 5.9**-0.5)}, draws=3000)
    draws = draws_of(fit)
    delta, (oral, lung) = draws[f"{term}.loading[oral]"], _shared_fractions(neighbours, draws, term, own)
    yield _within_a_third("fraction shared, oral", oral, 0.7178, 0.2256)
    yield _within_a_third("fraction shared, lung", lung, 0.7613, 0.2557)
    yield _within_a_third("delta", delta, 0.8658, 0.2267)
    yield _within_a_third("delta squared", delta**2, 0.801, 0.4769)


def two_modes(shared, seed=1):
    """The reference is from a grid over both sigmas with the field importance-sampled, and is good to 0.01."""
    data, graph = _read(shared / "nc_sids", "bimodal.csv")
    fit = quiet_fit("observed ~ bym(id)", data, graph=graph, expected="expected", priors="geobugs", seed=seed)
    draws = draws_of(fit)
    is_below = 1.0 * (draws["bym(id).sigma_spatial"] < draws["bym(id).sigma_iid"])
    yield Comparison("converged", 1, fit.converged, 0)
    yield Comparison(
        "P(sigma_spatial < sigma_iid)", 0.55, is_below.mean(), 0.01 + MOST_ERRORS * standard_error(is_below)
    )


def scotland_leave_one_out(shared, runs=12):
    """Against 56 fits that each have one count blanked. The scores' own error comes from independent runs."""
    fit_scotland = partial(_scotland, shared, "bym2(id)", _STAN_BYM2, "edges.csv", draws=1000)
    data, _ = fit_scotland()
    scores = np.array([fit_scotland(seed=seed)[1].loo().pointwise.elpd for seed in range(runs)])
    refits, errors = np.empty((2, len(data)))
    for row in data.index:
        risk = draws_of(fit_scotland(seed=runs + row, blank=row)[1])["risk"][..., row]
        chances = stats.poisson.pmf(data.observed[row], data.expected[row] * risk)
        refits[row], errors[row] = np.log(chances.mean()), standard_error(chances) / chances.mean()
    gaps = (scores.mean(axis=0) - refits) / np.sqrt(errors**2 + scores.var(axis=0, ddof=1) / runs)
    total_error = np.sqrt(errors @ errors + scores.sum(axis=1).var(ddof=1) / runs)
    yield Comparison("elpd", refits.sum(), scores.sum(axis=1).mean(), MOST_ERRORS * total_error)
    yield Comparison("largest gap among 56 rows, in standard errors", 0, np.abs(gaps).max(), limit(len(gaps)))


STUDIES = {
    "Stan, Scotland, BYM": stan_scotland_bym,
    "Stan, Scotland, BYM2": stan_scotland_bym2,
    "Stan, New York, BYM2": stan_new_york,
    "GeoBUGS, Scotland, ICAR": geobugs_scotland,
    "WinBUGS, North Carolina, BYM": winbugs_north_carolina,
    "geostan, Georgia, censored CAR": geostan_georgia,
    "CARBayes, Glasgow, Gaussian Leroux": carbayes_glasgow,
    "CARBayesST, Glasgow, autoregressive Leroux": carbayesst_glasgow,
    "GeoBUGS, Yorkshire, multivariate CAR": geobugs_yorkshire_correlated,
    "GeoBUGS, Yorkshire, shared component": geobugs_yorkshire_shared,
    "Two modes, BYM": two_modes,
    "Refits, Scotland, leave-one-out": scotland_leave_one_out,
}
SEEDS = {stan_new_york: 10, two_modes: 30}


def _line(study, runs):
    """One quantity, over one seed or several."""
    first, found = runs[0], [run.found for run in runs]
    spread = f" ({min(found):.4g} to {max(found):.4g})" if min(found) < max(found) else ""
    agreeing = sum(run.agrees for run in runs)
    verdict = f"{agreeing} of {len(runs)} seeds" if len(runs) > 1 else "yes" if agreeing else "NO"
    allowed = np.mean([run.allowed for run in runs])
    figures = f"{first.reference:.5g} | {np.mean(found):.5g}{spread} | {allowed:.2g}"
    return f"| {study} | {first.quantity} | {figures} | {verdict} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=REFERENCE_DATA, help="the folder of reference data")
    shared, all_agree = parser.parse_args().data, True
    if not shared.is_dir():
        parser.error(f"there is no reference data in {shared}")
    print("| Study | Quantity | Reference | spatialbayes | Allowed gap | Agrees |\n|---|---|---|---|---|---|")
    for name, study in STUDIES.items():
        results = [study(shared, seed + 1) for seed in range(SEEDS[study])] if study in SEEDS else [study(shared)]
        for runs in zip(*map(list, results), strict=True):
            print(_line(name, runs), flush=True)
            all_agree &= all(run.agrees for run in runs)
    return not all_agree


if __name__ == "__main__":
    sys.exit(main())
