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
