"""What is calibrated. To add a term, give its dense covariance as a `Term`, and a line in `CASES`."""

from dataclasses import dataclass, field

from tests.posterior.dense import FAMILIES, p
from tests.posterior.examples import proper_model
from tests.posterior.maps import MAPS
from tests.posterior.terms import KINDS, Term, area_term, group_term


@dataclass(frozen=True)
class Case:
    """The table has a row for each area and ``year``. ``priors`` override the proper ones that each parameter gets."""

    family: str
    terms: tuple[Term, ...]
    map: str = "mainland"
    periods: int = 1
    priors: dict = field(default_factory=dict)

    @property
    def formula(self):
        return " + ".join(term.text for term in self.terms)

    def model(self):
        return proper_model(MAPS[self.map], self.family, *self.terms, periods=self.periods).with_priors(self.priors)


EVERY_PAIR = {(family, kind): Case(family, (area_term(kind),)) for family in FAMILIES for kind in KINDS}

CASES = [
    *EVERY_PAIR.values(),
    Case("poisson", (area_term("bym2", "inla"),), "large tie"),
    Case("poisson", (area_term("bym", "geobugs"),), "small pieces"),
    Case("poisson", (area_term("bym2"),), "large", priors={"bym2(id).phi": p.PenalisedComplexity()}),
    Case("binomial", (area_term("icar"),), "small tie", priors={"icar(id).sigma": p.Uniform(2.5, 3.5)}),
    Case("negative_binomial", (area_term("bym2"), group_term("year")), "small pieces", periods=3),
]
