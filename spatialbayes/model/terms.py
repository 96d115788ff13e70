"""Random terms as users write them: a sparse factor, perhaps times a small dense one or a covariate."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, Literal

import numpy as np
import pandas as pd

from spatialbayes.arrays import Floats, Integers
from spatialbayes.errors import InputError, listing, require_choice
from spatialbayes.formula.parse import Call
from spatialbayes.model.parameters import Parameter, correlation, share, sigma
from spatialbayes.model.series import autoregression, random_walk
from spatialbayes.model.structure import COMPONENT_RULES, Lattice, Power, Structure, independent


@dataclass(frozen=True)
class Factor:
    """A term's call, its levels in order, and the level of each row (-1 where that is unknown)."""

    call: Call
    levels: pd.Index
    index: Integers
    steps: Integers | None = None  # for a series, each level's whole steps since the first

    @property
    def kind(self) -> "Kind":
        return KINDS[self.call.kind]

    @property
    def rule(self) -> str:
        return self.call.options.get("components", COMPONENT_RULES[0])

    @property
    def is_stationary(self) -> bool:
        return self.call.options.get("stationary", True)


@dataclass(frozen=True)
class Kind:
    over: Literal["space", "time", "groups", "diseases"]
    parts: tuple[str, ...] = ()
    build: Callable[[Any, Any, str], list[Structure]] | None = None  # from the factor, the lattice and `shape`'s name
    shape: str = ""  # its parameter other than sigma
    sigmas: tuple[str, ...] = ("sigma",)  # one for all parts, or one for each
    options: tuple[str, ...] = ()

    @property
    def is_intrinsic(self) -> bool:
        return "components" in self.options


def _icar(factor: Factor, lattice: Lattice, _: str) -> list[Structure]:
    return [lattice.intrinsic(factor.rule, scaled=False)]


def _bym(factor: Factor, lattice: Lattice, _: str) -> list[Structure]:
    return [*_icar(factor, lattice, _), independent(lattice.size)]


def _bym2(factor: Factor, lattice: Lattice, phi: str) -> list[Structure]:
    spatial = lattice.intrinsic(factor.rule, scaled=True)
    return [spatial.times(Power(phi, -1)), independent(lattice.size).times(Power(phi, 0, -1))]


_PIECES, _BOTH = ("components",), ("spatial", "iid")
KINDS = {
    "bym2": Kind("space", _BOTH, _bym2, "phi", options=_PIECES),
    "bym": Kind("space", _BOTH, _bym, sigmas=("sigma_spatial", "sigma_iid"), options=_PIECES),
    "icar": Kind("space", ("spatial",), _icar, options=_PIECES),
    "leroux": Kind("space", ("spatial",), lambda _, lattice, name: [lattice.leroux(name)], "lambda"),
    "car": Kind("space", ("spatial",), lambda _, lattice, name: [lattice.proper(name)], "alpha"),
    "iid": Kind("groups", ("iid",), lambda factor, *_: [independent(len(factor.levels))]),
    "rw1": Kind("time", ("series",), lambda factor, *_: [random_walk(factor.steps, 1)], options=("step",)),
    "rw2": Kind("time", ("series",), lambda factor, *_: [random_walk(factor.steps, 2)], options=("step",)),
    "ar1": Kind(
        "time",
        ("series",),
        lambda factor, _, name: [autoregression(factor.steps, name, factor.is_stationary)],
        "rho",
        options=("step", "stationary"),
    ),
    "correlated": Kind("diseases"),
    "shared": Kind("diseases"),
}


def is_spatial(call: Call) -> bool:
    return KINDS[call.kind].over == "space"


def check_options(call: Call) -> None:
    kind = KINDS[call.kind]
    allowed = [*kind.options, *["by"] * bool(kind.build)]
    for option in call.options.keys() - allowed:
        raise InputError(
            f"{call.name} has no option {option!r}. It takes {listing(f'{name}=' for name in allowed) or 'none'}."
        )
    require_choice("components", call.options.get("components", COMPONENT_RULES[0]), COMPONENT_RULES)
    require_choice("stationary", call.options.get("stationary", True), [True, False])


@dataclass(frozen=True)
class Term:
    """Its value in a row is that of the row's cell, times the row's weight. Cells run through the partner fastest."""

    family: str  # the name in the formula
    main: Factor
    partner: Factor | None = None
    weights: Floats | None = None  # a standardised covariate, or whether the row belongs to this copy
    slope: str | None = None  # that covariate
    by: str | None = None
    copy: str | None = None  # the level of ``by`` that this is the copy for

    @property
    def name(self) -> str:
        return self.family if self.copy is None else f"{self.family}[{self.copy}]"

    @property
    def kind(self) -> Kind:
        return self.main.kind

    @property
    def factors(self) -> list[Factor]:
        return [self.main, self.partner] if self.partner else [self.main]

    @property
    def width(self) -> int:
        return len(self.partner.levels) if self.partner else 1

    @property
    def size(self) -> int:
        return len(self.main.levels) * self.width

    @cached_property
    def index(self) -> Integers:
        """Each row's cell, or -1."""
        if self.partner is None:
            return self.main.index
        is_known = (self.main.index >= 0) & (self.partner.index >= 0)
        return np.where(is_known, self.main.index * self.width + self.partner.index, -1)

    @property
    def link(self) -> str | None:
        """The partner's kind."""
        return self.partner.call.kind if self.partner else None

    def named(self, own: str) -> str:
        return f"{self.family}.{own}" if self.copy is None else f"{self.family}.{own}[{self.copy}]"

    def shape_of(self, factor: Factor) -> str:
        """The name of a factor's parameter other than sigma."""
        return self.named(factor.kind.shape + "_2" * (factor is not self.main and factor.kind.shape == self.kind.shape))

    @property
    def _sigmas(self) -> list[str]:
        return [] if self.link == "correlated" else [self.named(own) for own in self.kind.sigmas]

    def parameters(self, unit: float) -> list[Parameter]:
        """In the order of the summary."""
        result = [sigma(name, self.main.call.kind, unit) for name in self._sigmas]
        for factor in self.factors:
            if tag := factor.kind.shape:
                result.append((correlation if tag == "rho" else share)(self.shape_of(factor), tag))
        levels = self.partner.levels if self.partner else []
        if self.link == "correlated":
            result += [sigma(self.named(f"sigma[{level}]"), "correlated", unit) for level in levels]
            result += [
                Parameter(self.named(f"corr[{one},{other}]"), "derived") for one, other in combinations(levels, 2)
            ]
        if self.link == "shared":
            result += [Parameter(self.named(f"loading[{level}]"), "derived") for level in levels]
        return result

    def covariances(self, draws: Mapping[str, Floats]) -> Floats:
        """A correlated term's covariance among its levels, shaped (..., level, level), from its summary rows."""
        own = np.stack([draws[each.name] for each in self.parameters(1.0)[bool(self.kind.shape) :]], axis=-1)
        sigmas, (first, second) = own[..., : self.width], np.triu_indices(self.width, 1)
        correlations = np.ones((*sigmas.shape, self.width))
        correlations[..., first, second] = correlations[..., second, first] = own[..., self.width :]
        return correlations * sigmas[..., None] * sigmas[..., None, :]

    def structures(self, lattice: Lattice | None) -> list[Structure]:
        """The main factor's parts, with the term's sigma."""
        assert self.kind.build
        parts, sigmas = self.kind.build(self.main, lattice, self.shape_of(self.main)), self._sigmas
        return [
            part.times(Power(sigmas[place % len(sigmas)], -2)) if sigmas else part for place, part in enumerate(parts)
        ]
