"""Random terms as users write them. Each is a sum of parts, and each part a `Structure`."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from spatialbayes.arrays import Integers
from spatialbayes.errors import InputError, require_choice
from spatialbayes.formula.parse import Call
from spatialbayes.model.parameters import Parameter, share, sigma
from spatialbayes.model.structure import COMPONENT_RULES, Lattice, Power, Structure, independent


def _icar(lattice: Lattice, rule: str, scale: str) -> list[Structure]:
    return [lattice.intrinsic(rule, scaled=False).times(Power(scale, -2))]


def _bym(lattice: Lattice, rule: str, spatial: str, iid: str) -> list[Structure]:
    return [*_icar(lattice, rule, spatial), independent(lattice.size).times(Power(iid, -2))]


def _bym2(lattice: Lattice, rule: str, scale: str, phi: str) -> list[Structure]:
    return [
        lattice.intrinsic(rule, scaled=True).times(Power(scale, -2), Power(phi, -1)),
        independent(lattice.size).times(Power(scale, -2), Power(phi, 0, -1)),
    ]


def _leroux(lattice: Lattice, rule: str, scale: str, dependence: str) -> list[Structure]:
    return [lattice.leroux(dependence).times(Power(scale, -2))]


def _car(lattice: Lattice, rule: str, scale: str, dependence: str) -> list[Structure]:
    return [lattice.proper(dependence).times(Power(scale, -2))]


@dataclass(frozen=True)
class Kind:
    parameters: tuple[str, ...]
    parts: tuple[str, ...]
    on_lattice: Callable[..., list[Structure]] | None
    is_intrinsic: bool = False


KINDS = {
    "bym2": Kind(("sigma", "phi"), ("spatial", "iid"), _bym2, is_intrinsic=True),
    "bym": Kind(("sigma_spatial", "sigma_iid"), ("spatial", "iid"), _bym, is_intrinsic=True),
    "icar": Kind(("sigma",), ("spatial",), _icar, is_intrinsic=True),
    "leroux": Kind(("sigma", "lambda"), ("spatial",), _leroux),
    "car": Kind(("sigma", "alpha"), ("spatial",), _car),
    "iid": Kind(("sigma",), ("iid",), None),
}


def is_spatial(call: Call) -> bool:
    return KINDS[call.kind].on_lattice is not None


def check_options(call: Call) -> None:
    allowed = ["components"] if KINDS[call.kind].is_intrinsic else []
    for option in call.options.keys() - allowed:
        raise InputError(f"{call.name} has no option {option!r}. It takes {allowed[0] + '=' if allowed else 'none'}.")
    require_choice("components", call.options.get("components", COMPONENT_RULES[0]), COMPONENT_RULES)


@dataclass(frozen=True)
class Term:
    """A random term, with its levels in sorted order and the level of each row (-1 where that is unknown)."""

    call: Call
    levels: pd.Index
    index: Integers

    @property
    def name(self) -> str:
        return self.call.name

    @property
    def kind(self) -> Kind:
        return KINDS[self.call.kind]

    @property
    def rule(self) -> str:
        return self.call.options.get("components", COMPONENT_RULES[0])

    def parameters(self, unit: float) -> list[Parameter]:
        names = [(f"{self.name}.{own}", own.startswith("sigma")) for own in self.kind.parameters]
        return [sigma(name, self.call.kind, unit) if is_sigma else share(name) for name, is_sigma in names]

    def structures(self, lattice: Lattice | None) -> list[Structure]:
        names = [parameter.name for parameter in self.parameters(1.0)]
        if self.kind.on_lattice is None:
            return [independent(len(self.levels)).times(Power(names[0], -2))]
        return self.kind.on_lattice(lattice, self.rule, *names)
