"""Which prior each parameter gets: the defaults, the peers' presets, and the user's own."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal

from spatialbayes.errors import InputError, listing, require_choice
from spatialbayes.model import priors as p

Role = Literal["coefficient", "scale", "share", "correlation", "derived", "covariance", "loadings"]
Choice = str | Mapping[str, p.Prior]

DEFAULT_SIGMA_RATE = -math.log(0.01)  # P(sigma > 1) = 0.01
DEFAULT_LOADINGS = p.LogNormal(0, 5.9**-0.5)  # as in GeoBUGS's example: two loadings' ratio is within 5 either way

_SUITABLE: dict[Role, tuple[type[p.Prior], ...]] = {
    "coefficient": (p.Normal, p.Flat, p.Fixed),
    "scale": (p.Exponential, p.HalfNormal, p.HalfStudentT, p.GammaPrecision, p.LogNormal, p.Uniform, p.Fixed),
    "share": (p.Beta, p.Uniform, p.Fixed),
    "correlation": (p.Beta, p.Uniform, p.Fixed),
    "covariance": (p.InverseWishart,),
    "loadings": (p.LogNormal,),
}

# Keyed by a parameter's tags, of which the first that a preset lists decides.
PRESETS: dict[str, dict[str, p.Prior]] = {
    "geobugs": {"intercept": p.Flat(), "slope": p.Normal(0, 1e5**0.5), "sigma": p.GammaPrecision(0.5, 0.0005)},
    "carbayes": {"coefficient": p.Normal(0, 1e5**0.5), "sigma": p.GammaPrecision(1, 0.01), "rho": p.Uniform(0, 1)},
    "inla": {
        "intercept": p.Flat(),
        "slope": p.Normal(0, 1e3**0.5),
        "icar.sigma": p.GammaPrecision(1, 5e-5),
        "bym.sigma": p.GammaPrecision(1, 5e-4),
        "bym2.sigma": p.Exponential(DEFAULT_SIGMA_RATE),
        "phi": p.PenalisedComplexity(0.5, 0.5),
    },
    "stan": {"coefficient": p.Normal(0, 1), "sigma": p.HalfNormal(1), "phi": p.Beta(0.5, 0.5)},
}


@dataclass(frozen=True)
class Parameter:
    name: str
    role: Role
    tags: tuple[str, ...] = ()
    default: p.Prior | None = None  # None where it is set jointly: for coefficients, correlations and loadings


def coefficient(name: str) -> Parameter:
    return Parameter(name, "coefficient", ("intercept" if name == "Intercept" else "slope", "coefficient"), None)


def sigma(name: str, owner: str, unit: float) -> Parameter:
    return Parameter(name, "scale", (f"{owner}.sigma", "sigma"), p.Exponential(DEFAULT_SIGMA_RATE / unit))


def share(name: str, tag: str) -> Parameter:
    return Parameter(name, "share", (tag,), p.Uniform(0, 1))


def correlation(name: str, tag: str) -> Parameter:
    return Parameter(name, "correlation", (tag,), p.Uniform(-1, 1))


def joint(name: str, link: str) -> Parameter:
    """The prior that a correlated or shared term takes under its own name."""
    return (
        Parameter(name, "covariance") if link == "correlated" else Parameter(name, "loadings", default=DEFAULT_LOADINGS)
    )


def _check(parameter: Parameter, prior: object) -> None:
    if parameter.role == "derived":
        raise InputError(f"{parameter.name} has no prior of its own. Give a joint one under its term's name.")
    suitable = _SUITABLE[parameter.role] + (p.PenalisedComplexity,) * ("phi" in parameter.tags)
    if not isinstance(prior, suitable):
        names = listing(f"sb.priors.{kind.__name__}" for kind in suitable)
        raise InputError(f"The prior for {parameter.name} must be one of {names}, not {prior!r}.")
    if parameter.role == "loadings" and isinstance(prior, p.LogNormal) and prior.mean_log:
        raise InputError(f"The loadings' logs sum to zero, so their prior's mean_log must be 0, unlike {prior}.")
    if parameter.role == "coefficient":
        return
    least, most = {"share": (0, 1), "correlation": (-1, 1)}.get(parameter.role, (0, math.inf))
    if isinstance(prior, p.Uniform) and not least <= prior.low < prior.high <= most:
        raise InputError(f"{parameter.name} lies between {least} and {most}, so its prior must too, unlike {prior}.")
    if isinstance(prior, p.Fixed) and not least < prior.value < most:
        raise InputError(
            f"{parameter.name} can be fixed only strictly between {least} and {most}, not at {prior.value:g}. "
            "At either end the model is a simpler one: write that instead."
        )


def _by_name(parameters: Sequence[Parameter], chosen: Mapping[str, p.Prior]) -> dict[str, p.Prior]:
    known = {"".join(parameter.name.split()): parameter for parameter in parameters}
    result = {}
    for name, prior in chosen.items():
        key = "".join(str(name).split())
        # A name without its level, such as "icar(id, by=disease).sigma", stands for every level.
        meant = (
            [known[key]]
            if key in known
            else [known[full] for full in known if "." in key and full.startswith(f"{key}[")]
        )
        if not meant:
            guess = "".join(f" Did you mean {known[near].name!r}?" for near in get_close_matches(key, known, n=1))
            names = listing([repr(parameter.name) for parameter in parameters], 30)
            raise InputError(f"There is a prior for {name!r}, which is not in the model.{guess} It has {names}.")
        for parameter in meant:
            _check(parameter, prior)
            if key in known or parameter.name not in result:
                result[parameter.name] = prior
    return result


def as_choices(priors: Choice | Sequence[Choice] | None) -> list[Choice]:
    choices = [] if priors is None else list(priors) if isinstance(priors, list | tuple) else [priors]
    if not all(isinstance(choice, str | Mapping) for choice in choices):
        raise InputError(
            f"priors must be a preset's name, a dict by parameter name, or a list of those, not {priors!r}."
        )
    return choices  # type: ignore[return-value]


def choose_priors(parameters: Sequence[Parameter], choices: Sequence[Choice]) -> dict[str, p.Prior | None]:
    """Each parameter's prior, with later choices overriding earlier ones and the defaults."""
    result = {parameter.name: parameter.default for parameter in parameters}
    if len(result) < len(parameters):
        names = [parameter.name for parameter in parameters]
        raise InputError(f"The model has {max(names, key=names.count)} twice. Use each term and covariate once.")
    for choice in choices:
        if isinstance(choice, str):
            require_choice("A preset of priors", choice, PRESETS)
            preset = PRESETS[choice]
            result |= {each.name: preset[tag] for each in parameters for tag in reversed(each.tags) if tag in preset}
        else:
            result |= _by_name(parameters, choice)
    for term in [name for name, prior in result.items() if isinstance(prior, p.InverseWishart)]:
        result |= {name: None for name in result if name.startswith(f"{term}.sigma[")}
    return result
