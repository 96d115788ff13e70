"""Standardised mortality and incidence ratios."""

import pandas as pd

from spatialbayes.rates.counts import read_counts
from spatialbayes.rates.intervals import poisson_limits, ratio


def smr(
    table: pd.DataFrame,
    *,
    id: str,
    cases: str = "observed",
    expected: str = "expected",
    level: float = 0.95,
    fractional: bool = False,
) -> pd.DataFrame:
    """Return `table` with `smr`, observed over expected, and its exact Poisson limits `lower` and `upper`.

    The expected count is taken as known. All three are blank where it is zero or the cases are blank. Counts must
    be whole numbers; if cases were shared out between areas, pass ``fractional=True``.

    >>> table = pd.DataFrame({"code": ["a", "b"], "observed": [10, 0], "expected": [5.0, 2.0]})
    >>> smr(table, id="code").round(2)
      code  observed  expected  smr  lower  upper
    0    a        10       5.0  2.0   0.96   3.68
    1    b         0       2.0  0.0   0.00   1.84
    """
    counts = read_counts(table, id, cases, expected, None, fractional, pooled=False)
    lower, upper = poisson_limits(counts.cases, counts.exposure, level)
    return table.assign(smr=ratio(counts.cases, counts.exposure), lower=lower, upper=upper)
