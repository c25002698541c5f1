"""Which hold-out rows count as missed, when the harm of a shift to coverage is estimated."""

from fractions import Fraction

import numpy as np

from demur.shift.harm import LabelledRows, Signals, coverage_promise


def missed(scores, levels, true_stratum=None):
    signals = Signals([scores], np.zeros(len(scores), np.int32))
    exposure = coverage_promise(levels, LabelledRows(signals, [scores], None, true_stratum))
    return scores[exposure.failed & exposure.about].tolist()


def test_the_rank_is_exact_where_floats_round_it_up():
    assert missed(np.arange(1.0, 100), [Fraction(45, 100)]) == [*range(56, 100)]


def test_each_true_class_has_its_own_level_and_no_others_rows():
    stratum = np.repeat([0, 1, -1], 9).astype(np.int32)
    assert missed(np.arange(27.0), [Fraction(1, 5), Fraction(3, 10)], stratum) == [8, 16, 17]
