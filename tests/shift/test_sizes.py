"""Which real differences are large enough to stop a run."""

import numpy as np
import pytest

from demur.inputs.sorted_scores import SortedScores
from demur.shift.histograms import Histograms

EVEN = np.linspace(0, 1, 200_000)


@pytest.mark.parametrize(
    ("batch", "large"),
    [
        pytest.param(EVEN + 0.07 * np.sin(np.pi * EVEN) ** 2, False, id="7 points mid-range"),
        pytest.param(EVEN + 0.12 * np.sin(np.pi * EVEN) ** 2, True, id="12 points mid-range"),
        pytest.param(EVEN * 1.02, False, id="2% above all"),
        pytest.param(EVEN * 1.06, True, id="6% above all"),
    ],
)
def test_a_gap_is_large_from_ten_points_or_from_four_in_a_tail(batch, large):
    check = Histograms.of(SortedScores.of(EVEN, np.zeros(len(EVEN), np.int32), 1))
    (finding,) = check.findings(check.count(batch, np.zeros(len(batch), np.int32)), str)
    assert finding.large == large
