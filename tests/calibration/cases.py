"""What is calibrated. To add a term, give its dense covariance as a `Term`, and a line in `CASES`."""

from dataclasses import dataclass, field
from functools import partial
from itertools import chain

from tests.posterior.dense import FAMILIES, p
from tests.posterior.examples import panel, proper_model
from tests.posterior.maps import MAPS
from tests.posterior.products import (
    AR1,
    BYM2,
    ICAR,
    INTERACTIONS,
    LEROUX,
    RW1,
    RW2_FACTOR,
    STARTED,
    THREE,
    TWO,
    copies,
    correlated,
    product,
    shared,
    slope,
)
from tests.posterior.terms import KINDS, Term, area_term, group_term


@dataclass(frozen=True)
class Case:
    """The table has a row for each area and ``year``. ``priors`` override the proper ones that each parameter gets.

    With a ``layout``, the table is a `panel` of that layout, over ``diseases`` too.
    """

    family: str
    terms: tuple[Term, ...]
    map: str = "mainland"
    periods: int = 1
    priors: dict = field(default_factory=dict)
    layout: str | None = None
    diseases: tuple[str, ...] = ("lung",)

    @property
    def formula(self):
        return " + ".join(term.text for term in self.terms)

    def model(self):
        neighbours = MAPS[self.map]
        table = panel(neighbours, self.layout, range(self.periods), self.diseases) if self.layout else None
        model = proper_model(neighbours, self.family, *self.terms, periods=self.periods, table=table)
        return model.with_priors(self.priors)


EVERY_PAIR = {(family, kind): Case(family, (area_term(kind),)) for family in FAMILIES for kind in KINDS}

_WISHART = {"icar(id):correlated(disease)": p.InverseWishart(6, 1.0)}
_over_years = partial(Case, map="small pieces", periods=4, layout="ragged")
_over_diseases = partial(Case, map="small pieces", layout="even", diseases=TWO)

PRODUCTS = {
    "space and time": [
        *(_over_years("poisson", (ICAR, RW1, term)) for term in INTERACTIONS),
        _over_years("poisson", (product(LEROUX, STARTED),)),
        _over_years("binomial", (product(BYM2, AR1),), layout="uneven"),
    ],
    "diseases": [
        _over_diseases("poisson", (correlated(ICAR, THREE),), diseases=THREE),
        _over_diseases("poisson", (correlated(ICAR, TWO),), priors=_WISHART),
        _over_diseases("poisson", (shared(area_term("bym"), TWO), copies(ICAR, TWO))),
    ],
}

CASES = [
    *EVERY_PAIR.values(),
    Case("poisson", (area_term("bym2", "inla"),), "large tie"),
    Case("poisson", (area_term("bym", "geobugs"),), "small pieces"),
    Case("poisson", (area_term("bym2"),), "large", priors={"bym2(id).phi": p.PenalisedComplexity()}),
    Case("binomial", (area_term("icar"),), "small tie", priors={"icar(id).sigma": p.Uniform(2.5, 3.5)}),
    Case("negative_binomial", (area_term("bym2"), group_term("year")), "small pieces", periods=3),
    _over_years("poisson", (BYM2, RW1, product(ICAR, RW1)), map="mainland", layout="uneven"),
    _over_years("negative_binomial", (AR1, slope(ICAR), product(ICAR, RW2_FACTOR))),
    *chain(*PRODUCTS.values()),
]
