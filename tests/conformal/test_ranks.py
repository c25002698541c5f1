from fractions import Fraction

import numpy as np
import pytest

from demur.base.levels import exact_level
from demur.base.ranks import conformal_ranks, rows_needed
from demur.conformal.calibration import Calibration, CandidateColumns
from demur.inputs.labels import Labels
from demur.inputs.strata import Segments, Strata
from tests.reference.conformal import confident_rank

SIZES = np.arange(301)


def test_rank_for_every_percent_and_size_with_and_without_equal_weights():
    # Segment n holds the scores 1…n, so its threshold is its rank.
    strata = np.repeat(SIZES, SIZES).astype(np.int32)
    scores = np.concatenate([np.arange(1.0, size + 1) for size in SIZES])
    parts = scores, strata, Strata(segments=Segments(Labels(SIZES.tolist())))
    plain, weighted = Calibration.of(*parts), Calibration.of(*parts, np.full(len(strata), 0.3))
    own = CandidateColumns.in_groups([0]), SIZES.astype(np.int32), np.full(len(SIZES), 0.3)
    for percent in range(1, 100):
        ranks = -(-(100 - percent) * (SIZES + 1) // 100)
        expected = np.where(ranks <= SIZES, ranks, np.inf)
        assert np.array_equal(plain.thresholds(percent / 100).table[:-1, 0], expected)
        assert np.array_equal(weighted.thresholds(percent / 100).by_segment(*own)[:, 0], expected)
        assert rows_needed(exact_level(percent / 100)) == np.argmax(ranks <= SIZES)


@pytest.mark.parametrize("alpha", [Fraction(1, 20), Fraction(1, 10), Fraction(3, 10)])
@pytest.mark.parametrize("risk", [Fraction(1, 100), Fraction(1, 15), Fraction(3, 5)])
def test_rank_at_a_confidence_is_the_lowest_that_keeps_it(alpha, risk):
    sizes = np.array([0, 1, 2, 7, 28, 29, 45, 60, 91])
    expected = [confident_rank(size, alpha, risk) for size in sizes.tolist()]
    assert conformal_ranks(sizes, alpha, risk).tolist() == expected
    needed = rows_needed(alpha, risk)
    assert confident_rank(needed, alpha, risk) <= needed
    assert confident_rank(needed - 1, alpha, risk) == needed
