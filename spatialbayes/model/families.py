"""Families as users name them: each one's link, own parameter, and predictive distribution."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit

from spatialbayes.arrays import Floats, Integers, floats, positions
from spatialbayes.errors import require_choice
from spatialbayes.latent import families as kernels
from spatialbayes.model.outcome import Outcome
from spatialbayes.model.parameters import Parameter, share, sigma
from spatialbayes.model.priors import Exponential


@dataclass(frozen=True)
class Link:
    name: str
    to_risk: Callable[[Floats], Floats]
    crude: Callable[[Any, Any], Any]  # the link of a response over its exposure, kept finite by half a case


LOG = Link("log", np.exp, lambda cases, exposure: np.log(np.maximum(cases, 0.5) / exposure))
LOGIT = Link("logit", expit, lambda cases, trials: logit(np.clip(cases, 0.5, trials - 0.5) / trials))
IDENTITY = Link("identity", np.asarray, np.divide)


@dataclass(frozen=True)
class Family:
    name: str
    code: int
    link: Link

    def unit(self, outcome: Outcome) -> float:
        """The scale of the linear predictor, in which default priors are stated."""
        if self.link is not IDENTITY:
            return 1.0
        return float(np.sort(outcome.lower[outcome.is_informative]).std(ddof=1))

    def parameters(self, outcome: Outcome) -> list[Parameter]:
        if self.code == kernels.NEGATIVE_BINOMIAL:
            return [Parameter("dispersion", "scale", default=Exponential(1.0))]
        if self.code == kernels.ZERO_INFLATED:
            return [share("zero_probability", "zero_probability")]
        if self.code == kernels.GAUSSIAN and not (outcome.errors > 0).any():
            return [sigma("noise.sigma", "noise", self.unit(outcome))]
        return []

    def likelihood(self, outcome: Outcome, rows: Integers, offset: Floats | float = 0.0) -> kernels.Likelihood:
        """These rows for the kernels, whose predictors then need only be the link of the risk minus ``offset``."""
        size = outcome.exposure if self.link is LOGIT else outcome.errors
        offset = offset + (np.log(outcome.exposure[rows]) if self.link is LOG else np.zeros(len(rows)))
        lower, upper = floats(outcome.lower[rows]), floats(outcome.upper[rows])
        special = np.flatnonzero((upper > lower) | ((lower == 0) & (self.code == kernels.ZERO_INFLATED)))
        return kernels.Likelihood(self.code, lower, upper, floats(size[rows]), floats(offset), positions(special))

    def variance(self, risk: Floats, parameter: Floats, exposure: Floats, errors: Floats) -> Floats:
        """Of an observation, given its risk and the family's parameter. The arguments broadcast."""
        mean = exposure * risk
        return {
            kernels.POISSON: lambda: mean,
            kernels.BINOMIAL: lambda: mean * (1 - risk),
            kernels.NEGATIVE_BINOMIAL: lambda: mean * (1 + parameter * mean),
            kernels.ZERO_INFLATED: lambda: (1 - parameter) * mean * (1 + parameter * mean),
            kernels.GAUSSIAN: lambda: parameter**2 + errors**2 + 0 * mean,
        }[self.code]()

    def mean(self, risk: Floats, parameter: Floats, exposure: Floats) -> Floats:
        return exposure * risk * (1 - parameter if self.code == kernels.ZERO_INFLATED else 1)

    def simulate(
        self, generator: np.random.Generator, risk: Floats, parameter: Floats, exposure: Floats, errors: Floats
    ) -> Floats:
        """New observations, which are NaN where the risk or the exposure is unknown."""
        if self.code == kernels.GAUSSIAN:
            return risk + np.hypot(parameter, errors) * generator.standard_normal(risk.shape)
        is_unknown, risk, exposure = np.isnan(risk + exposure), np.nan_to_num(risk), np.nan_to_num(exposure)
        if self.code == kernels.BINOMIAL:
            return np.where(is_unknown, np.nan, generator.binomial(np.round(exposure).astype(np.int64), risk))
        if self.code == kernels.NEGATIVE_BINOMIAL:
            risk = risk * generator.gamma(1 / parameter, parameter, risk.shape)
        elif self.code == kernels.ZERO_INFLATED:
            risk = risk * (generator.random(risk.shape) >= parameter)
        # Vague priors give means beyond what NumPy's generator accepts.
        return np.where(is_unknown, np.nan, generator.poisson(np.minimum(exposure * risk, 1e18)))


FAMILIES = {
    family.name: family
    for family in [
        Family("poisson", kernels.POISSON, LOG),
        Family("binomial", kernels.BINOMIAL, LOGIT),
        Family("negative_binomial", kernels.NEGATIVE_BINOMIAL, LOG),
        Family("zero_inflated_poisson", kernels.ZERO_INFLATED, LOG),
        Family("gaussian", kernels.GAUSSIAN, IDENTITY),
    ]
}
_SPELLINGS = {name.replace("_", ""): name for name in FAMILIES} | {
    "negbin": "negative_binomial",
    "zip": "zero_inflated_poisson",
    "normal": "gaussian",
}


def family_named(name: str) -> Family:
    name = _SPELLINGS.get("".join(filter(str.isalpha, str(name).lower())), name)
    require_choice("family", name, FAMILIES)
    return FAMILIES[name]
