import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spatialbayes.errors import InputError
from spatialbayes.io.rows import RowNames
from spatialbayes.study.response import read_counts

NAN = np.nan


def limits(cells, suppressed=None):
    column = pd.Series(cells, name="cases")
    return np.column_stack(read_counts(column, RowNames.of(column.to_frame(), None), suppressed))


@st.composite
def cells(draw):
    """A cell as an agency might write it, and the limits that it stands for."""
    low, width = draw(st.integers(1, 10**6)), draw(st.integers(1, 20))
    dash, pad = draw(st.sampled_from(["-", " - ", "\u2013", " to "])), draw(st.sampled_from(["", " ", "\u00a0"]))
    options = [
        *[(cell, (low, low)) for cell in (low, float(low), f"{pad}{low}{pad}", f"{low}.0")],
        *[(cell, (NAN, NAN)) for cell in (None, NAN, pad, "NA")],
        (f"{low}{dash}{low + width}", (low, low + width)),
        (f"<{pad}{width + 1}", (0, width)),
        (f"≤{width}", (0, width)),
        (f"{pad}SUPPRESSED", (2, 7)),
    ]
    return draw(st.sampled_from(options))


@given(st.lists(cells(), min_size=1, max_size=12))
def test_each_cell_gives_its_own_limits_in_any_company(pairs):
    written, expected = zip(*pairs, strict=True)
    np.testing.assert_equal(limits(np.array(written, dtype=object), {"Suppressed": (2, 7)}), expected)


@given(st.text(max_size=8))
def test_any_text_is_read_in_order_or_refused(text):
    try:
        lower, upper = limits([text])[0]
    except InputError:
        return
    assert lower <= upper or np.isnan([lower, upper]).all()


@pytest.mark.parametrize(
    ("written", "suppressed", "expected"),
    [
        (["<5", "7"], None, (0, 4)),
        (["<5", "0"], None, (1, 4)),
        (["*", "7", None], (1, 9), (1, 9)),
        ([NAN, 7], {"": (0, 9)}, (0, 9)),
        ([-99, 7], {-99: (1, 4)}, (1, 4)),
        (["n.d.", "*"], {"n.d.": None, "*": (1, 4)}, (NAN, NAN)),
    ],
)
def test_hidden_counts(written, suppressed, expected):
    np.testing.assert_equal(limits(written, suppressed)[0], expected)


@pytest.mark.parametrize(
    ("written", "suppressed", "message"),
    [
        (["7", "*"], None, r"'\*', in rows 1.*give its range"),
        (["*", "-"], (0, 9), "give its range"),
        (["1O", "7"], (0, 9), "correct those cells"),
        (["9-Jan", "7"], (0, 9), "correct those cells"),
        ([NAN, 7], (0, 9), "blank cells are taken as missing"),
        (["n/a", "7"], (0, 9), "n/a cells are taken as missing"),
        (["9-1"], None, "the least first"),
        (["*"], (0.5, 9), "two whole numbers"),
    ],
)
def test_a_marker_is_never_guessed(written, suppressed, message):
    with pytest.raises(InputError, match=message):
        limits(written, suppressed)
