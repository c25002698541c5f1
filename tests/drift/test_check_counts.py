"""What a check counts as an error, and what it pays for its several comparisons."""

import numpy as np
import pytest
from scipy.stats import hypergeom

import demur
from tests.selection.outputs import one_label


def test_a_value_on_either_bound_is_no_miss():
    y = np.resize([-1, 1], 100)
    predictor = demur.IntervalPredictor(np.zeros(100), y, symmetric=False)
    assert {record.errors for record in demur.check(predictor, np.zeros(100), y, 0.1).records} == {
        0
    }


def test_the_three_comparisons_with_the_holdout_share_the_significance():
    selector = one_label(np.ones(200), np.arange(200) < 16)
    result = demur.check(selector, np.ones(100), np.arange(100) < 25, 0.1, predicted=[0] * 100)
    assert result.records[0].p_value == pytest.approx(3 * hypergeom.sf(24, 300, 41, 100))
