"""One term's values, level by level."""

from functools import partial

import pandas as pd

from spatialbayes.errors import require_choice
from spatialbayes.formula.parse import parse
from spatialbayes.io.columns import find_column
from spatialbayes.model.terms import KINDS
from spatialbayes.study.posterior import Posterior
from spatialbayes.study.questions import Question
from spatialbayes.study.risks import framed
from spatialbayes.study.study import Study


def effect_table(
    study: Study, posterior: Posterior, name: str, part: str | None, level: float, interval: str
) -> pd.DataFrame:
    # The term may be given as the formula has it, with its options.
    families = {term.family: term for term in posterior.model.terms}
    if name not in families and isinstance(name, str) and "(" in name:
        name = next((product.name for product in parse(f"y ~ {name}", KINDS).products), name)
    require_choice("The term", name, families)
    require_choice("part", part, [None, *families[name].kind.parts])
    tables = []
    for term in (term for term in posterior.model.terms if term.family == name):
        draws_of = partial(posterior.effect, term, parts=[part] if part else None)
        levels = {factor.call.column: factor.levels for factor in term.factors} | (
            {term.by: [term.copy]} if term.by else {}
        )
        keys = pd.MultiIndex.from_product(
            list(levels.values()), names=[find_column(study.table, key) for key in levels]
        ).to_frame(index=False)
        tables.append(
            framed(study, keys, Question(draws_of, 0.0, level, interval).answer(posterior, term.size, draws_of))
        )
    return pd.concat(tables, ignore_index=True)
