"""A dense twin of a whole model. It reads the package's prior objects as plain records, and calls only `fit`."""

import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, logit, logsumexp

import spatialbayes as sb
from tests.posterior.maps import area_ids, as_graph
from tests.posterior.products import fitted
from tests.posterior.terms import Term

p = sb.priors

COUNT_FAMILIES = ("poisson", "binomial", "negative_binomial", "zero_inflated_poisson")
FAMILIES = (*COUNT_FAMILIES, "gaussian")
_OWN_PARAMETERS = {"negative_binomial": "dispersion", "zero_inflated_poisson": "zero_probability"}


def quiet_fit(*arguments, **options):
    """A run of a set length is judged by its own Monte Carlo error, so only the others may warn of convergence."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sb.DataNotice)
        if options.get("draws"):
            warnings.simplefilter("ignore", sb.ConvergenceWarning)
        return sb.fit(*arguments, threads=1, progress=False, **options)


def draws_of(fit):
    """Every summary row and ``risk``, shaped (chain, draw, ...)."""
    return {name: values.to_numpy().astype(float) for name, values in fit.to_arviz()["posterior"].items()}


def is_scale(name):
    return "sigma" in name or name == "dispersion"


def is_rho(name):
    return ".rho" in name


def penalised_complexity(prior, spatial_covariance):
    """Exponential in the root of twice the divergence from phi = 0, cut off at log odds of 12."""
    excess = np.linalg.eigvalsh(spatial_covariance) - 1

    def distance(phi):
        stretch = np.multiply.outer(phi, excess)
        return np.sqrt((stretch - np.log1p(stretch)).sum(axis=-1))

    phi = expit(np.linspace(-14, 12, 4000))
    below = 1 - (1 - prior.probability) ** (distance(phi) / distance(prior.limit))
    return SimpleNamespace(ppf=lambda share: np.interp(share, below / below[-1], phi))


def distribution(prior):
    """A hyperparameter's prior, as something with SciPy's ``ppf``."""
    match prior:
        case p.Exponential(rate):
            return stats.expon(scale=1 / rate)
        case p.HalfNormal(sd):
            return stats.halfnorm(scale=sd)
        case p.HalfStudentT(df, scale):
            return SimpleNamespace(ppf=lambda share: stats.t.isf((1 - share) / 2, df, scale=scale))
        case p.GammaPrecision(shape, rate):
            return SimpleNamespace(ppf=lambda share: stats.gamma.isf(share, shape, scale=1 / rate) ** -0.5)
        case p.LogNormal(mean_log, sd_log):
            return stats.lognorm(sd_log, scale=np.exp(mean_log))
        case p.Beta(a, b):
            return stats.beta(a, b)
        case p.Uniform(low, high):
            return stats.uniform(low, high - low)
    raise NotImplementedError(prior)


def table_for(neighbours, periods=1, exposure=5.0):
    """A row for each area and year, with an uncentred covariate ``x`` and an exposure ``e``."""
    area, year = np.tile(np.arange(len(neighbours)), periods), np.repeat(np.arange(periods), len(neighbours))
    wave = np.arange(len(area))
    columns = {"x": 0.5 + np.sin(2.3 * wave), "e": exposure * (1 + wave % 4) / 2.5}
    return pd.DataFrame({"id": area_ids(neighbours)[area], "area": area, "year": year, **columns})


@dataclass(frozen=True)
class Model:
    """The table's ``y`` is the response, and ``e`` its expected count or its trials.

    A Gaussian's noise is a parameter unless the table has standard errors ``se``. Arguments called ``values`` map
    hyperparameters' names to arrays of one length, the batch.
    """

    neighbours: np.ndarray
    table: pd.DataFrame
    family: str
    terms: tuple[Term, ...]
    priors: dict = field(default_factory=dict)
    covariates: tuple[str, ...] = ("x",)

    def with_response(self, response):
        return replace(self, table=self.table.assign(y=response))

    def with_priors(self, priors):
        return replace(self, priors=self.priors | priors)

    def fit(self, seed=1, **options):
        if self.family != "gaussian":
            options["trials" if self.family == "binomial" else "expected"] = "e"
        elif "se" in self.table:
            options["standard_errors"] = "se"
        formula = "y ~ " + " + ".join(["1", *self.covariates, *(term.text for term in self.terms)])
        options = {"priors": self.priors or None, "draws": 2000} | options
        graph, table = as_graph(self.neighbours), self.table[fitted(self.table)]
        return quiet_fit(formula, table, graph=graph, id="id", family=self.family, seed=seed, **options)

    @property
    def coefficients(self):
        return ["Intercept", *self.covariates]

    @property
    def family_parameters(self):
        if self.family == "gaussian":
            return [] if "se" in self.table else ["noise.sigma"]
        return [_OWN_PARAMETERS[self.family]] if self.family in _OWN_PARAMETERS else []

    @property
    def term_parameters(self):
        return [name for term in self.terms for name in term.parameters]

    @property
    def hyperparameters(self):
        return self.term_parameters + self.family_parameters

    @cached_property
    def design(self):
        return np.column_stack([np.ones(len(self.table)), self.table[list(self.covariates)].to_numpy(float)])

    @cached_property
    def limits(self):
        """The least and the most that each response can be: NaN if it is missing."""
        cells = [cell.split("-") if isinstance(cell, str) else [cell] for cell in self.table.y]
        return np.array([(cell[0], cell[-1]) for cell in cells], dtype=float).T

    @property
    def seen(self):
        return ~np.isnan(self.limits[0])

    def link(self, risk):
        return {"gaussian": np.asarray, "binomial": logit}.get(self.family, np.log)(risk)

    @property
    def _unit(self):
        return self.limits[0, self.seen].std(ddof=1) if self.family == "gaussian" else 1.0

    def prior(self, name):
        """A hyperparameter's prior: the user's, or else the default."""
        if name in self.priors:
            return self.priors[name]
        if name == "dispersion":
            return p.Exponential(1)
        return p.Exponential(np.log(100) / self._unit) if is_scale(name) else p.Uniform(-is_rho(name), 1)

    def quantile(self, name, share):
        match prior := self.prior(name):
            case p.Fixed(value):
                return np.full(np.shape(share), value)
            case p.PenalisedComplexity():
                term = next(term for term in self.terms if name in term.parameters)
                spatial = self.parts(term, dict.fromkeys(term.parameters, 1.0))["spatial"][0]
                return penalised_complexity(prior, spatial).ppf(share)
        return distribution(prior).ppf(share)

    def prior_values(self, shares):
        """The hyperparameters at uniform shares shaped (batch, hyperparameter), less any that a joint prior rejects."""
        shares = dict(zip(self.hyperparameters, shares.T, strict=True))
        values = {name: self.quantile(name, share) for name, share in shares.items()}
        for term in (term for term in self.terms if term.joined):
            own = (np.column_stack([source[name] for name in term.joined]) for source in (shares, values))
            values |= dict(zip(term.joined, term.joint(self.priors.get(term.name), *own).T, strict=True))
        is_kept = ~np.isnan(sum(values.values()))
        return {name: value[is_kept] for name, value in values.items()}

    @cached_property
    def coefficient_prior(self):
        """Its mean and precision."""
        functions = np.eye(len(self.coefficients))
        means, sds = np.zeros((2, len(functions)))
        for index, name in enumerate(self.coefficients):
            match self.priors.get(name):
                case p.Normal(mean, sd):
                    means[index], sds[index] = mean, sd
                case p.Fixed(value):
                    means[index], sds[index] = value, 1e-8
                case p.Flat():
                    sds[index] = np.inf
                case None if name == "Intercept":
                    functions[index] = self.design[self.seen].mean(axis=0)
                    means[index], sds[index] = self._crude(), 10 * self._unit
                case None:
                    sds[index] = 10 * self._unit / self.design[self.seen, index].std(ddof=1)
        return np.linalg.solve(functions, means), functions.T @ np.diag(sds**-2) @ functions

    def _crude(self):
        """The link of the overall risk, with hidden counts at their midpoints, and half a case if there is none."""
        middles = self.limits.mean(axis=0)[self.seen]
        if self.family == "gaussian":
            return middles.mean()
        return self.link(max(middles.sum(), 0.5) / self.table.e[self.seen].sum())

    def parts(self, term, values):
        return term.parts(self.neighbours, self.table, *(np.reshape(values[n], (-1, 1, 1)) for n in term.parameters))

    def covariance(self, values):
        """Of the sum of the terms, shaped (batch, row, row)."""
        parts = [part for term in self.terms for part in self.parts(term, values).values()]
        return sum(parts, np.zeros((1, len(self.table), len(self.table))))

    def noise(self, values):
        return self.table.se.to_numpy()[None] if "se" in self.table else np.reshape(values["noise.sigma"], (-1, 1))

    def _observation(self, predictors, values):
        """SciPy's distribution and its arguments, and the chance of an extra zero."""
        exposure = self.table.e.to_numpy()
        if self.family == "gaussian":
            return stats.norm, (predictors, self.noise(values)), 0.0
        if self.family == "binomial":
            return stats.binom, (exposure.astype(int), expit(predictors)), 0.0
        means = exposure * np.exp(predictors)
        if self.family == "poisson":
            return stats.poisson, (means,), 0.0
        own = np.reshape(values[self.family_parameters[0]], (-1, 1))
        if self.family == "negative_binomial":
            return stats.nbinom, (1 / own, 1 / (1 + own * means)), 0.0
        return stats.poisson, (means,), own

    def log_likelihoods(self, predictors, values):
        """For each row, of predictors shaped (..., batch, row)."""
        law, arguments, extra_zero = self._observation(predictors, values)
        lower, upper = np.nan_to_num(self.limits)
        if self.family == "gaussian":
            return law.logpdf(lower, *arguments) * self.seen
        counts = [lower + step for step in range(int((upper - lower).max()) + 1)]
        result = logsumexp([np.where(k <= upper, law.logpmf(k, *arguments), -np.inf) for k in counts], axis=0)
        with np.errstate(divide="ignore"):
            result = np.logaddexp(result + np.log1p(-extra_zero), np.log(extra_zero * (lower == 0)))
        return np.where(self.seen, result, 0.0)

    def simulate(self, generator):
        """One draw from a proper prior: the parameters by name, the rows' predictors, and a response."""
        values = self.prior_values(generator.random((1, len(self.hyperparameters))))
        if not all(map(len, values.values())):
            return self.simulate(generator)
        mean, precision = self.coefficient_prior
        coefficients = generator.multivariate_normal(mean, np.linalg.inv(precision), method="cholesky")
        variances, axes = np.linalg.eigh(self.covariance(values)[0])
        root = axes * np.sqrt(np.where(variances > 1e-12 * variances.max(), variances, 0)) @ axes.T
        predictors = self.design @ coefficients + root @ generator.standard_normal(len(root))
        values |= dict(zip(self.coefficients, coefficients[:, None], strict=True))
        return values, predictors, self.respond(predictors, values, generator)

    def respond(self, predictors, values, generator):
        law, arguments, extra_zero = self._observation(predictors[None], values)
        return np.ravel(law.rvs(*arguments, random_state=generator) * (generator.random(len(predictors)) >= extra_zero))

    def unpack(self, fit):
        """A fit's draws by name, then its coefficients and its predictors, each shaped (chain, draw, ...)."""
        draws = draws_of(fit)
        return draws, np.stack([draws[name] for name in self.coefficients], axis=-1), self.link(draws["risk"])
