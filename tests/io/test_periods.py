import numpy as np
import pandas as pd
import pytest

from spatialbayes import InputError
from spatialbayes.io.periods import step_of, timeline

SPELLINGS = [
    [2008, 2009, 2011],
    ["9", "10", "12"],
    ["2020-11", "2020-12", "2021-02"],
    ["2020Q3", "2020Q4", "2021Q2"],
    ["2009-10", "2010-11", "2012-13"],
    ["5-9", "10-14", "20+"],
    ["2020-01-31", "2020-02-29", "2020-04-30"],
    pd.to_datetime(["2019-07-01", "2020-07-01", "2022-07-01"]),
    pd.to_datetime(["2020-12-21", "2020-12-28", "2021-01-11"]),
    pd.PeriodIndex(["2020-12-21", "2020-12-28", "2021-01-11"], freq="W"),
    pd.Categorical(["Jan", "Feb", "Apr"], ["Jan", "Feb", "Mar", "Apr"], ordered=True),
]


@pytest.mark.parametrize("periods", SPELLINGS, ids=lambda periods: str(periods[0]))
def test_periods_keep_their_order_and_gaps(periods):
    column = pd.Series(periods, name="t").iloc[[2, 0, 1, 0]]
    places = timeline(column)
    np.testing.assert_allclose((places - places.min()) / step_of(column, places), [3, 0, 1, 0])


@pytest.mark.parametrize("periods", [["Jan", "Feb"], ["01/02/2020", "01/03/2020"]])
def test_an_order_is_never_guessed(periods):
    with pytest.raises(InputError, match="cannot be told"):
        timeline(pd.Series(periods, name="t"))


@pytest.mark.parametrize(
    "periods", [[202011, 202012, 202101], [20204, 20211], [20200131, 20200201], [2020.11, 2020.12, 2021.01]]
)
def test_a_year_and_month_in_one_number_is_refused(periods):
    with pytest.raises(InputError, match="false gaps"):
        timeline(pd.Series(periods, name="t"))
