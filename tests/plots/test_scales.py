import numpy as np
import pytest
from matplotlib.colors import to_rgb
from scipy.special import logit

from spatialbayes.errors import InputError
from spatialbayes.plots.scales import NO_CLASS, Scale, difference_scale, exceedance_scale, ratio_scale

NEUTRAL = "#f7f7f7"


def stated_breaks(scale):
    """The breaks as a reader of the legend would understand them."""
    per = scale.title.splitlines()[0].partition(" per ")[2] or "1"
    texts = [label.split("<")[1].replace("\N{MINUS SIGN}", "-") for label in scale.labels[:-1]]
    return [float(text.replace(",", "")) / float(per.replace(",", "")) for text in texts]


def hues(scale):
    return [int(np.sign(to_rgb(colour)[0] - to_rgb(colour)[2])) for colour in scale.colours]


def test_breaks_and_infinities_fall_in_the_class_that_names_them():
    scale = ratio_scale(label="Risk")
    values = [-np.inf, 0, 0.5, 0.67, 1, 1.1, 1.999, 2, np.inf]
    assert [scale.labels[k] for k in scale.classify(values)] == [
        "<0.50", "<0.50", "0.50 to <0.67", "0.67 to <0.80", "0.91 to <1.10", "1.10 to <1.25", "1.50 to <2.00",
        "≥2.00", "≥2.00",
    ]  # fmt: skip
    assert scale.classify([np.nan]) == NO_CLASS


@pytest.mark.parametrize("centre", [3e-9, 4.1e-6, 0.00034, 0.00203, 0.0099, 0.05, 1, 1.2, 37.2, 84_000])
def test_ratio_scale_is_symmetric_and_its_legend_is_true(centre):
    scale = ratio_scale(centre, label="Rate")
    logs = np.log(np.array(scale.breaks) / centre)
    np.testing.assert_allclose(logs, -logs[::-1], atol=0.015)
    np.testing.assert_allclose(stated_breaks(scale), scale.breaks, rtol=1e-12)
    assert scale.colours[scale.classify(centre)] == NEUTRAL
    assert hues(scale) == [-1] * 4 + [0] + [1] * 4
    assert max(map(len, scale.labels)) <= 19


@pytest.mark.parametrize("centre", [0.002, 0.3, 0.5, 0.9, 0.9995])
def test_probability_breaks_are_symmetric_in_odds_and_stay_under_one(centre):
    scale = ratio_scale(centre, label="Probability", upper=1)
    shifts = logit(scale.breaks) - logit(centre)
    np.testing.assert_allclose(shifts[4:], np.log([1.1, 1.25, 1.5, 2]), atol=0.015)
    np.testing.assert_allclose(shifts, -shifts[::-1], atol=0.02)
    np.testing.assert_allclose(stated_breaks(scale), scale.breaks, rtol=1e-12)


@pytest.mark.parametrize(
    ("breaks", "expected"),
    [([0.8, 1.25, 2, 4], [-1, 0, 1, 1, 1]), ([0.5, 1, 2], [-1, -1, 1, 1]), ([1], [-1, 1]), ([2, 3], [0, 1, 1])],
)
def test_own_breaks_are_blue_below_the_centre_and_red_above(breaks, expected):
    scale = ratio_scale(label="Risk", breaks=breaks)
    assert hues(scale) == expected
    assert stated_breaks(scale) == breaks


@pytest.mark.parametrize(("centre", "spread"), [(0, 0.4), (0, 3e-4), (-12.3, 5), (1_000_000.2, 1.3), (250_000, 70_000)])
def test_difference_scale_has_equal_steps_about_its_centre(centre, spread):
    scale = difference_scale(centre, spread, label="Effect")
    steps = np.diff(scale.breaks)
    np.testing.assert_allclose(steps, steps[0])
    assert steps[0] == pytest.approx(spread / 2, rel=0.35)
    assert np.mean(scale.breaks) == pytest.approx(centre, abs=0.05 * steps[0])
    np.testing.assert_allclose(stated_breaks(scale), scale.breaks, rtol=1e-12)


def test_exceedance_bands_share_only_the_neutral_colour_with_risk():
    scale = exceedance_scale(label="P")
    assert scale.classify([0, 0.05, 0.5, 3200 / 4000, 3800 / 4000, 1]).tolist() == [0, 1, 2, 3, 4, 4]
    assert set(scale.colours) & set(ratio_scale(label="Risk").colours) == {NEUTRAL}


@pytest.mark.parametrize(
    "build",
    [
        lambda: ratio_scale(0, label=""),
        lambda: ratio_scale(np.nan, label=""),
        lambda: ratio_scale(1, label="", upper=1),
        lambda: ratio_scale(label="", breaks=[2, 1]),
        lambda: ratio_scale(label="", breaks=[1, np.inf]),
        lambda: ratio_scale(label="", breaks=[]),
        lambda: difference_scale(0, 0, label=""),
        lambda: Scale((1.0,), ("red",), ("a", "b"), ""),
    ],
)
def test_impossible_scales_are_refused(build):
    with pytest.raises(InputError):
        build()
