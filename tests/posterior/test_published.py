"""The published posteriors, each with its own priors."""

import pytest

from tests.posterior.published import STUDIES, two_modes


def assert_all_agree(comparisons):
    comparisons = list(comparisons)
    assert comparisons
    assert [comparison for comparison in comparisons if not comparison.agrees] == []


@pytest.mark.parametrize("study", STUDIES.values(), ids=STUDIES)
def test_a_study_is_reproduced(shared, study):
    assert_all_agree(study(shared))


@pytest.mark.parametrize("seed", [2, 3, 4])
def test_both_modes_get_their_weight_on_other_seeds(shared, seed):
    assert_all_agree(two_modes(shared, seed))
